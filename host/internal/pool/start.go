package pool

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// The longest delay lets readiness return within 5 seconds of the end of a fault.
var startBackoff = backoff.Policy{Initial: 100 * time.Millisecond, Max: 3 * time.Second, Jitter: 0.1}

// predecessorPollInterval is how often a pool that its predecessors limit counts their processes.
const predecessorPollInterval = 50 * time.Millisecond

// startState tracks the starting of workers, under the pool's lock.
type startState struct {
	inProgress int
	// replacements is how many workers to start although no task waits for them.
	replacements int
	attempted    bool
	// fault is set from a failure until a start succeeds. No start is made before retryAt.
	fault        error
	failureCount int
	retryAt      int64
}

// Start starts the first worker and waits for it. A [*config.Problems] means that the
// executor's block is wrong. After any error the pool keeps trying, with backoff,
// until it is drained. It may be called once.
func (p *Pool) Start(ctx context.Context) error {
	p.mu.Lock()
	if !p.starts.attempted && p.starts.inProgress == 0 {
		p.startWorker()
	}
	p.mu.Unlock()
	select {
	case err := <-p.firstStart:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// scaleUp starts the workers that waiting tasks and rotation call for. It needs the lock.
func (p *Pool) scaleUp(counts *workerCounts, now int64) {
	s := &p.starts
	d := demand{replacements: s.replacements, starting: s.inProgress, active: counts.active, total: len(p.workers), limit: counts.workerLimit}
	if p.jobsPerProcess > 1 && d.limit > 0 && counts.busyIsolated+p.isolated.count > 0 {
		d.limit++ // so that neither isolated nor other tasks can occupy every process
	}
	if freeSlots := p.countFreeSlots(counts); freeSlots > 0 {
		perProcess := max(1, p.jobsPerProcess)
		d.needed = divideUp(min(freeSlots, p.isolated.count), perProcess) +
			divideUp(min(freeSlots, divideUp(p.waiting.count, p.getWindowSize())), perProcess)
	}
	if s.fault != nil && d.active >= d.limit {
		s.fault = nil // every worker that is allowed is running
	} else if s.fault != nil {
		d.replacements = max(1, d.replacements)
	}
	startCount := d.countStarts()
	// Until a start has succeeded, they are made one at a time.
	if s.fault != nil || p.jobsPerProcess == 0 {
		if startCount = min(startCount, 1); s.inProgress > 0 || now < s.retryAt {
			startCount = 0
		}
	}
	s.replacements = max(0, min(s.replacements, d.countVacancies())-startCount)
	for range startCount {
		p.startWorker()
	}
}

// getWorkerLimit returns how many workers may run jobs now. It needs the lock.
func (p *Pool) getWorkerLimit() int {
	limit := 2 * p.executor.Workers
	p.predecessors = slices.DeleteFunc(p.predecessors, func(predecessor *Pool) bool {
		count := int(predecessor.processCount.Load())
		limit -= count
		return count == 0 && predecessor.startContext.Err() != nil
	})
	if limit < p.executor.Workers && !p.draining {
		p.scheduleAfter(predecessorPollInterval)
	}
	return min(max(limit, 0), p.executor.Workers)
}

// scheduleAfter runs schedule after delay, unless a run is already pending. It needs the lock.
func (p *Pool) scheduleAfter(delay time.Duration) {
	if p.scheduleTimer != nil {
		return
	}
	p.scheduleTimer = time.AfterFunc(delay, func() {
		p.mu.Lock()
		p.scheduleTimer = nil
		p.schedule(protocol.Now())
		p.mu.Unlock()
		p.onCapacity()
	})
}

// startWorker starts the goroutine that supervises one process. It needs the lock.
func (p *Pool) startWorker() {
	p.starts.inProgress++
	p.processCount.Add(1)
	p.spawn(func() {
		defer p.processCount.Add(-1)
		startedAt := time.Now()
		if process, err := p.startProcess(); err != nil {
			p.handleStartFailure(err)
		} else {
			p.addWorker(process, time.Since(startedAt)).supervise()
		}
	})
}

// startProcess loads the plugin on the first call that can. Until then calls do not overlap.
func (p *Pool) startProcess() (_ *launch.Process, err error) {
	program := p.program.Load()
	if program == nil {
		if program, err = p.launcher.Load(p.executor); err != nil {
			return nil, err
		}
		p.program.Store(program)
	}
	return program.Start(p.startContext)
}

func (p *Pool) addWorker(process *launch.Process, startTime time.Duration) *worker {
	w := newWorker(p, process)
	p.logger.Debug("worker started", "pid", process.PID(), "took", startTime)
	p.emit(event.Event{Kind: event.WorkerStarted, PID: process.PID()})

	p.mu.Lock()
	recovered := p.starts.fault != nil
	p.starts.fault = nil
	p.jobsPerProcess, p.hasWindows = process.JobsPerProcess, process.Journal != nil
	p.timings.start = updateEWMA(p.timings.start, startTime, 4)
	w.planRotation(p.timings.getReplacementLead())
	if p.getWorkerLimit() == 0 {
		w.retire(reasonMaxIdle) // it only had to show that the plugin starts
	}
	p.workers = append(p.workers, w)
	p.finishStart(nil)
	p.mu.Unlock()

	if recovered {
		p.logger.Info("workers start again")
	}
	p.onCapacity()
	return w
}

func (p *Pool) handleStartFailure(err error) {
	p.mu.Lock()
	draining, attempted := p.draining, p.starts.attempted
	p.recordFault(err)
	p.finishStart(err)
	p.mu.Unlock()

	if draining {
		return
	}
	if attempted { // the caller of Start reports the first
		p.logger.Error("could not start a worker; will try again", "error", hclog.Quote(err.Error()))
	}
	p.emit(event.Event{Kind: event.WorkerStartFailed, Error: err.Error()})
	p.onCapacity()
}

// finishStart needs the lock.
func (p *Pool) finishStart(err error) {
	p.starts.inProgress--
	p.schedule(protocol.Now())
	if !p.starts.attempted {
		p.starts.attempted = true
		p.firstStart <- err
	}
}

// recordFault delays the next start. It needs the lock.
func (p *Pool) recordFault(err error) {
	s, now := &p.starts, protocol.Now()
	if s.fault = err; now < s.retryAt {
		return // starts that were in progress together count as one failure
	}
	// A successful start does not reset the count, since its first job may meet the fault again.
	if now-s.retryAt > int64(startBackoff.Max) {
		s.failureCount = 0
	}
	s.failureCount++
	s.retryAt = now + int64(startBackoff.Delay(s.failureCount))
}
