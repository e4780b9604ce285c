// Package pool runs one executor's jobs on its plugin processes.
//
// The Pool's lock guards the waiting tasks and each worker's assignment; schedule, which
// runs under it, assigns tasks and starts processes. Each process has one goroutine,
// which supervises it and calls the owners of its tasks, and a runner, which tracks its
// jobs: one at a time in windows, or concurrently. Pool and worker synchronise once for
// each window, never for each job.
package pool

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Options configures a pool. Only Executor and Launcher are required.
type Options struct {
	Executor config.Executor
	Launcher *launch.Launcher
	Logger   hclog.Logger
	OnEvent  event.Handler
	// Loops is joined by each worker, for the liveness check.
	Loops *health.Loops
	// OnCapacity must not block. It is called whenever workers have changed the Load,
	// after the Finished calls that caused that.
	OnCapacity func()
	// Predecessors are the executor's pools from before a reload. This pool runs jobs on
	// no more processes than bring the total to twice its workers.
	Predecessors []*Pool
}

// Pool is safe for concurrent use. Owners, OnEvent and OnCapacity are only called from
// the pool's own goroutines, so a caller may hold its locks across any method that
// does not wait.
type Pool struct {
	executor   config.Executor
	launcher   *launch.Launcher
	logger     hclog.Logger
	onEvent    event.Handler
	onCapacity func()
	loops      *health.Loops
	// program is nil until the plugin has been loaded.
	program atomic.Pointer[launch.Program]
	// startContext ends with the drain.
	startContext context.Context
	cancelStarts context.CancelFunc
	// firstStart receives the result of the first start.
	firstStart chan error
	// processCount includes the processes that are starting. Successors read it.
	processCount atomic.Int32

	mu                sync.Mutex
	isolated, waiting taskList
	sequence          uint64
	workers           []*worker
	predecessors      []*Pool
	// jobsPerProcess is 0 until a plugin has started.
	jobsPerProcess int
	hasWindows     bool
	timings        timings
	starts         startState
	lastReplaced   reason
	scheduleTimer  *time.Timer

	// shutdownAt is when the host's drain timeout ends, and 0 until it shuts down.
	shutdownAt        int64
	draining, killing bool

	// unreported holds the outcomes of tasks that ended while they had no worker.
	unreported     []finishedTask
	reporting      bool
	goroutineCount int
	goroutineEnded sync.Cond
}

// New returns a pool with no workers. The caller must drain it.
func New(options Options) *Pool {
	p := &Pool{
		executor: options.Executor, launcher: options.Launcher, onEvent: options.OnEvent, onCapacity: options.OnCapacity,
		loops: options.Loops, predecessors: options.Predecessors, firstStart: make(chan error, 1),
		logger: cmp.Or(options.Logger, hclog.NewNullLogger()).With("executor", options.Executor.Name),
	}
	if p.onCapacity == nil {
		p.onCapacity = func() {}
	}
	p.executor.Workers = max(1, p.executor.Workers)
	p.goroutineEnded.L = &p.mu
	p.startContext, p.cancelStarts = context.WithCancel(context.Background())
	return p
}

// Submit never blocks. Tasks start in the order of their submission, isolated ones first.
func (p *Pool) Submit(tasks []*Task) {
	now := protocol.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range tasks {
		p.sequence++
		t.position = position{sequence: p.sequence, submittedAt: now}
		p.enqueue(t)
	}
	p.schedule(now)
}

func (p *Pool) enqueue(t *Task) {
	if t.Isolation == NotIsolated {
		p.waiting.add(t)
	} else {
		p.isolated.add(t)
	}
}

// Abort stops a task: a running one is cancelled, and killed after grace. It is Answered
// if it succeeds regardless. Aborting a task that has finished has no effect.
func (p *Pool) Abort(t *Task, grace time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.abortAt.Store(earliest(t.abortAt.Load(), protocol.Now()+int64(grace)))
	if t.position.list != nil {
		p.finishWaiting(t, Aborted)
	} else if w := t.position.worker; w != nil {
		w.assignment.hasAborts = true
		w.wakeup.Notify()
	}
}

// ReleaseWaiting releases the tasks that have waited longer than maxWait, other than
// those that a free or starting worker is about to take.
func (p *Pool) ReleaseWaiting(maxWait time.Duration) {
	now := protocol.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	freeSlots := p.computeLoad(now).Free
	release := func(list *taskList, keepCount int) {
		for t := list.first; t != nil && now-t.position.submittedAt > int64(maxWait); keepCount-- {
			next := t.position.next
			if keepCount <= 0 {
				p.finishWaiting(t, Released)
			}
			t = next
		}
	}
	release(&p.waiting, (freeSlots-p.isolated.count)*p.getWindowSize())
	release(&p.isolated, freeSlots)
}

// NotifyShutdown tells every plugin, present and future, that the host is shutting down
// and will kill the running tasks after timeout.
func (p *Pool) NotifyShutdown(timeout time.Duration) {
	p.broadcast(func() { p.shutdownAt = protocol.Now() + int64(timeout) })
}

// StopAccepting releases the waiting tasks, and any that are submitted later.
func (p *Pool) StopAccepting() {
	p.broadcast(func() { p.draining = true })
	p.cancelStarts()
}

// Drain stops accepting tasks, waits for the running ones, and lets each plugin clean
// up. If ctx ends first, it kills them, ends their tasks as Interrupted and returns
// ctx.Err(). On return every Finished has been called and every process is gone.
func (p *Pool) Drain(ctx context.Context) error {
	p.StopAccepting()
	cancelKill := context.AfterFunc(ctx, func() { p.broadcast(func() { p.killing = true }) })
	p.mu.Lock()
	for p.goroutineCount > 0 {
		p.goroutineEnded.Wait()
	}
	p.mu.Unlock()
	if program := p.program.Swap(nil); program != nil {
		program.Close()
	}
	if !cancelKill() {
		return ctx.Err()
	}
	return nil
}

// broadcast applies a change under the lock, and has every worker act on it.
func (p *Pool) broadcast(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.schedule(protocol.Now())
	for _, w := range p.workers {
		w.wakeup.Notify()
	}
}

// finishWaiting ends a task that is in a list. It needs the lock.
func (p *Pool) finishWaiting(t *Task, ending Ending) {
	t.position.list.remove(t)
	p.unreported = append(p.unreported, finishedTask{t, Outcome{Ending: ending}})
	if !p.reporting {
		p.reporting = true
		p.spawn(p.reportOutcomes)
	}
}

func (p *Pool) reportOutcomes() {
	for {
		p.mu.Lock()
		finished := p.unreported
		p.unreported, p.reporting = nil, len(finished) > 0
		p.mu.Unlock()
		if len(finished) == 0 {
			return
		}
		for _, f := range finished {
			f.task.Owner.Finished(f.outcome)
		}
		p.onCapacity()
	}
}

// spawn starts a goroutine that Drain waits for, and needs the lock. A WaitGroup would
// not do, since Submit may add a goroutine while Drain is waiting on none.
func (p *Pool) spawn(work func()) {
	p.goroutineCount++
	go func() {
		work()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.goroutineCount--
		p.goroutineEnded.Broadcast()
	}()
}

func (p *Pool) emit(e event.Event) {
	if p.onEvent != nil {
		e.Time, e.Executor = time.Now(), p.executor.Name
		p.onEvent(e)
	}
}
