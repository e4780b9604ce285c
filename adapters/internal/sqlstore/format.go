package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const selectFormat = "SELECT COALESCE(MAX(version), 0) FROM {format}"

// A running process detects another's migration by reading the format again, in the first
// round trip of a call, if the last check is older than these. The cost is therefore
// bounded per second and does not grow with the number of jobs.
const (
	writeFormatCheckInterval = 10 * time.Millisecond
	readFormatCheckInterval  = time.Second
)

// Migrate implements [adapters.Backend].
func (s *Store) Migrate(ctx context.Context) error {
	s.usable.Store(false)
	return s.ensureFormat(ctx, true)
}

// open checks the format on first use, and again after a failure.
func (s *Store) open(ctx context.Context) error { return s.ensureFormat(ctx, !s.manual) }

// ensureFormat only reads from a store whose format is current or newer. A migration
// outlives ctx, until Close: calls with short timeouts would otherwise restart it forever.
func (s *Store) ensureFormat(ctx context.Context, mayMigrate bool) error {
	if s.life.Err() != nil {
		return errClosed
	}
	if s.usable.Load() {
		return ctx.Err()
	}
	if err := s.formatLock.Acquire(ctx, 1); err != nil {
		return err
	}
	format, err := s.checkFormat(ctx, mayMigrate)
	if err != nil || format == len(s.migrations) {
		s.formatLock.Release(1)
		return err
	}
	result := make(chan error, 1)
	go func() {
		defer s.formatLock.Release(1)
		err := s.applyMigrations(s.life, format)
		s.usable.Store(err == nil)
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	if format == 0 {
		return ctx.Err()
	}
	// ctx.Err is not wrapped, because callers take a timeout for an unreachable server.
	return fmt.Errorf(`the migration from format %d to %d is still running; "hostler migrate" waits for it`, format, len(s.migrations))
}

// checkFormat returns the stored format. The caller holds formatLock.
func (s *Store) checkFormat(ctx context.Context, mayMigrate bool) (format int, err error) {
	if s.usable.Load() {
		return len(s.migrations), nil
	}
	started := time.Since(s.created)
	err = s.attempt(ctx, false, func(t *tx) (err error) {
		if err = t.resolveSchema(); err == nil {
			format, err = t.readFormat(mayMigrate)
		}
		return err
	})
	if err == nil && format == len(s.migrations) {
		s.formatCheckedAt.Store(int64(started))
		s.usable.Store(true)
	}
	return format, err
}

// readFormat returns 0 for an empty store. It fails with [adapters.ErrFormat] if the
// format is newer than the last migration, or older and mayMigrate is false.
func (t *tx) readFormat(mayMigrate bool) (format int, err error) {
	const remedy = `run "hostler migrate", or apply what "hostler migrate --print" prints`
	s := t.store
	var tableCount int64
	t.query(Into(&tableCount), s.dialect.TableExists, []byte(s.renderSQL("{format}")))
	if err = t.flush(); err == nil && tableCount > 0 {
		t.query(Into(&format), selectFormat)
		err = t.flush()
	}
	switch {
	case err != nil:
	case format > len(s.migrations):
		err = s.newNewerFormatError(format)
	case mayMigrate:
	case format == 0:
		err = fmt.Errorf("%w: the %s_ tables are missing; %s", adapters.ErrFormat, s.prefix, remedy)
	case format < len(s.migrations):
		err = fmt.Errorf("%w: the tables have format %d, this Hostler needs %d, and auto_migrate is false; %s",
			adapters.ErrFormat, format, len(s.migrations), remedy)
	}
	return format, err
}

func (s *Store) newNewerFormatError(format int) error {
	return fmt.Errorf("%w: the tables have format %d and this Hostler knows %d; upgrade Hostler", adapters.ErrFormat, format, len(s.migrations))
}

func (s *Store) isFormatCheckDue(interval time.Duration) bool {
	return time.Since(s.created)-time.Duration(s.formatCheckedAt.Load()) >= interval
}

// recheckFormat makes the next flush fail if the format has changed, unless it was
// checked within interval. Every transaction flushes before it commits.
func (t *tx) recheckFormat(interval time.Duration) {
	s := t.store
	if !s.isFormatCheckDue(interval) {
		return
	}
	started := time.Since(s.created)
	t.query(func(r Row) error {
		var format int
		if err := r.Scan(&format); err != nil {
			return err
		}
		if format == len(s.migrations) {
			s.formatCheckedAt.Store(int64(started))
			return nil
		}
		s.usable.Store(false)
		if format > len(s.migrations) {
			return s.newNewerFormatError(format)
		}
		// A backup was restored. The next call migrates it, or reports that it may not.
		return fmt.Errorf("the format of the tables changed from %d to %d", len(s.migrations), format)
	}, selectFormat)
}
