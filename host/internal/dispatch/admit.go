package dispatch

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/internal/completer"
	"github.com/hostler-dev/hostler/host/internal/fetcher"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

const (
	// logInterval separates the warnings about a condition that lasts.
	logInterval = 30 * time.Second
	// A store that cannot keep a skipped job in its position gets it back with a delay
	// of one to three times this.
	minDeferral = time.Second
	// exclusivePause keeps such a store's other isolated jobs unclaimed while a job that runs
	// alone starts, since they would be counted as lost if it killed the host.
	exclusivePause = 100 * time.Millisecond
)

// admission sorts the jobs of one claim.
type admission struct {
	fetcher.Admission
	*queue
	claimed  *fetcher.Claimed
	tasks    []*pool.Task
	isolated []*execution
	// recoveredCount is how many of the jobs had an expired lease.
	recoveredCount int
	// Each of deferredCount jobs sends on deferred once it is back in the store.
	deferred      chan struct{}
	deferredCount int
}

// Admit implements [fetcher.Consumer].
func (q *queue) Admit(ctx context.Context, claimed fetcher.Claimed) fetcher.Admission {
	leases := q.leases.Track(ctx, claimed.Deliveries, claimed.StartedAt)
	executions := make([]execution, len(leases))
	a := admission{queue: q, claimed: &claimed, tasks: make([]*pool.Task, 0, len(leases))}
	for i := range executions {
		e := &executions[i]
		e.queue, e.lease = q, &leases[i]
		a.admitJob(e, &claimed.Deliveries[i])
	}
	q.shared.Admitted.Add(int64(a.StartedCount))
	if a.recoveredCount > 0 {
		q.shared.Logger.Warn("claimed jobs whose leases had expired", "queue", q.Config.Name, "count", a.recoveredCount)
	}
	if len(a.isolated) > 0 {
		q.isolationLog.Do(func() {
			q.shared.Logger.Warn("isolating jobs that lost several runs in a row; few of them run at once",
				"queue", q.Config.Name, "id", text.Line(a.isolated[0].lease.ID), "lost_runs", a.isolated[0].lossCount)
		})
		a.prepareIsolated(ctx)
	}
	if claimed.Turn != nil {
		<-claimed.Turn
	}
	q.executor.Pool.Submit(a.tasks)
	return a.Admission
}

func (a *admission) admitJob(e *execution, d *adapters.Delivery) {
	var err error
	if e.status, err = job.DecodeStatus(d.Status); err == nil {
		e.body, err = readBody(a.Config, a.keys, d)
	}
	e.expiredLeases, e.lossCount = d.Lapses, e.status.ConsecutiveLost
	inOutage := false
	if d.Lapses > 0 {
		e.recoveredAt = time.Now()
		a.recoveredCount++
		inOutage = a.Backend.GetHistory().ExplainsLostLease(d.Lease, d.Broken != nil, e.recoveredAt)
		e.lossCount = a.policy.CountLosses(e.lossCount, d.Lapses, inOutage)
	}
	if _, unsupported := errors.AsType[*job.UnsupportedError](err); unsupported {
		a.unsupportedLog.Do(func() {
			a.shared.Logger.Warn("job left for another host", "queue", a.Config.Name, "id", text.Line(d.ID), "error", hclog.Quote(err.Error()))
		})
		a.skipJob(e, 0)
		return
	}
	if a.StartedCount+a.RejectedCount >= a.claimed.RunLimit {
		newSkippedJob(e, 0).Release()
		return
	}
	if rejection, rejected := a.findRejection(e, err, d.Lapses > 0 && !inOutage); rejected {
		a.RejectedCount++
		a.shared.Admitted.Add(1)
		e.prepare(d, a.claimed.Now)
		a.completer.Apply(e.toCompleterJob(), rejection)
		return
	}
	if limit := a.policy.GetLimit(e.lossCount); limit > 0 {
		// Where a run cannot be counted ahead, deferring the job stores the count of the last.
		if !a.policy.CountsAhead && d.Lapses > 0 || !a.shared.isolation.Acquire(a.Config.Executor, limit) {
			a.skipJob(e, limit)
			return
		}
		if e.isolationLimit, e.task.Isolation = limit, pool.Isolated; limit == 1 {
			e.task.Isolation = pool.Exclusive
		}
		a.isolated = append(a.isolated, e)
	}
	a.StartedCount++
	e.prepare(d, a.claimed.Now)
	e.lease.SetHolder(e)
	a.tasks = append(a.tasks, &e.task)
}

// findRejection returns the transition of a job that must not run. readErr is from decoding it.
func (a *admission) findRejection(e *execution, readErr error, wasLost bool) (t completer.Transition, rejected bool) {
	var cause job.Cause
	var message string
	_, badSignature := errors.AsType[signatureError](readErr)
	switch {
	case badSignature:
		cause, message = job.CauseSignature, readErr.Error()
	case readErr != nil:
		cause, message = job.CauseUnreadable, readErr.Error()
	case wasLost && a.policy.IsExhausted(e.lossCount):
		return completer.MarkDeadAsLost(e.getFinalStatus(), time.Now()), true
	case isExpired(&e.body, &e.status, e.expiredLeases, a.claimed.Now):
		cause, message = job.CauseExpired, "expired at "+e.body.Expires.Format(time.RFC3339)
	case a.commands.Load().Cancelled(e.lease.ID, &e.body, &e.status):
		cause, message = job.CauseCancelled, job.CancelledMessage
	default:
		return t, false
	}
	return completer.MarkDead(e.getFinalStatus(), cause, message, time.Now()), true
}

// skipJob sets aside a job that has the given isolation limit, or 0 if it is unsupported.
func (a *admission) skipJob(e *execution, limit int) {
	skipped := newSkippedJob(e, limit)
	if a.policy.CountsAhead {
		a.skippedLimit.Store(int64(limit))
		a.Skipped = append(a.Skipped, skipped)
		return
	}
	if a.deferred == nil {
		a.deferred = make(chan struct{}, len(a.claimed.Deliveries))
	}
	a.deferredCount++
	skipped.delay, skipped.completed = minDeferral+rand.N(2*minDeferral), a.deferred
	if limit > 0 {
		// One more second covers servers that round delays up.
		a.deferredUntil.Store(time.Now().Add(3*minDeferral + time.Second).UnixNano())
	}
	skipped.Release()
}

// prepareIsolated ensures that, if one of the isolated jobs kills the host, their runs are
// counted as lost and the skipped jobs are not.
func (a *admission) prepareIsolated(ctx context.Context) {
	if a.policy.CountsAhead {
		leases := make([]*lease.Lease, len(a.isolated))
		for i, e := range a.isolated {
			leases[i] = e.lease
		}
		// If this fails, the jobs run uncounted until a renewal succeeds.
		_ = a.leases.Renew(ctx, leases)
		return
	}
	if a.isolated[0].task.Isolation == pool.Exclusive {
		a.Pause = exclusivePause
	}
	timeout := time.After(minDeferral)
	for range a.deferredCount {
		select {
		case <-a.deferred:
		case <-timeout:
			return
		}
	}
}
