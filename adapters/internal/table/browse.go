package table

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func (t *Table) count() adapters.Counts {
	counts := adapters.Counts{
		Ready: int64(t.ready.Len()), Delayed: int64(t.delayed.Len()), Running: int64(t.running.Len()),
		Done: int64(t.done.Len()), Dead: int64(t.dead.Len()), Watchers: adapters.Unknown,
	}
	// The oldest job is the first of some priority.
	for r, _ := t.ready.Min(); r != nil; {
		counts.OldestWait = max(counts.OldestWait, t.now.Sub(time.UnixMilli(r.Due)))
		end := &Row{Priority: r.Priority, Due: math.MaxInt64}
		r = nil
		t.ready.AscendGreaterOrEqual(end, func(first *Row) bool {
			r = first
			return false
		})
	}
	return counts
}

func (t *Table) list(q adapters.Query) (adapters.Page, error) {
	page := adapters.Page{Now: t.now}
	rows, more, err := t.find(q)
	if err != nil {
		return page, err
	}
	for _, r := range rows {
		record := t.describe(r)
		if !q.Bare {
			if record.Body, record.Status, err = t.content(r); err != nil {
				return page, err
			}
		}
		page.Records = append(page.Records, record)
	}
	if more {
		last := rows[len(rows)-1]
		page.Cursor = fmt.Sprintf(cursorFormat, last.Priority, last.Due, last.Until, last.Place)
	}
	return page, nil
}

// A cursor holds every field that an index sorts by.
const cursorFormat = "%d:%d:%d:%d"

func (t *Table) find(q adapters.Query) (rows []*Row, more bool, err error) {
	if q.ID != "" {
		if r := t.rows[q.ID]; r != nil && (q.State == "" || q.State == t.describe(r).State) && inWindow(r, q) {
			rows = append(rows, r)
		}
		return rows, false, nil
	}
	tree := map[job.State]*index{
		job.Ready: t.ready, job.Delayed: t.delayed, job.Running: t.running, job.Done: t.done, job.Dead: t.dead,
	}[q.State]
	if tree == nil {
		return nil, false, fmt.Errorf("cannot list jobs in state %q", q.State)
	}
	from, err := start(q)
	if err != nil {
		return nil, false, err
	}
	size := 0
	visit := func(r *Row) bool {
		if from != nil && r.Place == from.Place && r.Due == from.Due && r.Until == from.Until {
			return true
		}
		if !inWindow(r, q) {
			return false
		}
		if more = len(rows) >= max(q.Limit, 1) || size > adapters.MaxBatchBytes; more {
			return false
		}
		rows = append(rows, r)
		if !q.Bare {
			size += r.Body.Size + r.Status.Size
		}
		return true
	}
	switch {
	case from == nil && q.Reverse:
		tree.Descend(visit)
	case from == nil:
		tree.Ascend(visit)
	case q.Reverse:
		tree.DescendLessOrEqual(from, visit)
	default:
		tree.AscendGreaterOrEqual(from, visit)
	}
	return rows, more, nil
}

// start returns the position just past which a page begins, or nil for the very start.
func start(q adapters.Query) (*Row, error) {
	if q.Cursor != "" {
		var r Row
		_, err := fmt.Sscanf(q.Cursor+"\n", cursorFormat+"\n", &r.Priority, &r.Due, &r.Until, &r.Place)
		if err != nil {
			return nil, errors.New("the cursor is malformed")
		}
		return &r, nil
	}
	edge := q.After
	if q.Reverse {
		edge = q.Before
	}
	if edge.IsZero() || !q.State.Final() {
		return nil, nil
	}
	return &Row{Until: edge.UnixMilli(), Place: math.MaxUint64}, nil
}

func inWindow(r *Row, q adapters.Query) bool {
	return r.unfinished() ||
		(q.After.IsZero() || r.Until > q.After.UnixMilli()) && (q.Before.IsZero() || r.Until <= q.Before.UnixMilli())
}

func (t *Table) describe(r *Row) adapters.Record {
	state, at := [...]job.State{Waiting: job.Ready, Running: job.Running, Done: job.Done, Dead: job.Dead}[r.Phase], r.Until
	if r.Phase == Waiting {
		at = r.Due
		if t.delayed.Has(r) {
			state = job.Delayed
		}
	}
	return adapters.Record{Receipt: r.receipt(), State: state, At: time.UnixMilli(at)}
}
