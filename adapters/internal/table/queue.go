package table

import (
	"context"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// Queue is an [adapters.Queue] over a store.
type Queue struct {
	Store
	// Shared and Poll are those of [adapters.Limits].
	Shared bool
	Poll   time.Duration
}

// Limits rules nothing out.
func (q *Queue) Limits() adapters.Limits {
	return adapters.Limits{
		Ordered: true, LIFO: true, Priority: true, Delay: true, Options: true, IDs: true,
		Unique: true, Keep: true, Browse: true, Fenced: true, Shared: q.Shared, Poll: q.Poll,
	}
}

// Push implements [adapters.Queue].
func (q *Queue) Push(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	return each(ctx, q.Store, true, jobs, (*Table).Push)
}

// Extend implements [adapters.Queue]. Leases need not outlast a power cut, which
// ends their holders too.
func (q *Queue) Extend(ctx context.Context, leases []adapters.Extension, lease time.Duration) (adapters.Errors, error) {
	return each(ctx, q.Store, false, leases, func(t *Table, e adapters.Extension) error { return t.extend(e, lease) })
}

// Settle implements [adapters.Queue].
func (q *Queue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	return each(ctx, q.Store, true, changes, (*Table).settle)
}

// Claim implements [adapters.Queue].
func (q *Queue) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	return ask(ctx, q.Store, false, func(t *Table) (adapters.Batch, error) { return t.claim(claim) })
}

// List implements [adapters.Browser].
func (q *Queue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	return ask(ctx, q.Store, false, func(t *Table) (adapters.Page, error) { return t.list(query) })
}

// Count implements [adapters.Queue].
func (q *Queue) Count(ctx context.Context) (adapters.Counts, error) {
	return ask(ctx, q.Store, false, func(t *Table) (adapters.Counts, error) { return t.count(), nil })
}

func each[Item any](ctx context.Context, s Store, durable bool, items []Item, apply func(*Table, Item) error) (adapters.Errors, error) {
	return ask(ctx, s, durable, func(t *Table) (errs adapters.Errors, _ error) {
		for i, item := range items {
			errs.Set(i, len(items), apply(t, item))
		}
		return errs, nil
	})
}

func ask[Answer any](ctx context.Context, s Store, durable bool, f func(*Table) (Answer, error)) (Answer, error) {
	var answer, none Answer
	err := s.Use(ctx, durable, func(t *Table) (err error) {
		answer, err = f(t)
		return err
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}
