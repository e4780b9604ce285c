// Package maintenance holds a host's periodic passes over stored jobs. Every host that
// works a queue makes them, and receipts keep two hosts from changing the same job.
package maintenance

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/job"
)

// RunRetention deletes the queue's finished jobs as their retention ends, until ctx does.
func RunRetention(ctx context.Context, queue *config.Queue, store adapters.Queue, backend *health.Backend) {
	var cleaners []*cleaner
	if store.Limits().Keep {
		// A done job's time is already the end of its retention.
		cleaners = append(cleaners, &cleaner{store: store, state: job.Done})
	}
	if queue.KeepDead > 0 {
		cleaners = append(cleaners, &cleaner{store: store, state: job.Dead, retention: queue.KeepDead})
	}
	// The delay spreads out a host's queues, and is short because it may not run for long.
	if len(cleaners) == 0 || !clock.Sleep(ctx, rand.N(time.Second)) {
		return
	}
	health.Repeat(ctx, func() (time.Duration, error) {
		delay := computeInterval(queue, store.Limits())
		for _, c := range cleaners {
			// A broker may wait for another listing to end, which is no sign of an outage.
			if err := backend.CallBlocking(ctx, health.CallTimeout, 0, c.deletePage); err != nil {
				return 0, err
			}
			if c.query.Cursor != "" {
				delay = 0
			}
		}
		return delay, nil
	})
}

func computeInterval(queue *config.Queue, limits adapters.Limits) time.Duration {
	interval := 15 * time.Second
	if !limits.Keep {
		// Such a server lists its dead jobs only by claiming each one.
		interval = 10 * time.Minute
	}
	for _, retention := range []time.Duration{queue.KeepDone, queue.KeepDead} {
		if retention > 0 {
			interval = min(interval, max(retention/10, time.Second))
		}
	}
	return interval
}

// cleaner walks the jobs in one final state that are older than retention.
type cleaner struct {
	store     adapters.Queue
	state     job.State
	retention time.Duration
	query     adapters.Query
	// storeTime was read at readAt. This host's clock never decides what is deleted.
	storeTime, readAt time.Time
}

// deletePage leaves query.Cursor set if there are more pages.
func (c *cleaner) deletePage(ctx context.Context) error {
	if c.readAt.IsZero() {
		if _, err := c.listPage(ctx, adapters.Query{State: c.state, Bare: true, Limit: 1}); err != nil {
			return err
		}
	}
	if c.query.Cursor == "" {
		before := c.storeTime.Add(time.Since(c.readAt) - c.retention)
		c.query = adapters.Query{State: c.state, Before: before, Bare: true, Limit: adapters.MaxBatch}
	}
	page, err := c.listPage(ctx, c.query)
	c.query.Cursor = page.Cursor
	if err != nil || len(page.Records) == 0 {
		return err
	}
	changes := make([]adapters.Change, len(page.Records))
	for i, record := range page.Records {
		changes[i] = adapters.Change{Receipt: record.Receipt, Action: adapters.Delete}
	}
	// An item that fails was retried or deleted by another process, or is listed again next time.
	_, err = c.store.Settle(ctx, changes)
	return err
}

func (c *cleaner) listPage(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	page, err := c.store.List(ctx, query)
	if err == nil {
		c.storeTime, c.readAt = page.Now, time.Now()
	}
	return page, err
}
