package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hostler-dev/hostler/internal/clock"
)

// errAgain asks for the transaction to be rolled back and run again.
var errAgain = errors.New("the transaction must be repeated")

// tx gathers statements until an answer is needed. A function that is given one
// may be run several times, and must start afresh each time.
type tx struct {
	ctx    context.Context
	store  *Store
	runner Runner
	// autocommit is set if each flush is a transaction of its own.
	autocommit bool
	// borrowed is set if the transaction is the application's, at an isolation of its choice.
	borrowed bool

	pending []Statement
	// now is the store's time in Unix microseconds, once askTime has been flushed.
	now     int64
	tallies map[string]*tally
}

func (t *tx) exec(template string, args ...any) { t.query(nil, template, args...) }

func (t *tx) query(row func(Row) error, template string, args ...any) {
	t.pending = append(t.pending, Statement{SQL: t.store.renderSQL(template), Args: args, Row: row})
}

// execCounting adds the number of rows written to affected.
func (t *tx) execCounting(affected *int64, template string, args ...any) {
	t.pending = append(t.pending, Statement{SQL: t.store.renderSQL(template), Args: args, Affected: affected})
}

// insert fails on a row that is taken, in a way that repeats the transaction.
func (t *tx) insert(table string, columns ...Column) {
	if columns[0].Len() > 0 {
		t.pending = append(t.pending, t.store.dialect.Insert(t.store.renderSQL(table), columns, false)...)
	}
}

// insertNew skips rows that are taken, and reports whether there were none.
func (t *tx) insertNew(table string, columns ...Column) (all bool, err error) {
	if columns[0].Len() == 0 {
		return true, nil
	}
	var inserted int64
	for _, statement := range t.store.dialect.Insert(t.store.renderSQL(table), columns, true) {
		statement.Affected = &inserted
		t.pending = append(t.pending, statement)
	}
	err = t.flush()
	return inserted == int64(columns[0].Len()), err
}

func (t *tx) update(table string, columns ...Column) {
	if columns[0].Len() > 0 {
		t.pending = append(t.pending, t.store.dialect.Update(t.store.renderSQL(table), columns)...)
	}
}

func (t *tx) askTime() {
	if clock := t.store.dialect.Clock; clock != "" {
		t.query(Into(&t.now), clock)
	} else {
		t.now = time.Now().UnixMicro()
	}
}

// readTime sets t.now, sending what is pending with the question.
func (t *tx) readTime() error {
	t.askTime()
	return t.flush()
}

func (t *tx) flush() error {
	statements := t.pending
	if t.pending = nil; len(statements) == 0 {
		return nil
	}
	if tune := t.store.dialect.Tune; t.autocommit && tune != "" {
		statements = append([]Statement{{SQL: tune, Row: IgnoreRow}}, statements...)
	}
	return t.runner.Run(t.ctx, statements)
}

// read runs f outside any transaction.
func (s *Store) read(ctx context.Context, f func(*tx) error) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	return s.outcome(ctx, s.attempt(ctx, false, func(t *tx) error {
		t.recheckFormat(readFormatCheckInterval)
		return f(t)
	}))
}

// write runs f in a transaction.
func (s *Store) write(ctx context.Context, f func(*tx) error) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	return s.outcome(ctx, s.commit(ctx, func(t *tx) error {
		t.recheckFormat(writeFormatCheckInterval)
		return f(t)
	}))
}

func (s *Store) outcome(ctx context.Context, err error) error {
	switch {
	case err == nil:
	case ctx.Err() == nil:
		// What comes back after an outage may be another store.
		s.usable.Store(false)
	case !errors.Is(err, ctx.Err()):
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}

// commit repeats f for as long as it loses races.
func (s *Store) commit(ctx context.Context, f func(*tx) error) error {
	for conflicts := 1; ; {
		started := time.Now()
		var err error
		if s.writer != nil {
			err = s.writer.do(ctx, f)
		} else {
			err = s.attempt(ctx, true, f)
		}
		if err == nil || conflicts == maxConflicts || !errors.Is(err, errAgain) && !s.dialect.Retryable(err) {
			return err
		}
		delay := conflictBackoff.Delay(conflicts)
		// Only ctx bounds the wait for a lock, which an application's transaction may hold.
		if errors.Is(err, errAgain) || time.Since(started) < LockTimeout {
			conflicts++
		}
		if !clock.Sleep(ctx, delay) {
			return ctx.Err()
		}
	}
}

func (s *Store) attempt(ctx context.Context, write bool, f func(*tx) error) error {
	session, err := s.db.Session(ctx, write)
	if err != nil {
		return err
	}
	t := &tx{ctx: ctx, store: s, runner: session, autocommit: !write}
	if write {
		t.pending = append(t.pending, s.transactionStart.Load().statements...)
	}
	if err = f(t); err == nil && write {
		err = t.finish()
	}
	if err == nil {
		err = t.flush()
	}
	reusable := err == nil
	if !reusable && write && ctx.Err() == nil {
		// A writer that did not get the lock has nothing to roll back.
		reusable = session.Run(ctx, s.dialect.appendEnd(nil, "ROLLBACK")) == nil || s.dialect.SingleWriter && s.dialect.Retryable(err)
	}
	session.Release(reusable)
	if err == nil {
		s.announce(t.tallies)
	}
	return err
}

// finish queues what ends a transaction of the store's own.
func (t *tx) finish() error {
	if len(t.tallies) > 0 && rand.N(foldEvery) == 0 {
		if err := t.fold(); err != nil {
			return err
		}
	}
	t.writeTallies(t.tallies)
	t.pending = t.store.dialect.appendEnd(t.pending, "COMMIT")
	return nil
}

// newToken returns a positive number that will not come up again.
func newToken() int64 { return rand.Int64() | 1<<62 }

func timeOf(micros int64) time.Time { return time.UnixMilli(micros / 1000) }
