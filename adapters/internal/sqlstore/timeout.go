package sqlstore

import (
	"time"

	"github.com/hostler-dev/hostler/internal/backoff"
)

// A process that freezes inside a transaction keeps its row locks until the server ends
// the session. Each of the store's own transactions therefore sets an idle timeout: the
// shortest lease that the store has seen, within these bounds.
const (
	minIdleTimeout = 2 * time.Second
	maxIdleTimeout = 30 * time.Second
)

// LockTimeout bounds each wait for a row lock, after which the transaction is retried.
// Without it, a frozen process's sessions would inherit a lock from one another, and each
// keep it for a whole idle timeout.
const LockTimeout = time.Second

// maxConflicts is how many consecutive conflicts indicate a fault instead of a race.
const maxConflicts = 100

var conflictBackoff = backoff.Policy{Initial: time.Millisecond / 2, Max: 25 * time.Millisecond, Jitter: 1}

// transactionStart caches the result of [Dialect.Begin].
type transactionStart struct {
	idleTimeout time.Duration
	statements  []Statement
}

// limitIdleTimeout lowers the idle timeout to lease. A lease of 0 changes nothing.
func (s *Store) limitIdleTimeout(lease time.Duration) {
	timeout := min(max(lease, minIdleTimeout), maxIdleTimeout)
	for lease > 0 {
		current := s.transactionStart.Load()
		if current != nil && current.idleTimeout <= timeout ||
			s.transactionStart.CompareAndSwap(current, &transactionStart{timeout, s.dialect.Begin(timeout)}) {
			return
		}
	}
}
