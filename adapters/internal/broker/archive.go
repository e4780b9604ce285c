package broker

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/job"
)

// archive keeps a queue's finished jobs in the state backend. The status that it
// stores there is a whole header, so that a revived job has its key and priority.
type archive struct {
	queue *queue
	store adapters.Queue
}

func (a *archive) add(ctx context.Context, items []*item) error {
	for len(items) > 0 {
		batch := items[:batchLength(items)]
		items = items[len(batch):]
		err := apply(batch, a.push, func(pushes []adapters.Push) (adapters.Errors, error) { return a.store.Push(ctx, pushes) })
		if err != nil {
			return err
		}
		for _, it := range batch {
			for errors.Is(it.err, adapters.ErrDuplicate) || errors.Is(it.err, adapters.ErrStale) {
				if it.err, err = a.overwrite(ctx, it); err != nil {
					return err
				}
			}
			it.lease.replaced = it.err == nil
		}
	}
	return nil
}

func batchLength(items []*item) int {
	limit, totalBytes := batch.Limit{Bytes: adapters.MaxBatchBytes}, 0
	for i, it := range items {
		itemBytes := len(it.data) + len(it.status)
		if !limit.Fits(i, totalBytes, itemBytes) {
			return i
		}
		totalBytes += itemBytes
	}
	return len(items)
}

func (a *archive) push(it *item) adapters.Push {
	push := adapters.Push{ID: it.id, Named: true, State: job.Dead, Body: it.body(a.queue.name), Status: it.header()}
	if it.change.Action == adapters.Done {
		push.State, push.Delay = job.Done, it.change.Delay
		if it.change.DropBody {
			push.Body = nil
		}
	}
	return push
}

// overwrite stores a job whose id is kept already: it was doubled, or it ended again
// before its revival had removed the old record. It never drops another dead job.
func (a *archive) overwrite(ctx context.Context, it *item) (outcome, err error) {
	old, err := a.find(ctx, it.id, false)
	if err != nil {
		return nil, err
	}
	push := a.push(it)
	switch {
	case old == nil:
	case bytes.Equal(old.Body, it.body(a.queue.name)):
		change := *it.change
		change.Receipt, change.Status = old.Receipt, push.Status
		errs, err := a.store.Settle(ctx, []adapters.Change{change})
		return errs.At(0), err
	case old.State == job.Done:
		if _, err := a.store.Settle(ctx, []adapters.Change{{Receipt: old.Receipt, Action: adapters.Delete}}); err != nil {
			return nil, err
		}
	default:
		push.ID = job.NewID()
	}
	errs, err := a.store.Push(ctx, []adapters.Push{push})
	return errs.At(0), err
}

// find returns nil if no job is kept under id.
func (a *archive) find(ctx context.Context, id string, bare bool) (*adapters.Record, error) {
	page, err := a.store.List(ctx, adapters.Query{ID: id, Bare: bare, Limit: 1})
	if err != nil || len(page.Records) == 0 {
		return nil, err
	}
	return &page.Records[0], nil
}

// findEach calls found for each item, several at a time, with what is kept under its id.
func (a *archive) findEach(ctx context.Context, items []*item, bare bool, found func(*item, *adapters.Record)) error {
	const lookups = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lookups)
	for _, it := range items {
		group.Go(func() error {
			kept, err := a.find(ctx, it.id, bare)
			if err == nil {
				found(it, kept)
			}
			return err
		})
	}
	return group.Wait()
}

// refuseKept fails the new jobs whose ids belong to finished ones.
func (a *archive) refuseKept(ctx context.Context, items []*item) error {
	return a.findEach(ctx, pick(items, func(it *item) bool { return it.named }), true, func(it *item, kept *adapters.Record) {
		if kept != nil {
			it.err = adapters.ErrDuplicate
		}
	})
}

func (a *archive) list(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	page, err := a.store.List(ctx, query)
	for i := range page.Records {
		kept := &page.Records[i]
		kept.Token = listedMark + kept.Token
		if r, ok := parseHeader(kept.Status); ok {
			kept.Status = r.status
		}
	}
	return page, err
}

// settle changes listed jobs.
func (a *archive) settle(ctx context.Context, items []*item) error {
	for _, it := range items {
		it.id = it.change.ID
	}
	changed := pick(items, func(it *item) bool { return it.change.Action != adapters.Delete })
	err := a.findEach(ctx, changed, false, func(it *item, kept *adapters.Record) {
		if kept == nil {
			it.err = adapters.ErrStale
			return
		}
		if r, ok := parseHeader(kept.Status); ok {
			it.record = r
		}
		it.setBody(kept.Body)
		it.status = it.change.Status
	})
	if err != nil {
		return err
	}
	revived := pick(changed, func(it *item) bool { return !it.finishes() })
	if err := a.revive(ctx, revived); err != nil {
		return err
	}
	sent := alive(revived)
	err = apply(alive(items), func(it *item) adapters.Change {
		change := *it.change
		change.Token = strings.TrimPrefix(change.Token, listedMark)
		if change.Status = it.header(); !it.finishes() {
			change.Action = adapters.Delete
		}
		return change
	}, func(changes []adapters.Change) (adapters.Errors, error) { return a.store.Settle(ctx, changes) })
	for _, it := range sent {
		if errors.Is(it.err, adapters.ErrStale) {
			it.err = nil // it has run and ended again already
		}
	}
	return err
}

// revive sends finished jobs to run again. Each gets a guard for its id, so that of two
// operators who retry it at once, one is refused.
func (a *archive) revive(ctx context.Context, items []*item) error {
	for _, it := range items {
		it.again()
		it.named = true
	}
	q := a.queue
	err := q.guards.admit(ctx, alive(items), func(context.Context, []*item) error { return nil },
		func(items []*item) error { return q.send(ctx, q.copies, items) })
	for _, it := range items {
		if errors.Is(it.err, adapters.ErrDuplicate) {
			it.err = adapters.ErrStale
		}
	}
	return err
}
