package sqlstore

import (
	"context"
	"fmt"

	"github.com/hostler-dev/hostler/adapters"
)

// Transaction is an [adapters.Transaction].
type Transaction struct {
	// Product names the kind of database in errors.
	Product string
	Dialect *Dialect
	// Runner runs statements inside the caller's transaction.
	Runner Runner
	// Prepare, if set, is called first with the queue's database and the quoted name
	// of a table that every store has.
	Prepare func(ctx context.Context, db Database, table string) error
}

// Push implements [adapters.Transaction]. Watchers learn of the commit by polling.
func (c Transaction) Push(ctx context.Context, target adapters.Queue, jobs []adapters.Push) (adapters.Errors, error) {
	q, ok := target.(*queue)
	if !ok || q.store.dialect != c.Dialect {
		return nil, fmt.Errorf("a %s transaction cannot push to a queue of another kind of backend", c.Product)
	}
	s := q.store
	if c.Prepare != nil {
		if err := c.Prepare(ctx, s.db, s.renderSQL("{format}")); err != nil {
			return nil, err
		}
	}
	t := &tx{ctx: ctx, store: s, runner: c.Runner, borrowed: true}
	if err := t.checkBorrowedFormat(); err != nil {
		return nil, err
	}
	errs, err := q.push(t, jobs)
	if err != nil {
		return nil, err
	}
	t.writeTallies(t.tallies)
	return errs, t.flush()
}

// checkBorrowedFormat is [Store.open] and [tx.recheckFormat] for the caller's transaction.
func (t *tx) checkBorrowedFormat() error {
	s := t.store
	switch {
	case !s.dialect.SingleWriter && s.isFormatCheckDue(readFormatCheckInterval):
		// The caller's snapshot may be older than a migration, so another connection checks.
		return s.read(t.ctx, func(*tx) error { return nil })
	case !s.dialect.SingleWriter:
		return s.open(t.ctx)
	case s.usable.Load():
		t.recheckFormat(writeFormatCheckInterval)
		return nil
	}
	// Another connection would wait for the caller's lock. A migration here may yet be
	// rolled back, so it does not make the store usable.
	format, err := t.readFormat(!s.manual)
	for err == nil && format < len(s.migrations) {
		format, err = t.applyNextMigration()
	}
	return err
}
