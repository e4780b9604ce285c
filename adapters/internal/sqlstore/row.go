package sqlstore

import (
	"github.com/hostler-dev/hostler/job"
)

// The values of the state column, which statements spell as numbers.
const (
	delayed int64 = iota
	ready
	running
	done
	dead
)

var states = [...]job.State{delayed: job.Delayed, ready: job.Ready, running: job.Running, done: job.Done, dead: job.Dead}

// maxInline is the largest body that is kept in its job's row. A full batch of
// them stays within adapters.MaxBatchBytes.
const maxInline = 8 << 10

// row is a row of {jobs}.
type row struct {
	position
	state, due, token, lapses, size, priority int64
	id, unique, body, status                  []byte
}

// position orders the rows of one queue and state.
type position struct{ tier, at, seq int64 }

const (
	bareColumns = "seq, tier, at_us, state, due_us, token, lapses, size, priority, id, unique_key"
	allColumns  = bareColumns + ", body, status"
)

// scan reads bareColumns, or allColumns.
func (r *row) scan(from Row, bare bool) error {
	into := []any{&r.seq, &r.tier, &r.at, &r.state, &r.due, &r.token, &r.lapses, &r.size, &r.priority, &r.id, &r.unique, &r.body, &r.status}
	if bare {
		into = into[:len(into)-2]
	}
	return from.Scan(into...)
}

func (r *row) finished() bool { return r.state >= done }
func (r *row) large() bool    { return r.size > maxInline }
func (r *row) holdsKey() bool { return len(r.unique) > 0 && !r.finished() }

// move puts the job in another state, with its Record.At.
func (r *row) move(state, at int64) {
	r.state, r.at, r.tier = state, at, 0
	if state == ready {
		r.tier = -r.priority
	}
}

// schedule makes the job due at the given time, or now if that is later.
func (r *row) schedule(due, now int64) {
	if r.due = max(due, now); due > now {
		r.move(delayed, due)
	} else {
		r.move(ready, now)
	}
}

func rowSeq(r *row) int64     { return r.seq }
func rowSize(r *row) int64    { return r.size }
func rowID(r *row) []byte     { return r.id }
func rowUnique(r *row) []byte { return r.unique }
func rowBody(r *row) []byte   { return r.body }

// changingColumns are those that both a push and a settlement write.
func changingColumns(rows []*row) []Column {
	return []Column{
		intColumn("state", rows, func(r *row) int64 { return r.state }),
		intColumn("tier", rows, func(r *row) int64 { return r.tier }),
		intColumn("at_us", rows, func(r *row) int64 { return r.at }),
		intColumn("due_us", rows, func(r *row) int64 { return r.due }),
		intColumn("token", rows, func(r *row) int64 { return r.token }),
		intColumn("lapses", rows, func(r *row) int64 { return r.lapses }),
		bytesColumn("status", rows, func(r *row) []byte { return r.status }),
	}
}

func (q *queue) nameColumn(rows []*row) Column {
	return bytesColumn("queue", rows, func(*row) []byte { return q.key })
}

func filter(rows []*row, keep func(*row) bool) []*row {
	var kept []*row
	for _, r := range rows {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

// loadBodies fills in the bodies that are stored apart.
func (q *queue) loadBodies(t *tx, rows []*row) error {
	large := map[string]*row{}
	var ids [][]byte
	for _, r := range filter(rows, (*row).large) {
		large[string(r.id)], ids = r, append(ids, r.id)
	}
	if len(ids) == 0 {
		return nil
	}
	t.query(func(from Row) error {
		var id, body []byte
		if err := from.Scan(&id, &body); err != nil {
			return err
		}
		large[string(id)].body = body
		return nil
	}, "SELECT id, body FROM {bodies}{by_primary} WHERE queue = ? AND id {in_bytes}", q.key, ids)
	return t.flush()
}

// named returns the arguments of a statement that ends with {in_jobs}: first, and
// then what finds the rows.
func (q *queue) named(rows []*row, first ...any) []any {
	if q.store.dialect.ByID != "" {
		return append(first, collect(rows, rowID), q.key)
	}
	return append(first, collect(rows, rowSeq))
}

// updateJobs writes the given columns of the rows.
func (q *queue) updateJobs(t *tx, rows []*row, columns ...Column) {
	key := []Column{intColumn("seq", rows, rowSeq)}
	if t.store.dialect.ByID != "" {
		key = []Column{bytesColumn("id", rows, rowID), q.nameColumn(rows)}
	}
	t.update("{jobs}", append(key, columns...)...)
}
