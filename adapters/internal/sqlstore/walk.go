package sqlstore

import (
	"math"
	"strings"
)

// walk reads the rows of one queue and state along the place index. Each of its
// statements is a single seek, whatever the planner knows.
type walk struct {
	queue *queue
	state int64
	// tiersDown and timeDown reverse the order of tiers, and that within a tier.
	tiersDown, timeDown bool
	// after, if set, is the position to go on from.
	after *position
	// afterID, if set, is the id of the row at after. See [walk.ordersByID].
	afterID []byte
	// from and to bound at_us, inclusively, for the states that have only tier 0.
	from, to int64

	bare, lock      bool
	limit, maxBytes int

	rows  []*row
	bytes int
}

func (w *walk) full() bool { return len(w.rows) >= w.limit || w.bytes > w.maxBytes }

// ordersByID is true for a listing where seq may repeat, so that a page does not end
// between two rows of one position. A claim finds such a row at its next call.
func (w *walk) ordersByID() bool { return w.queue.store.dialect.ByID != "" && !w.lock }

func (w *walk) run(t *tx) error {
	if w.state != ready {
		return w.readTier(t, 0, w.after)
	}
	w.from, w.to = math.MinInt64, math.MaxInt64
	tier := int64(math.MinInt16)
	if w.tiersDown {
		tier = math.MaxInt16
	}
	if w.after != nil {
		tier = w.after.tier
		if err := w.readTier(t, tier, w.after); err != nil {
			return err
		}
	}
	if w.tiersDown == w.timeDown {
		return w.read(t, "tier "+beyond(w.tiersDown)+" ?", tier)
	}
	// The index cannot give tiers one way and time the other, so take a tier at a time.
	const maxTiers = 16
	for n := 0; !w.full() && (n < maxTiers || len(w.rows) == 0); n++ {
		previous := tier
		t.query(Into(&tier), "SELECT tier FROM {jobs}{by_place} WHERE state = 1 AND queue = ? AND tier > ? ORDER BY tier LIMIT 1", w.queue.key, tier)
		if err := t.flush(); err != nil || tier == previous {
			return err
		}
		if err := w.readTier(t, tier, nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) readTier(t *tx, tier int64, after *position) error {
	const between = "tier = ? AND at_us >= ? AND at_us <= ?"
	if after == nil || after.at < w.from && !w.timeDown || after.at > w.to && w.timeDown {
		return w.read(t, between, tier, w.from, w.to)
	}
	end, within := w.to, "at_us <= ?"
	from, to := after.at+1, w.to
	if w.timeDown {
		end, within = w.from, "at_us >= ?"
		from, to = w.from, after.at-1
	}
	if w.ordersByID() && w.afterID != nil {
		return w.read(t, "tier = ? AND (at_us, seq, id) "+beyond(w.timeDown)+" (?, ?, ?) AND "+within, tier, after.at, after.seq, w.afterID, end)
	}
	if t.store.dialect.RowValues {
		return w.read(t, "tier = ? AND (at_us, seq) "+beyond(w.timeDown)+" (?, ?) AND "+within, tier, after.at, after.seq, end)
	}
	if after.at >= w.from && after.at <= w.to {
		if err := w.read(t, "tier = ? AND at_us = ? AND seq "+beyond(w.timeDown)+" ?", tier, after.at, after.seq); err != nil {
			return err
		}
	}
	return w.read(t, between, tier, from, to)
}

func beyond(down bool) string {
	if down {
		return "<"
	}
	return ">"
}

// read adds the first rows that meet the condition.
func (w *walk) read(t *tx, condition string, args ...any) error {
	if w.full() {
		return nil
	}
	columns, order, lock := allColumns, "tier, at_us, seq", ""
	if w.bare {
		columns = bareColumns
	}
	if w.ordersByID() {
		order += ", id"
	}
	if w.timeDown {
		order = strings.ReplaceAll(order, ",", " DESC,") + " DESC"
	}
	if w.lock {
		lock = "{skip_locked}"
	}
	args = append(append([]any{w.state, w.queue.key}, args...), int64(w.limit-len(w.rows)))
	t.query(w.add, "SELECT "+columns+" FROM {jobs}{by_place} WHERE state = ? AND queue = ? AND "+condition+
		" ORDER BY "+order+" LIMIT ?"+lock, args...)
	return t.flush()
}

func (w *walk) add(from Row) error {
	if w.full() {
		return nil
	}
	r := new(row)
	if err := r.scan(from, w.bare); err != nil {
		return err
	}
	w.rows = append(w.rows, r)
	if !w.bare {
		w.bytes += int(r.size)
	}
	// A claim is measured by its bodies, and a page by all that it holds.
	if !w.lock {
		w.bytes += len(r.status)
	}
	return nil
}
