package client

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// Clear deletes a queue's ready and delayed jobs, and leaves the running and the
// finished ones. Where unfinished jobs cannot be listed it reaches only the ready
// ones, and has no dry run; [Client.Stats] tells what is left.
func (c *Client) Clear(ctx context.Context, queue string, options BulkOptions) (Tally, error) {
	q, err := c.queue(queue)
	if err != nil {
		return Tally{}, err
	}
	b := &bulk{BulkOptions: options, client: c, queue: q}
	switch {
	case q.Limits().Browse:
		err = b.clearListed(ctx)
	case options.DryRun:
		err = q.cannot("list the jobs that a dry run would count")
	default:
		err = b.clearByClaiming(ctx)
	}
	return b.Tally, err
}

// visitWaitingJobs calls visit with each page of the delayed and ready jobs.
func (b *bulk) visitWaitingJobs(ctx context.Context, visit func([]adapters.Record) error) error {
	// In this order, a job that falls due meanwhile is not missed.
	for _, state := range []job.State{job.Delayed, job.Ready} {
		var began time.Time
		for page, err := range b.client.pages(ctx, b.queue, adapters.Query{State: state, Bare: true, Limit: adapters.MaxBatch}) {
			if err != nil {
				return err
			}
			if began.IsZero() {
				began = page.Now
			}
			isNew := func(r adapters.Record) bool { return state == job.Ready && r.At.After(began) }
			if err := visit(slices.DeleteFunc(page.Records, isNew)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bulk) clearListed(ctx context.Context) error {
	if b.Confirm == nil {
		return b.visitWaitingJobs(ctx, func(records []adapters.Record) error { return b.apply(ctx, records, deletion) })
	}
	var counted []int64
	err := b.visitWaitingJobs(ctx, func(records []adapters.Record) error {
		for _, r := range records {
			counted = append(counted, computeFingerprint(b.queue.name, r.ID, 0))
		}
		return nil
	})
	if err != nil || len(counted) == 0 {
		return err
	}
	slices.Sort(counted)
	counted = slices.Compact(counted) // a job that fell due was listed in both states
	if err := b.Confirm(len(counted)); err != nil {
		return err
	}
	isUncounted := func(r adapters.Record) bool {
		return !containsFingerprint(counted, computeFingerprint(b.queue.name, r.ID, 0))
	}
	err = b.visitWaitingJobs(ctx, func(records []adapters.Record) error {
		return b.apply(ctx, slices.DeleteFunc(records, isUncounted), deletion)
	})
	if err == nil {
		b.addMissing(len(counted))
	}
	return err
}

// clearByClaiming cannot identify the jobs that Confirm is told of. It deletes at most that
// many, and none that was enqueued after the count.
func (b *bulk) clearByClaiming(ctx context.Context) error {
	maxJobs, countedAt := math.MaxInt, time.Time{}
	if b.Confirm != nil {
		stats, err := b.client.count(ctx, b.queue.name)
		if maxJobs, countedAt = int(stats.Ready), time.Now(); err == nil && maxJobs > 0 {
			err = b.Confirm(maxJobs)
		}
		if err != nil {
			return err
		}
	}
	limits := b.queue.Limits()
	// Without a wait, a server that samples its storage may find nothing though there is more.
	claim := adapters.Claim{Lease: max(time.Minute, limits.MinLease), Wait: min(time.Second, limits.LongPoll)}
	for b.Selected < maxJobs {
		claim.Max = min(adapters.MaxBatch, maxJobs-b.Selected)
		batch, err := request(ctx, b.client, b.queue.Claim, claim)
		if err != nil {
			return fmt.Errorf("queue %q: %w", b.queue.name, err)
		}
		var records []adapters.Record
		var releases []adapters.Change
		for _, d := range batch.Deliveries {
			if !countedAt.IsZero() && isEnqueuedAfter(d.Body, countedAt) {
				releases = append(releases, adapters.Change{Receipt: d.Receipt, Action: adapters.Release, Status: d.Status})
			} else {
				records = append(records, adapters.Record{Receipt: d.Receipt})
			}
		}
		if len(releases) > 0 {
			uncounted := bulk{client: b.client, queue: b.queue}
			err = uncounted.settle(ctx, releases)
		}
		if err := cmp.Or(b.apply(ctx, records, deletion), err); err != nil || len(records) == 0 {
			return err
		}
	}
	return nil
}

func isEnqueuedAfter(encodedBody []byte, t time.Time) bool {
	body, err := job.DecodeBody(encodedBody)
	return err == nil && body.Enqueued.After(t)
}
