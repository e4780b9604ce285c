package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// listedMark starts the token of a listed job. That of a claimed one is a number.
const listedMark = "L"

func (q *queue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	items := newItems(len(changes))
	leased := make([]*item, 0, len(items))
	var listed []*item
	for i, it := range items {
		it.change = &changes[i]
		if action := it.change.Action; action < adapters.Delete || action > adapters.Dead {
			it.err = fmt.Errorf("unknown action %d", action)
		} else if strings.HasPrefix(it.change.Token, listedMark) {
			listed = append(listed, it)
		} else if it.take(&q.leases) {
			leased = append(leased, it)
		}
	}
	err := q.settleLeased(ctx, leased)
	giveBack(&q.leases, leased, err)
	switch {
	case err != nil || len(listed) == 0:
	case q.archive != nil:
		err = q.archive.settle(ctx, listed)
	default:
		err = q.dead.settle(ctx, listed)
	}
	return outcomes(items), err
}

// take acquires the item's receipt until giveBack, or fails the item.
func (it *item) take(leases *table) bool {
	l, ok := leases.acquire(it.change.Receipt)
	if !ok {
		it.err = adapters.ErrStale
		return false
	}
	it.lease, it.record = l, l.record
	it.lapses = 0
	return true
}

// giveBack keeps the receipts of changes that can be retried valid, and removes the others.
func giveBack(leases *table, items []*item, failure error) {
	for _, it := range items {
		if (failure != nil || it.err != nil) && !errors.Is(it.err, adapters.ErrStale) {
			leases.put(it.change.Token, it.lease, time.Now().Add(it.lease.length))
		} else {
			leases.remove(it.change.Token)
		}
	}
}

// stopRenewal makes Extend fail for items whose messages are about to be returned or
// pinned, since a Touch would undo either.
func (q *queue) stopRenewal(items []*item) {
	for _, it := range items {
		q.leases.remove(it.change.Token)
	}
}

func (it *item) finishes() bool {
	return it.change.Action != adapters.Release && it.change.Action != adapters.Retry
}

// settleLeased returns in place the jobs that are unchanged, and moves the rest.
func (q *queue) settleLeased(ctx context.Context, items []*item) error {
	if err := confirm(ctx, items); err != nil {
		return err
	}
	inPlace := func(it *item) bool {
		return q.server.FreeReturn && it.change.Action == adapters.Release && !it.lease.replaced &&
			it.lapses == it.lease.lapses && bytes.Equal(it.change.Status, it.lease.status)
	}
	returned, moved := pick(items, inPlace), pick(items, func(it *item) bool { return !inPlace(it) })
	q.stopRenewal(returned)
	err := applyLeased(returned, func(c Channel, handles []Handle) (adapters.Errors, error) { return c.Return(ctx, handles) })
	if err != nil {
		return err
	}
	return q.move(ctx, moved)
}

// move stores each job's next state before it removes the present one.
func (q *queue) move(ctx context.Context, items []*item) error {
	if err := q.requeue(ctx, pick(items, func(it *item) bool { return !it.lease.replaced && !it.finishes() })); err != nil {
		return err
	}
	if err := q.finish(ctx, pick(items, func(it *item) bool { return !it.lease.replaced && it.finishes() })); err != nil {
		return err
	}
	return q.remove(ctx, alive(items))
}

// confirm asks the server about the leases that may have lapsed, as those of a
// frozen host have. Neither server would refuse their deletion.
func confirm(ctx context.Context, items []*item) error {
	now := time.Now()
	doubtful := pick(items, func(it *item) bool {
		broken := it.lease.handle.Broken()
		return now.After(*it.lease.sure.Load()) || broken != nil && broken.Err() != nil
	})
	// If the reply is lost, the job stays hidden for this long, so it is at most one lease.
	extension := 30 * time.Second
	for _, it := range doubtful {
		extension = min(extension, it.lease.length)
	}
	return applyLeased(doubtful, func(c Channel, handles []Handle) (adapters.Errors, error) {
		return c.Touch(ctx, handles, extension)
	})
}

// again readies the item's record to run once more.
func (it *item) again() {
	it.status, it.died, it.delay = it.change.Status, time.Time{}, 0
	if it.change.Action == adapters.Retry {
		it.delay = max(it.change.Delay, 0)
	}
}

// requeue sends the copies of jobs that are to run again.
func (q *queue) requeue(ctx context.Context, items []*item) error {
	for _, it := range items {
		it.again()
		q.assignPin(it)
	}
	if q.guards != nil {
		if err := q.guards.renew(ctx, items); err != nil {
			return err
		}
	}
	return q.replace(ctx, q.copies, items)
}

// replace sends the items' next states, once only however often Settle is repeated.
func (q *queue) replace(ctx context.Context, channel Channel, items []*item) error {
	if err := q.send(ctx, channel, items); err != nil {
		return err
	}
	for _, it := range alive(items) {
		it.lease.replaced, it.lease.nextPin = true, it.pinEnd
	}
	return nil
}

// finish frees what jobs hold and stores those that are to be kept.
func (q *queue) finish(ctx context.Context, items []*item) error {
	for _, it := range items {
		it.status, it.delay, it.pin, it.pinEnd = it.change.Status, 0, "", time.Time{}
	}
	if q.archive == nil {
		return q.dead.add(ctx, pick(items, func(it *item) bool { return it.change.Action == adapters.Dead }))
	}
	kept := pick(items, func(it *item) bool { return it.change.Action != adapters.Delete })
	return q.guards.retire(ctx, items, func() error { return q.archive.add(ctx, kept) })
}

// remove deletes the messages of settled jobs, but for those that keep a copy's place.
func (q *queue) remove(ctx context.Context, items []*item) error {
	if q.pinner != nil {
		q.stopRenewal(items)
		var err error
		if items, err = q.movePins(ctx, items); err != nil {
			return err
		}
	}
	err := applyLeased(items, func(c Channel, handles []Handle) (adapters.Errors, error) { return c.Delete(ctx, handles) })
	for _, it := range items {
		if it.lease.replaced && errors.Is(it.err, adapters.ErrStale) {
			it.err = nil // too late to say that nothing was changed
		}
	}
	return err
}
