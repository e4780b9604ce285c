package broker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// tidyTime bounds the work that must be finished after a caller has given up.
const tidyTime = 5 * time.Second

// Source returns the name that a queue has on the server if its user chose that,
// and the setting that it came from. Otherwise the adapter makes one up.
func Source(options adapters.QueueOptions) (name, field string) {
	switch {
	case options.Source != "":
		return options.Source, "source"
	case options.Raw:
		return options.Name, "queue"
	}
	return "", ""
}

// queue has either archive and guards, or dead.
type queue struct {
	name   string
	raw    bool
	server Server
	copies Channel // where retried and revived jobs go
	pinner Pinner

	archive *archive
	guards  *guards
	dead    *deadQueue

	// handleCount is guarded by Queues.mu.
	handleCount int

	leases table
	serial atomic.Uint64
	// crowded is set when retries filled a whole claim, to give new jobs the next.
	crowded atomic.Bool
	// retryEmptyAt is when the latest receive from server.Retry ended, if that was empty.
	retryEmptyAt atomic.Pointer[time.Time]
	polls        *longPolls
	deduplicator deduplicator
}

func (q *queue) Limits() adapters.Limits {
	limits := q.server.Limits
	limits.Precision, limits.Shared = time.Second, true
	limits.Options, limits.Keep = !q.raw, q.archive != nil
	// A bare payload cannot say which guards to free when it ends.
	limits.IDs = q.guards != nil && !q.raw
	limits.Unique = limits.IDs
	return limits
}

// CheckAccess implements [adapters.AccessChecker].
func (q *queue) CheckAccess(ctx context.Context, consume bool) error {
	channels := []Channel{q.server.Main}
	if consume {
		channels = append(channels, q.server.Retry, q.server.Dead)
	}
	for _, channel := range channels {
		if checker, ok := channel.(adapters.AccessChecker); ok {
			if err := checker.CheckAccess(ctx, consume); err != nil {
				return err
			}
		}
	}
	return nil
}

// Watch returns at once: these servers wake a consumer through Claim.Wait.
func (q *queue) Watch(context.Context, func()) {}

func (q *queue) Count(ctx context.Context) (adapters.Counts, error) {
	counts, err := q.server.Main.Count(ctx)
	if err != nil {
		return adapters.Counts{}, err
	}
	if q.server.Retry != nil {
		retries, err := q.server.Retry.Count(ctx)
		if err != nil {
			return adapters.Counts{}, err
		}
		counts.Ready += retries.Ready
		counts.Delayed += retries.Delayed
		counts.Running += retries.Running
	}
	if counts.Ready > 0 {
		counts.OldestWait = adapters.Unknown
	}
	if q.archive != nil {
		finished, err := q.archive.store.Count(ctx)
		counts.Done, counts.Dead = finished.Done, finished.Dead
		return counts, err
	}
	dead, err := q.server.Dead.Count(ctx)
	counts.Dead = dead.Ready + dead.Delayed + dead.Running
	return counts, err
}

func (q *queue) List(ctx context.Context, query adapters.Query) (page adapters.Page, err error) {
	switch {
	case query.State == "" && query.ID == "":
		return page, errors.New("a listing needs a state or an id")
	case query.State != "" && query.State != job.Dead && (query.State != job.Done || q.archive == nil):
		return page, fmt.Errorf("this backend cannot list %s jobs: %w", query.State, errors.ErrUnsupported)
	case q.archive != nil:
		page, err = q.archive.list(ctx, query)
	default:
		page, err = q.dead.list(ctx, query)
	}
	if err == nil && query.State == "" && len(page.Records) == 0 {
		err = fmt.Errorf("job %q is not among the finished ones, and this backend cannot list the rest: %w", query.ID, errors.ErrUnsupported)
	}
	return page, err
}
