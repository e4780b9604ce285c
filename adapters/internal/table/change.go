package table

import (
	"fmt"
	"strconv"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// Push adds one job, or returns the error of that item.
func (t *Table) Push(p adapters.Push) error {
	if t.rows[p.ID] != nil {
		return adapters.ErrDuplicate
	}
	n := t.next()
	r := Row{ID: p.ID, Unique: p.Unique, Priority: p.Priority, Place: n, Version: n}
	switch p.State {
	case "":
		if err := t.checkKey(&r); err != nil {
			return err
		}
		if p.At.After(t.now) {
			p.Delay = p.At.Sub(t.now)
		}
		r.Phase, r.Due = Waiting, t.after(p.Delay)
		t.changes.Wake = true
	case job.Done:
		r.Phase, r.Until = Done, t.after(p.Delay)
	case job.Dead:
		r.Phase, r.Until = Dead, t.millis()
	default:
		return &job.FieldError{Field: "state", Problem: fmt.Sprintf("%q cannot be pushed", p.State)}
	}
	r.Body, r.Status = newBlob(p.Body), newBlob(p.Status)
	t.write(r)
	return nil
}

func (t *Table) checkKey(r *Row) error {
	if holder, held := t.holders[r.Unique]; held && holder != r.ID {
		return &adapters.UniqueError{Holder: holder}
	}
	return nil
}

func (r *Row) token() string { return strconv.FormatUint(r.Version, 36) }

func (r *Row) receipt() adapters.Receipt { return adapters.Receipt{ID: r.ID, Token: r.token()} }

// held returns a copy of the row for which the receipt holds.
func (t *Table) held(receipt adapters.Receipt) (Row, bool) {
	r := t.rows[receipt.ID]
	if r == nil || r.token() != receipt.Token {
		return Row{}, false
	}
	return *r, true
}

func (t *Table) extend(e adapters.Extension, lease time.Duration) error {
	r, ok := t.held(e.Receipt)
	if !ok || r.Phase != Running {
		return adapters.ErrStale
	}
	r.Until = t.after(lease)
	if e.Status != nil {
		r.Status = newBlob(e.Status)
	}
	t.write(r)
	return nil
}

func (t *Table) settle(c adapters.Change) error {
	r, ok := t.held(c.Receipt)
	if !ok {
		return adapters.ErrStale
	}
	r.Version, r.Lapses, r.Status = t.next(), 0, newBlob(c.Status)
	switch c.Action {
	case adapters.Delete:
		t.remove(r.ID)
		return nil
	case adapters.Release, adapters.Retry:
		if err := t.checkKey(&r); err != nil {
			return err
		}
		switch {
		case c.Action == adapters.Retry:
			r.Due, r.Place = t.after(c.Delay), r.Version
		case !r.unfinished() || r.Due > t.millis():
			r.Due, r.Place = t.millis(), r.Version
		}
		r.Phase, r.Until = Waiting, 0
		t.changes.Wake = true
	case adapters.Done:
		r.Phase, r.Until, r.Place = Done, t.after(c.Delay), r.Version
		if c.DropBody {
			r.Body = Blob{}
		}
	case adapters.Dead:
		r.Phase, r.Until, r.Place = Dead, t.millis(), r.Version
	default:
		return fmt.Errorf("unknown action %d", c.Action)
	}
	t.write(r)
	return nil
}
