package completer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/job"
)

// gatherDelay separates calls while many more results are about to arrive, when small
// batches would cost the store more than the jobs themselves.
const gatherDelay = 10 * time.Millisecond

type settlement struct {
	owner        Owner
	change       adapters.Change
	report       Report
	failureCount int
}

func (c *Completer) settle(j Job, t *Transition) {
	if j.Lease.IsLost() {
		j.Owner.Completed(new(newLostReport(adapters.ErrStale)), time.Now())
		return
	}
	s := settlement{owner: j.Owner, change: t.toChange(j.Lease.Receipt)}
	s.report = Report{Kind: t.event, Reason: t.reason, Interruptions: t.Status.Interruptions}
	if t.event == event.JobFailed || t.event == event.JobDead || t.event == event.JobLost {
		failure := t.Status.LastError()
		s.report.Cause, s.report.Error = failure.Cause, failure.Message
	}
	if t.action == adapters.Retry {
		s.report.Delay = t.delay
	}
	c.addPending(1, len(s.change.Status))
	c.settlements.Add(s)
}

func newLostReport(err error) Report {
	return Report{Kind: event.JobLost, Cause: job.CauseLost, Error: err.Error()}
}

// Run settles jobs until ctx ends. It waits out an outage of any length, because a
// receipt stays valid until another claim takes the job.
func (c *Completer) Run(ctx context.Context) {
	loop := c.options.Loops.Join(fmt.Sprintf("the completion loop for queue %q", c.options.Queue.Name))
	defer loop.Leave()
	loop.MarkIdle()
	var settlements []settlement
	var changes []adapters.Change
	health.Repeat(ctx, func() (time.Duration, error) {
		if settlements = c.settlements.Next(ctx, settlements); len(settlements) == 0 {
			return 0, nil
		}
		changes = changes[:0]
		defer func() { clear(changes) }()
		for i := range settlements {
			changes = append(changes, settlements[i].change)
		}
		var errs adapters.Errors
		err := c.options.Backend.Call(ctx, health.CallTimeout, func(ctx context.Context) (err error) {
			errs, err = c.options.Store.Settle(ctx, changes)
			return err
		})
		if c.settleFailing.Store(err != nil); err != nil {
			c.settlements.Requeue(settlements)
			return 0, err
		}
		loop.MarkBusy()
		c.reportSettlements(settlements, errs)
		loop.MarkIdle()
		if c.settlements.Len() < adapters.MaxBatch/2 && c.options.ExpectsMore(int(c.pendingJobs.Load())) {
			return gatherDelay, nil
		}
		return 0, nil
	})
}

func (c *Completer) reportSettlements(settlements []settlement, errs adapters.Errors) {
	completedCount, completedBytes, logged, now := 0, 0, false, time.Now()
	for i := range settlements {
		s := &settlements[i]
		switch err := errs.At(i); {
		case err == nil:
		case errors.Is(err, adapters.ErrStale) || client.Refused(err):
			s.report = newLostReport(err)
		default:
			if s.failureCount++; s.failureCount == 1 && !logged {
				logged = true
				c.options.Logger.Warn("cannot settle a job; will try again", "queue", c.options.Queue.Name, "id", s.change.ID, "error", hclog.Quote(err.Error()))
			}
			c.settlements.AddAfter(*s, itemBackoff.Delay(s.failureCount))
			continue
		}
		s.owner.Completed(&s.report, now)
		completedCount, completedBytes = completedCount+1, completedBytes+len(s.change.Status)
	}
	c.addPending(-completedCount, -completedBytes)
}
