package sqlstore

import (
	"context"
	"fmt"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func (q *queue) Push(ctx context.Context, jobs []adapters.Push) (errs adapters.Errors, err error) {
	err = q.store.write(ctx, func(t *tx) (err error) {
		errs, err = q.push(t, jobs)
		return err
	})
	if err != nil {
		return nil, err
	}
	return errs, nil
}

// ValidatePush implements [adapters.PushValidator]. Only the first use of a store, or the
// first after a failure, reaches the server.
func (q *queue) ValidatePush(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	if _, ok := q.store.db.(Limiter); ok {
		if err := q.store.open(ctx); err != nil {
			return nil, err
		}
	}
	var errs adapters.Errors
	for i := range jobs {
		errs.Set(i, len(jobs), q.checkPush(&jobs[i]))
	}
	return errs, nil
}

// push never makes a statement fail for an item's sake, since the transaction may
// be the caller's.
func (q *queue) push(t *tx, jobs []adapters.Push) (adapters.Errors, error) {
	if err := t.readTime(); err != nil {
		return nil, err
	}
	var errs adapters.Errors
	for next := 0; next < len(jobs); {
		// Whether a repeated id is a duplicate can depend on whether the first job
		// gets its key. Such a repeat waits for the next round.
		round := pushRound{queue: q, tx: t, refused: map[*row]error{}}
		items := make(map[string]int, len(jobs)-next)
		token := newToken()
		for ; next < len(jobs); next++ {
			p := &jobs[next]
			first, repeated := items[p.ID]
			if repeated && jobs[first].Unique != "" {
				break
			}
			if repeated {
				errs.Set(next, len(jobs), adapters.ErrDuplicate)
			} else if err := q.checkPush(p); err != nil {
				errs.Set(next, len(jobs), err)
			} else {
				items[p.ID] = next
				round.rows = append(round.rows, newRow(p, token, t.now))
			}
		}
		if err := round.store(token); err != nil {
			return nil, err
		}
		for r, err := range round.refused {
			errs.Set(items[string(r.id)], len(jobs), err)
		}
	}
	return errs, nil
}

// maxName is the width of a {name} column, which MySQL would cut longer values to.
const maxName = adapters.MaxKey

func tooLong(field string) error {
	return &job.FieldError{Field: field, Problem: fmt.Sprintf("is longer than %d bytes", maxName)}
}

func (q *queue) checkPush(p *adapters.Push) error {
	switch {
	case len(p.ID) > maxName:
		return tooLong("id")
	case len(p.Unique) > maxName:
		return tooLong("unique")
	}
	if limiter, ok := q.store.db.(Limiter); ok {
		return limiter.CheckBody(len(p.Body))
	}
	return nil
}

func newRow(p *adapters.Push, token, now int64) *row {
	r := &row{id: []byte(p.ID), body: p.Body, status: p.Status, size: int64(len(p.Body)), priority: int64(p.Priority), token: token, due: now}
	if p.Unique != "" {
		r.unique = []byte(p.Unique)
	}
	later := now + p.Delay.Microseconds()
	switch {
	case p.State == job.Dead:
		r.move(dead, now)
	case p.State == job.Done:
		r.move(done, later)
	case !p.At.IsZero() && p.At.UnixMicro() > now:
		r.schedule(p.At.UnixMicro(), now)
	default:
		r.schedule(later, now)
	}
	return r
}

// pushRound stores rows that have distinct ids and share a new token, by which it
// tells what it has inserted from what was there.
type pushRound struct {
	queue   *queue
	tx      *tx
	rows    []*row
	refused map[*row]error
}

func (p *pushRound) store(token int64) error {
	if err := p.insertJobs(token); err != nil {
		return err
	}
	if err := p.takeKeys(token); err != nil {
		return err
	}
	large := filter(p.rows, (*row).large)
	p.tx.insert("{bodies}", bytesColumn("id", large, rowID), p.queue.nameColumn(large), intColumn("size", large, rowSize), bytesColumn("body", large, rowBody))
	for _, r := range p.rows {
		p.tx.tally(p.queue).enter(r.state)
	}
	return nil
}

func (p *pushRound) dropRefused() {
	p.rows = filter(p.rows, func(r *row) bool { return p.refused[r] == nil })
}

// numberInBands gives each row the next seq in the band of its priority. The highest
// priority has the lowest band.
func (p *pushRound) numberInBands() error {
	const band = 1 << 40
	last := map[int64]*int64{}
	for _, r := range p.rows {
		if start := -r.priority * band; last[r.priority] == nil {
			last[r.priority] = new(int64)
			p.tx.query(Into(last[r.priority]), "SELECT COALESCE(MAX(seq), ?) FROM {jobs} WHERE seq > ? AND seq < ?", start, start, start+band)
		}
	}
	err := p.tx.flush()
	for _, r := range p.rows {
		*last[r.priority]++
		r.seq = *last[r.priority]
	}
	return err
}

func (p *pushRound) insertJobs(token int64) error {
	columns := changingColumns(p.rows)
	if p.tx.store.dialect.BandsSeq {
		if err := p.numberInBands(); err != nil {
			return err
		}
		columns = append(columns, intColumn("seq", p.rows, rowSeq))
	}
	all, err := p.tx.insertNew("{jobs}", append(columns,
		p.queue.nameColumn(p.rows),
		bytesColumn("id", p.rows, rowID),
		bytesColumn("unique_key", p.rows, rowUnique),
		intColumn("priority", p.rows, func(r *row) int64 { return r.priority }),
		intColumn("size", p.rows, rowSize),
		bytesColumn("body", p.rows, func(r *row) []byte {
			if r.large() {
				return nil
			}
			return r.body
		}))...)
	if all || err != nil {
		return err
	}
	inserted := map[string]bool{}
	p.tx.query(func(from Row) error {
		var id []byte
		err := from.Scan(&id)
		inserted[string(id)] = true
		return err
	}, "SELECT id FROM {jobs}{by_id} WHERE queue = ? AND id {in_bytes} AND token = ?", p.queue.key, collect(p.rows, rowID), token)
	err = p.tx.flush()
	for _, r := range p.rows {
		if !inserted[string(r.id)] {
			p.refused[r] = adapters.ErrDuplicate
		}
	}
	p.dropRefused()
	return err
}
