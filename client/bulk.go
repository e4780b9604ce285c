package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/job"
)

// settleGracePeriod is how long a request that changes jobs may continue after its
// context has ended, so that its jobs are counted.
const settleGracePeriod = 30 * time.Second

// BulkOptions says how a change to many jobs is made. Cancelling its context stops the
// change after the current page, so the [Tally] is exact.
type BulkOptions struct {
	// DryRun counts the jobs and changes none.
	DryRun bool
	// Progress, if set, is called after each page with the tally so far.
	Progress func(Tally)
	// Confirm, if set, receives the number of jobs that are about to be changed, unless that
	// is 0, and cancels the change by returning an error. Only the jobs counted are changed.
	Confirm func(jobs int) error
}

// Tally is what a change to many jobs did. With an error, it is what was done before that.
type Tally struct {
	// Selected counts the jobs that were to be changed, and Changed those that were.
	Selected int `json:"selected"`
	Changed  int `json:"changed"`
	// Moved counts those that someone else claimed or changed first.
	Moved int `json:"moved"`
	// Blocked counts those that stay dead because an unfinished job has their unique key.
	Blocked int `json:"blocked"`
}

// bulk applies a change to one page of jobs after another.
type bulk struct {
	BulkOptions
	Tally
	client *Client
	queue  *queue
}

func (b *bulk) apply(ctx context.Context, records []adapters.Record, change func(*adapters.Record) adapters.Change) error {
	b.Selected += len(records)
	var err error
	if !b.DryRun && len(records) > 0 {
		changes := make([]adapters.Change, len(records))
		for i := range records {
			changes[i] = change(&records[i])
			changes[i].Receipt = records[i].Receipt
		}
		err = b.settle(ctx, changes)
	}
	if b.Progress != nil {
		b.Progress(b.Tally)
	}
	return err
}

func (b *bulk) settle(ctx context.Context, changes []adapters.Change) error {
	detached, cancel := clock.WithGracePeriod(ctx, settleGracePeriod)
	defer cancel()
	errs, err := request(detached, b.client, b.queue.Settle, changes)
	if err != nil {
		return fmt.Errorf("queue %q: %d more jobs may or may not be changed: %w", b.queue.name, len(changes), err)
	}
	for i := range changes {
		failure := errs.At(i)
		switch _, held := errors.AsType[*adapters.UniqueError](failure); {
		case failure == nil:
			b.Changed++
		case held:
			b.Blocked++
		case errors.Is(failure, adapters.ErrStale):
			b.Moved++
		case err == nil:
			err = fmt.Errorf("queue %q: job %q: %w", b.queue.name, changes[i].ID, failure)
		}
	}
	return err
}

func deletion(*adapters.Record) adapters.Change { return adapters.Change{Action: adapters.Delete} }

func (w *deadWalk) change(ctx context.Context, options BulkOptions, change func(*adapters.Record) adapters.Change) (Tally, error) {
	b := bulk{BulkOptions: options, client: w.client, queue: w.queue}
	w.bare = w.bare || options.DryRun
	for records, err := range w.batches(ctx) {
		if err == nil {
			err = b.apply(ctx, records, change)
		}
		if err != nil {
			return b.Tally, err
		}
	}
	if selection := w.filter.Selection; selection != nil && !options.DryRun {
		b.addMissing(selection.Len())
	}
	return b.Tally, w.notFound()
}

// addMissing accounts for those of countedJobs that the change did not find again.
func (t *Tally) addMissing(countedJobs int) {
	missing := max(countedJobs-t.Selected, 0)
	t.Selected, t.Moved = t.Selected+missing, t.Moved+missing
}

// pinSelection counts the walk's jobs, restricts it to them, and calls confirm unless that is nil.
func (w *deadWalk) pinSelection(ctx context.Context, confirm func(jobs int) error) error {
	pinned := &Selection{}
	for selection, err := range w.selectJobs(ctx, math.MaxInt, nil) {
		if err != nil {
			return err
		}
		pinned = selection
	}
	w.filter = DeadFilter{IDs: w.filter.IDs, Reverse: w.filter.Reverse, Selection: pinned}
	if confirm == nil || pinned.Len() == 0 {
		return nil
	}
	return confirm(pinned.Len())
}

// DeleteOptions says how dead jobs are deleted.
type DeleteOptions struct {
	BulkOptions
}

// DeleteDead deletes the selected dead jobs. If some of the filter's ids are not
// those of dead jobs, it deletes the rest and returns [ErrNotFound].
func (c *Client) DeleteDead(ctx context.Context, queue string, filter DeadFilter, options DeleteOptions) (Tally, error) {
	walk, err := c.walkDead(ctx, queue, filter)
	if err != nil {
		return Tally{}, err
	}
	if options.Confirm != nil {
		if err := walk.pinSelection(ctx, options.Confirm); err != nil {
			return Tally{}, err
		}
	}
	walk.bare = true
	return walk.change(ctx, options.BulkOptions, deletion)
}

// RetryOptions says how dead jobs are retried.
type RetryOptions struct {
	BulkOptions
	// Spread makes the jobs due at even steps over this time, instead of all at once.
	Spread time.Duration
	// Delay is how long until the first job is due.
	Delay time.Duration
}

// RetryDead makes the selected dead jobs run again from attempt 1. Each keeps its
// error history and its body, signature and expiry included. One that dies again
// meanwhile is not retried twice. Missing ids are as for [Client.DeleteDead].
func (c *Client) RetryDead(ctx context.Context, queue string, filter DeadFilter, options RetryOptions) (Tally, error) {
	const outOfRange = "must be between 0 and 10 years"
	switch {
	case options.Spread < 0 || options.Spread > job.MaxDuration:
		return Tally{}, &job.FieldError{Field: "spread", Problem: outOfRange}
	case options.Delay < 0 || options.Delay > job.MaxDuration:
		return Tally{}, &job.FieldError{Field: "delay", Problem: outOfRange}
	}
	walk, err := c.walkDead(ctx, queue, filter)
	if err != nil {
		return Tally{}, err
	}
	if options.Confirm != nil || options.Spread > 0 && !options.DryRun && filter.Selection == nil {
		if err := walk.pinSelection(ctx, options.Confirm); err != nil {
			return Tally{}, err
		}
	}
	var step time.Duration
	if selection := walk.filter.Selection; selection != nil {
		step = options.Spread / time.Duration(max(selection.Len(), 1))
	}
	delay := options.Delay
	// The walk's bound on the time of death is not enough where that time comes from
	// a host's clock, or falls in the same millisecond.
	revived := walk.began.Truncate(time.Millisecond)
	walk.skip = func(r *adapters.Record) bool {
		status, _ := job.DecodeStatus(r.Status)
		return status.Revived.Equal(revived)
	}
	return walk.change(ctx, options.BulkOptions, func(r *adapters.Record) adapters.Change {
		// A damaged status has nothing to keep.
		status, _ := job.DecodeStatus(r.Status)
		status.Attempts, status.Lost, status.ConsecutiveLost, status.Revived = 0, 0, 0, revived
		change := adapters.Change{Action: adapters.Retry, Status: status.Encode(), Delay: delay}
		delay += step
		return change
	})
}
