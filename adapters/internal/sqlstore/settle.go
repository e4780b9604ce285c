package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

func (q *queue) Extend(ctx context.Context, leases []adapters.Extension, lease time.Duration) (adapters.Errors, error) {
	q.store.limitIdleTimeout(lease)
	tickets := collect(leases, func(e adapters.Extension) ticket { return q.ticket(e.Receipt) })
	var errs adapters.Errors
	err := q.store.write(ctx, func(t *tx) error {
		errs = nil
		rows, err := q.lockRows(t, tickets)
		if err != nil {
			return err
		}
		var held, reporting []*row
		for i, k := range tickets {
			r := rows[k.getRowKey()]
			if r == nil || r.token != k.token || r.state != running {
				errs.Set(i, len(leases), adapters.ErrStale)
				continue
			}
			held = append(held, r)
			if status := leases[i].Status; status != nil {
				if r.status == nil {
					reporting = append(reporting, r)
				}
				r.status = status
			}
		}
		if held != nil {
			t.exec("UPDATE {jobs}{by_primary} SET at_us = ? WHERE {in_jobs}", q.named(held, t.now+lease.Microseconds())...)
		}
		q.updateJobs(t, reporting, bytesColumn("status", reporting, func(r *row) []byte { return r.status }))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return errs, nil
}

func (q *queue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	for _, c := range changes {
		if c.Action < adapters.Delete || c.Action > adapters.Dead {
			return nil, fmt.Errorf("job %q: unknown action %d", c.ID, c.Action)
		}
	}
	tickets := collect(changes, func(c adapters.Change) ticket { return q.ticket(c.Receipt) })
	blind := blindDeletes(changes, tickets)
	var errs adapters.Errors
	err := q.store.write(ctx, func(t *tx) error {
		s := settlement{queue: q, tx: t, changes: changes, tickets: tickets, token: newToken()}
		var expected, deleted int64
		for token, rows := range blind {
			expected += int64(len(rows))
			t.execCounting(&deleted, "{delete} FROM {jobs} AS t{by_primary} WHERE token = ? AND {in_jobs}", q.named(rows, token)...)
		}
		for i, c := range changes {
			if blind == nil || !deletesBlindly(c, tickets[i]) {
				s.items = append(s.items, i)
			}
		}
		if err := s.run(); err != nil {
			return err
		}
		if deleted != expected {
			blind = nil
			return errAgain
		}
		if deleted > 0 {
			t.tally(q)[running] -= deleted
		}
		errs = s.errs
		return nil
	})
	if err != nil {
		return nil, err
	}
	return errs, nil
}

func deletesBlindly(c adapters.Change, k ticket) bool { return c.Action == adapters.Delete && k.simple }

// blindDeletes groups by token the jobs that can be deleted without reading them
// first, which is the usual end of a job. If any turns out to be stale, the batch is
// done again the careful way.
func blindDeletes(changes []adapters.Change, tickets []ticket) map[int64][]*row {
	// Each group is a statement, and the careful way takes two.
	const maxGroups = 8
	groups := map[int64][]*row{}
	others := map[int64]bool{}
	for i, k := range tickets {
		switch {
		case !deletesBlindly(changes[i], k):
			others[k.seq] = true
		case others[k.seq]:
			return nil // an earlier change has spent the receipt
		default:
			groups[k.token] = append(groups[k.token], k.row())
		}
	}
	if len(groups) > maxGroups {
		return nil
	}
	return groups
}

// settlement applies changes to rows that it has locked.
type settlement struct {
	queue   *queue
	tx      *tx
	changes []adapters.Change
	tickets []ticket
	// items indexes the changes to apply.
	items []int
	token int64

	// holders follows the keys that revived jobs need, as the changes are applied.
	holders map[string]holder
	errs    adapters.Errors

	deleted, updated, emptied []*row
	freedKeys, takenKeys      []*row
	freedBodies               []*row
}

func (s *settlement) run() error {
	if len(s.items) == 0 {
		return s.tx.flush()
	}
	rows, err := s.queue.lockRows(s.tx, collect(s.items, func(i int) ticket { return s.tickets[i] }))
	if err != nil {
		return err
	}
	var reviving []*row
	for _, i := range s.items {
		if r := rows[s.tickets[i].getRowKey()]; r != nil && needsKey(r, s.changes[i].Action) {
			reviving = append(reviving, r)
		}
	}
	if s.holders, err = s.queue.holders(s.tx, reviving); err != nil {
		return err
	}
	for _, i := range s.items {
		err := adapters.ErrStale
		if r := rows[s.tickets[i].getRowKey()]; r != nil && r.token == s.tickets[i].token {
			err = s.apply(r, s.changes[i])
		}
		s.errs.Set(i, len(s.changes), err)
	}
	s.write()
	return nil
}

func needsKey(r *row, action adapters.Action) bool {
	return r.finished() && len(r.unique) > 0 && (action == adapters.Retry || action == adapters.Release)
}

func (s *settlement) apply(r *row, c adapters.Change) error {
	if needsKey(r, c.Action) {
		if h, taken := s.holders[string(r.unique)]; taken {
			return &adapters.UniqueError{Holder: h.id}
		}
		s.holders[string(r.unique)] = holder{id: string(r.id)}
		s.takenKeys = append(s.takenKeys, r)
	}
	if r.holdsKey() && c.Action != adapters.Retry && c.Action != adapters.Release {
		delete(s.holders, string(r.unique))
		s.freedKeys = append(s.freedKeys, r)
	}
	dropBody := c.Action == adapters.Done && c.DropBody
	if r.large() && (dropBody || c.Action == adapters.Delete) {
		s.freedBodies = append(s.freedBodies, r)
	}
	if dropBody {
		s.emptied = append(s.emptied, r)
	}

	tally, now := s.tx.tally(s.queue), s.tx.now
	tally[r.state]--
	r.token, r.lapses, r.status = s.token, 0, c.Status
	switch c.Action {
	case adapters.Delete:
		s.deleted = append(s.deleted, r)
		return nil
	case adapters.Release:
		r.due = min(r.due, now)
		r.move(ready, r.due)
	case adapters.Retry:
		r.schedule(now+c.Delay.Microseconds(), now)
	case adapters.Done:
		r.move(done, now+c.Delay.Microseconds())
	case adapters.Dead:
		r.move(dead, now)
	}
	tally.enter(r.state)
	s.updated = append(s.updated, r)
	return nil
}

func (s *settlement) write() {
	t, q := s.tx, s.queue
	if s.deleted != nil {
		t.exec("{delete} FROM {jobs} AS t{by_primary} WHERE token > 0 AND {in_jobs}", q.named(s.deleted)...)
	}
	if s.emptied != nil {
		t.exec("UPDATE {jobs}{by_primary} SET body = NULL, size = 0 WHERE {in_jobs}", q.named(s.emptied)...)
	}
	q.updateJobs(t, s.updated, changingColumns(s.updated)...)
	if s.freedBodies != nil {
		t.exec("{delete} FROM {bodies} AS t{by_primary} WHERE queue = ? AND id {in_bytes} AND size > 0", q.key, collect(s.freedBodies, rowID))
	}
	if s.freedKeys != nil {
		t.exec("{delete} FROM {keys} AS t{by_primary} WHERE queue = ? AND name {in_bytes} AND token > 0", q.key, collect(s.freedKeys, rowUnique))
	}
	t.insert("{keys}", q.keyColumns(s.takenKeys)...)
}
