package sqlstore

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func (q *queue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	w, err := q.walkFor(query)
	if err != nil {
		return adapters.Page{}, err
	}
	if query.State == job.Ready && query.ID == "" && query.Cursor == "" {
		if err := q.promoteAll(ctx); err != nil {
			return adapters.Page{}, err
		}
	}
	var now int64
	err = q.store.read(ctx, func(t *tx) error {
		if err := t.readTime(); err != nil {
			return err
		}
		if now = t.now; w.state == delayed {
			w.from = now + 1
		}
		var err error
		if query.ID == "" {
			err = w.run(t)
		} else {
			err = w.find(t, query.ID, now)
		}
		if err != nil || query.Bare {
			return err
		}
		return q.loadBodies(t, w.rows)
	})
	if err != nil {
		return adapters.Page{}, err
	}
	page := adapters.Page{Now: timeOf(now)}
	for _, r := range w.rows {
		page.Records = append(page.Records, adapters.Record{
			Receipt: q.receipt(r), Body: r.body, Status: r.status, State: states[r.state], At: timeOf(r.at),
		})
	}
	if w.full() && query.ID == "" {
		last := w.rows[len(w.rows)-1]
		if page.Cursor = last.cursor(); w.ordersByID() {
			page.Cursor += cursorIDSeparator + base64.RawURLEncoding.EncodeToString(last.id)
		}
	}
	return page, nil
}

func (q *queue) walkFor(query adapters.Query) (*walk, error) {
	w := &walk{
		queue: q, state: int64(slices.Index(states[:], query.State)), tiersDown: query.Reverse, timeDown: query.Reverse,
		from: math.MinInt64, to: math.MaxInt64,
		bare: query.Bare, limit: min(max(query.Limit, 1), adapters.MaxBatch), maxBytes: adapters.MaxBatchBytes,
	}
	if w.state < 0 && (query.State != "" || query.ID == "") {
		return nil, fmt.Errorf("cannot list jobs in state %q", query.State)
	}
	// Callers see whole milliseconds, and so the bounds are those.
	if w.state < 0 || w.state >= done {
		if !query.After.IsZero() {
			w.from = (query.After.UnixMilli() + 1) * 1000
		}
		if !query.Before.IsZero() {
			w.to = query.Before.UnixMilli()*1000 + 999
		}
	}
	if query.Cursor != "" {
		var p position
		var tier int16
		positionText, encodedID, hasID := strings.Cut(query.Cursor, cursorIDSeparator)
		id, idErr := base64.RawURLEncoding.DecodeString(encodedID)
		if hasID {
			w.afterID = id
		}
		_, err := fmt.Sscanf(positionText, cursorFormat, &tier, &p.at, &p.seq)
		if p.tier = int64(tier); err != nil || idErr != nil || p.cursor() != positionText {
			return nil, fmt.Errorf("cursor %q is malformed", query.Cursor)
		}
		w.after = &p
	}
	return w, nil
}

const (
	cursorFormat      = "%d.%d.%d"
	cursorIDSeparator = "_"
)

func (p position) cursor() string { return fmt.Sprintf(cursorFormat, p.tier, p.at, p.seq) }

// find reads the job with the given id, if it is in the walk's state and bounds. A
// negative state stands for any.
func (w *walk) find(t *tx, id string, now int64) error {
	columns := allColumns
	if w.bare {
		columns = bareColumns
	}
	t.query(w.add, "SELECT "+columns+" FROM {jobs}{by_id} WHERE queue = ? AND id = ?", w.queue.key, []byte(id))
	if err := t.flush(); err != nil || len(w.rows) == 0 {
		return err
	}
	r := w.rows[0]
	if r.state == delayed && r.at <= now {
		r.state = ready
	}
	if w.state >= 0 && w.state != r.state || r.finished() && (r.at < w.from || r.at > w.to) {
		w.rows = nil
	}
	return nil
}

// promoteAll gives their places to the jobs that have fallen due since the last
// claim, so that a listing has them in order. It spends no receipts.
func (q *queue) promoteAll(ctx context.Context) error {
	h, now, err := q.readHeads(ctx)
	for more := h[delayed] <= now; more && err == nil; {
		err = q.store.write(ctx, func(t *tx) (err error) {
			more, err = q.promote(t, delayed)
			return err
		})
	}
	return err
}
