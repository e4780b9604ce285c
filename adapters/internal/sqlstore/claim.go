package sqlstore

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const (
	never = math.MaxInt64
	// lockedWait is how soon to look again at jobs that another transaction had
	// locked, since nothing tells if it rolls back.
	lockedWait = 50 * time.Millisecond
)

// heads is the at_us of the first job in each unfinished state, or never.
type heads [running + 1]int64

func (q *queue) readHeads(ctx context.Context) (h heads, now int64, err error) {
	const first = "COALESCE((SELECT at_us FROM {jobs}{by_place} WHERE state = ? AND queue = ? ORDER BY tier, at_us LIMIT 1), 9223372036854775807)"
	err = q.store.read(ctx, func(t *tx) error {
		t.query(Into(&h[delayed], &h[ready], &h[running]), "SELECT "+first+", "+first+", "+first, delayed, q.key, ready, q.key, running, q.key)
		err := t.readTime()
		now = t.now
		return err
	})
	return h, now, err
}

func (q *queue) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	q.store.limitIdleTimeout(claim.Lease)
	if after := q.bookmark.get(claim.LIFO); after != nil {
		if batch, err := q.claim(ctx, claim, after, nil); err != nil || len(batch.Deliveries) > 0 {
			return batch, err
		}
	}
	// Looking first keeps an idle queue to one round trip and no lock.
	h, now, err := q.readHeads(ctx)
	if err != nil {
		return adapters.Batch{}, err
	}
	var overdue []int64
	for _, state := range []int64{delayed, running} {
		if h[state] <= now {
			overdue = append(overdue, state)
		}
	}
	if h[ready] == never && overdue == nil {
		batch := adapters.Batch{Now: timeOf(now)}
		if next := min(h[delayed], h[running]); next != never {
			batch.Next = time.Duration((next-now+999)/1000) * time.Millisecond
		}
		return batch, nil
	}
	batch, err := q.claim(ctx, claim, nil, overdue)
	if err == nil && len(batch.Deliveries) == 0 {
		batch.Next = lockedWait
	}
	return batch, err
}

// claim leases the ready jobs that follow after, once it has made ready some of
// the overdue jobs of the given states.
func (q *queue) claim(ctx context.Context, claim adapters.Claim, after *position, overdue []int64) (adapters.Batch, error) {
	var w walk
	var now int64
	err := q.store.write(ctx, func(t *tx) error {
		backlog, err := q.promote(t, overdue...)
		if err != nil {
			return err
		}
		w = walk{
			queue: q, state: ready, timeDown: claim.LIFO, after: after, lock: true,
			limit: min(claim.Max, adapters.MaxBatch), maxBytes: cmp.Or(claim.MaxBytes, adapters.MaxBatchBytes),
		}
		t.askTime()
		if err := w.run(t); err != nil {
			return err
		}
		now = t.now
		if q.store.dialect.KeepsDeadRows {
			q.bookmark.set(&w, backlog)
		}
		// The locks keep other claims off these rows. But those would not see the jobs
		// that were just made ready, and might pass them.
		if claim.Chosen != nil && len(w.rows) == claim.Max && overdue == nil {
			claim.Chosen()
		}
		return q.lease(t, w.rows, now+claim.Lease.Microseconds())
	})
	if err != nil {
		q.bookmark.drop() // it may have passed jobs that are still ready
		return adapters.Batch{}, err
	}
	batch := adapters.Batch{Now: timeOf(now), Deliveries: make([]adapters.Delivery, len(w.rows))}
	for i, r := range w.rows {
		batch.Deliveries[i] = adapters.Delivery{
			Receipt: q.receipt(r), Body: r.body, Status: r.status, Due: timeOf(r.due), Lapses: int(r.lapses), Lease: claim.Lease,
		}
	}
	return batch, nil
}

func (q *queue) lease(t *tx, rows []*row, until int64) error {
	if len(rows) == 0 {
		return nil
	}
	if err := q.loadBodies(t, rows); err != nil {
		return err
	}
	token := newToken()
	for _, r := range rows {
		r.state, r.token = running, token
	}
	t.exec("UPDATE {jobs}{by_primary} SET state = 2, tier = 0, at_us = ?, token = ? WHERE {in_jobs}", q.named(rows, until, token)...)
	t.tally(q).shift(ready, running, len(rows))
	return nil
}

// promote makes ready one batch of the jobs, in each of the given states, whose
// delay or lease is over. It reports whether it may have left some.
func (q *queue) promote(t *tx, from ...int64) (more bool, err error) {
	for _, state := range from {
		if err := t.readTime(); err != nil {
			return false, err
		}
		var rows []*row
		t.query(func(from Row) error {
			r := new(row)
			rows = append(rows, r)
			return from.Scan(&r.seq, &r.id)
		}, "SELECT seq, id FROM {jobs}{by_place} WHERE state = ? AND queue = ? AND tier = 0 AND at_us <= ? ORDER BY at_us, seq LIMIT ?{skip_locked}",
			state, q.key, t.now, int64(adapters.MaxBatch))
		if err := t.flush(); err != nil {
			return false, err
		}
		const makeReady = "UPDATE {jobs}{by_primary} SET state = 1, tier = -priority, at_us = due_us"
		switch {
		case len(rows) == 0:
			continue
		case state == running:
			t.exec(makeReady+", lapses = lapses + 1, token = ? WHERE {in_jobs}", q.named(rows, newToken())...)
		default:
			t.exec(makeReady+" WHERE {in_jobs}", q.named(rows)...)
		}
		t.tally(q).shift(state, ready, len(rows))
		more = more || len(rows) == adapters.MaxBatch
	}
	return more, nil
}
