package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/control"
	"github.com/hostler-dev/hostler/job"
)

// ErrFinished says that a job was already done or dead.
var ErrFinished = errors.New("the job has already finished")

const (
	// cancelPatience is how long the host of a running job gets to kill it. After that
	// it is taken to be gone; if it is not, it finds out when it next renews the lease.
	cancelPatience = 3 * time.Second
	cancelPoll     = 25 * time.Millisecond
	// pendingCancel is how long an order waits for a job that cannot be looked up.
	pendingCancel = 14 * 24 * time.Hour
)

// Cancel makes an unfinished job dead, killing it first if it is running.
//
// Where unfinished jobs cannot be looked up, it leaves an order for whichever host
// has the job or claims it within 14 days. It then reports pending unless a host
// has carried that out within three seconds.
func (c *Client) Cancel(ctx context.Context, queue, id string) (pending bool, err error) {
	q, err := c.queue(queue)
	if err != nil {
		return false, err
	}
	var ordered time.Time
	for {
		record, err := c.find(ctx, q, "", id)
		hidden := errors.Is(err, errors.ErrUnsupported)
		patient := ordered.IsZero() || time.Since(ordered) < cancelPatience
		switch {
		case errors.Is(err, ErrNotFound) && !ordered.IsZero():
			return false, fmt.Errorf("queue %q: %w: %q is done", queue, ErrFinished, id)
		case err != nil && !hidden:
			return false, err
		case hidden && !patient:
			return true, nil
		case !hidden && record.State.Final():
			if info := q.describe(record); !ordered.IsZero() && info.Status.LastError().Cause == job.CauseCancelled {
				return false, nil
			}
			return false, fmt.Errorf("queue %q: %w: %q is %s", queue, ErrFinished, id, record.State)
		case !hidden && (record.State != job.Running || !patient):
			if err := c.bury(ctx, q, record); !errors.Is(err, adapters.ErrStale) {
				return false, err
			}
		case ordered.IsZero():
			if err := c.within(ctx, func(ctx context.Context) error { return c.orderCancel(ctx, q, id, record) }); err != nil {
				return false, err
			}
			ordered = time.Now()
		}
		if !clock.Sleep(ctx, cancelPoll) {
			return false, ctx.Err()
		}
	}
}

// orderCancel tells the hosts. record is nil if the job cannot be looked up.
func (c *Client) orderCancel(ctx context.Context, q *queue, id string, record *adapters.Record) error {
	state, _, err := c.store.State(q.name)
	if err != nil {
		return err
	}
	if record == nil {
		return control.Cancel(ctx, state, q.name, id, time.Now(), pendingCancel)
	}
	// Dated by the job itself, the order reaches it, and no later one with its id,
	// whatever the clocks of the machines involved say.
	info := q.describe(record)
	given := info.Enqueued
	if info.Status.Revived.After(given) {
		given = info.Status.Revived
	}
	return control.Cancel(ctx, state, q.name, id, given, 10*cancelPatience)
}

func (c *Client) bury(ctx context.Context, q *queue, record *adapters.Record) error {
	status := q.describe(record).Status
	status.Bury(job.CauseCancelled, job.CancelledMessage, time.Now())
	errs, err := request(ctx, c, q.Settle, []adapters.Change{{Receipt: record.Receipt, Action: adapters.Dead, Status: status.Encode()}})
	if err != nil {
		return fmt.Errorf("queue %q: %w", q.name, err)
	}
	return errs.At(0)
}
