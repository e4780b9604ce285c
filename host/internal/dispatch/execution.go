package dispatch

import (
	"cmp"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/completer"
	"github.com/hostler-dev/hostler/host/internal/isolation"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// execution is one delivery of a job, from its admission until the completer reports on it.
// It owns the job's status while the job is in the pool.
type execution struct {
	queue *queue
	lease *lease.Lease
	body  job.Body
	// expiredLeases is what the claim reported, and lossCount the job's consecutive losses.
	// Neither enters the status before the job is settled, which resets the store's count.
	expiredLeases, lossCount int
	// recoveredAt is when the expired leases were found.
	recoveredAt time.Time
	// isolationLimit is 0 unless the job is isolated.
	isolationLimit    int
	waitTime, runTime time.Duration
	task              pool.Task
	wire              protocol.Job
	// span is nil unless the host traces.
	span trace.Span

	mu     sync.Mutex
	status job.Status
}

// prepare fills in what the plugin sees. storeTime is the store's time of the claim.
func (e *execution) prepare(d *adapters.Delivery, storeTime time.Time) {
	q := e.queue
	if !d.Due.IsZero() {
		e.waitTime = max(storeTime.Sub(d.Due), 0)
	}
	e.wire.Id, e.wire.Queue, e.wire.Kind = d.ID, q.Config.Name, e.body.Kind
	e.wire.Payload, e.wire.Meta = e.body.Payload, e.body.Meta
	e.wire.Attempt = uint32(e.status.Attempts + 1)
	e.wire.Timeout = int64(cmp.Or(e.body.Timeout, q.executor.Config.Timeout))
	e.task.Job, e.task.Owner = &e.wire, e
	if q.shared.Tracer != nil {
		e.startSpan()
	}
}

func (e *execution) newEvent(kind event.Kind, now time.Time) event.Event {
	q := e.queue.Config
	return event.Event{
		Kind: kind, Time: now, Backend: q.Backend, Queue: q.Name, Executor: q.Executor,
		JobID: e.lease.ID, JobKind: e.wire.Kind, Attempt: int(e.wire.Attempt), Waited: e.waitTime, Ran: e.runTime,
	}
}

// EncodeStatus implements [lease.Holder]. An isolated run is stored as lost while it lasts.
func (e *execution) EncodeStatus() []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	status := e.status
	if e.isolationLimit > 0 {
		status.ConsecutiveLost = e.lossCount + 1
	}
	return status.Encode()
}

// HandleLeaseLoss implements [lease.Holder].
func (e *execution) HandleLeaseLoss() { e.queue.executor.Pool.Abort(&e.task, 0) }

// KillTime implements [pool.Owner].
func (e *execution) KillTime() int64 { return e.lease.KillTime() }

// Started implements [pool.Owner].
func (e *execution) Started() {
	now := time.Now()
	e.mu.Lock()
	e.status.Started, e.status.Host = now, e.queue.shared.HostName
	e.status.Finished, e.status.Progress = time.Time{}, nil
	e.mu.Unlock()
	e.queue.shared.Emit(e.newEvent(event.JobStarted, now))
}

// Noted implements [pool.Owner].
func (e *execution) Noted(note *protocol.Note) {
	switch note := note.Note.(type) {
	case *protocol.Note_Log:
		logged := e.newEvent(event.JobLogged, time.Now())
		e.mu.Lock()
		e.status.AddLog(job.LogLine{At: logged.Time, Text: string(note.Log)})
		logged.Text = e.status.Logs[len(e.status.Logs)-1].Text
		e.mu.Unlock()
		e.queue.shared.Emit(logged)
	case *protocol.Note_Progress:
		progress := &job.Progress{Message: note.Progress.GetMessage()}
		if fraction := note.Progress.GetFraction(); fraction > 0 { // false for NaN
			progress.Fraction = min(fraction, 1)
		}
		e.mu.Lock()
		e.status.Progress = progress
		e.mu.Unlock()
	case *protocol.Note_StopHost:
		e.queue.shared.StopHost(note.StopHost)
		return
	}
	e.lease.StoreStatusSoon()
}

// Finished implements [pool.Owner].
func (e *execution) Finished(outcome pool.Outcome) {
	q := e.queue
	e.lease.SetHolder(nil)
	e.runTime = outcome.Ran
	if q.limiter != nil {
		q.limiter.Release()
	}
	if e.isolationLimit > 0 {
		result := isolation.Inconclusive
		if outcome.Ending == pool.Crashed || completer.CrashedItsProcess(outcome) {
			result = isolation.Crashed
		} else if outcome.Ending == pool.Answered || outcome.Ending == pool.Failed {
			result = isolation.Finished
		}
		q.shared.isolation.Release(q.Config.Executor, e.isolationLimit, result)
	}
	q.completer.Complete(e.toCompleterJob(), outcome)
}

func (e *execution) toCompleterJob() completer.Job {
	return completer.Job{Lease: e.lease, Body: &e.body, Status: e.getFinalStatus(), Meta: e.wire.Meta, Owner: e}
}

// getFinalStatus returns the status with the losses that the claim reported.
func (e *execution) getFinalStatus() job.Status {
	e.mu.Lock()
	status := e.status
	e.mu.Unlock()
	if status.ConsecutiveLost = e.lossCount; e.expiredLeases > 0 {
		return completer.AddLostLeases(status, e.expiredLeases, e.recoveredAt)
	}
	return status
}

// Completed implements [completer.Owner].
func (e *execution) Completed(report *completer.Report, now time.Time) {
	q, ended := e.queue, e.newEvent(report.Kind, now)
	ended.Reason, ended.Cause, ended.Error = report.Reason, report.Cause, report.Error
	ended.Delay, ended.Interruptions = report.Delay, report.Interruptions
	q.shared.Emit(ended)
	if e.span != nil {
		e.endSpan(&ended)
	}
	if report.Cause == job.CauseCancelled {
		q.withdrawCancel(e.lease.ID)
	}
	// One slow job keeps the executions of its whole claim in memory, so drop what is large.
	e.mu.Lock()
	e.body.Payload, e.wire.Payload, e.status = nil, nil, job.Status{}
	e.mu.Unlock()

	if report.Kind == event.JobReleased {
		q.shared.Budget.Account(0, 1)
		q.executor.Wakeup.Notify()
	} else {
		q.shared.Budget.Account(1, 0)
	}
	q.shared.completedCount.Add(1)
	q.closeLease(e.lease)
}
