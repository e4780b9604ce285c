// Package health tracks whether a host's backends work, from the calls that are made to
// them, and whether its loops make progress.
package health

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	// CallTimeout bounds one call to a backend. It is long because a claim that succeeds
	// after its caller has given up leaves its jobs leased to nobody.
	CallTimeout = 30 * time.Second
	// stallThreshold is how long a call may go unanswered before its backend counts as down.
	stallThreshold = 3 * time.Second
	// recoveryPeriod is how long no call must fail before a backend counts as up. It exceeds
	// the longest retry delay, so one kind of call that keeps failing keeps the backend down.
	recoveryPeriod = time.Second
	// A backend that has had no call for probeAfter is pinged.
	probeAfter, probeInterval = 1500 * time.Millisecond, 500 * time.Millisecond
)

// RetryBackoff paces the retries of a failed call.
var RetryBackoff = backoff.Policy{Initial: 50 * time.Millisecond, Max: 500 * time.Millisecond, Jitter: 0.2}

// Monitor holds the health of each backend, by name, across reloads.
type Monitor struct {
	Emit event.Handler
	// OnFatal is called with an error that retrying cannot fix.
	OnFatal func(error)

	backends sync.Map
}

// Backend returns the health of the named backend, which starts as up.
func (m *Monitor) Backend(name string) *Backend {
	backend, _ := m.backends.LoadOrStore(name, &Backend{monitor: m, name: name})
	return backend.(*Backend)
}

// Backend derives one backend's health from its recent calls. It is safe for concurrent use.
type Backend struct {
	monitor *Monitor
	name    string

	mu                        sync.Mutex
	down                      bool
	stalledCalls, failedCalls int64
	lastSuccessAt             time.Time
	history                   History
}

// Call runs one call with a timeout, and records how it went.
func (b *Backend) Call(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	return b.CallBlocking(ctx, 0, timeout, call)
}

// CallBlocking is [Backend.Call] for a call that may legitimately take expectedWait longer.
func (b *Backend) CallBlocking(ctx context.Context, expectedWait, timeout time.Duration, call func(context.Context) error) error {
	startedAt := time.Now()
	stallRecorded := make(chan struct{})
	stallTimer := time.AfterFunc(expectedWait+stallThreshold, func() {
		defer close(stallRecorded)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.stalledCalls++
		b.markDown(startedAt, fmt.Errorf("no reply within %s", expectedWait+stallThreshold))
	})
	callContext, cancel := context.WithTimeout(ctx, expectedWait+timeout)
	err := call(callContext)
	cancel()

	if !stallTimer.Stop() {
		<-stallRecorded
		b.mu.Lock()
		b.stalledCalls--
		b.mu.Unlock()
	}
	switch {
	case err == nil:
		b.recordSuccess()
	case errors.Is(err, adapters.ErrFormat):
		b.monitor.OnFatal(fmt.Errorf("backend %q: %w", b.name, err))
	case ctx.Err() == nil: // a call that its caller cancelled says nothing of the backend
		b.RecordFailure(startedAt, err)
	}
	return err
}

// RecordFailure records the failure of a call or a connection that last worked at since.
func (b *Backend) RecordFailure(since time.Time, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failedCalls++
	b.markDown(since, err)
}

func (b *Backend) markDown(since time.Time, err error) {
	now := time.Now()
	b.history.recordFailure(since, b.lastSuccessAt, now)
	if !b.down {
		b.down = true
		b.monitor.Emit(event.Event{Kind: event.BackendDown, Time: now, Backend: b.name, Error: err.Error()})
	}
}

func (b *Backend) recordSuccess() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastSuccessAt = time.Now()
	b.history.recordSuccess(b.lastSuccessAt)
	if b.down && b.stalledCalls == 0 && b.lastSuccessAt.Sub(b.history.lastFailureAt) >= recoveryPeriod {
		b.down = false
		b.monitor.Emit(event.Event{Kind: event.BackendUp, Time: b.lastSuccessAt, Backend: b.name})
	}
}

// GetStatus reports whether the backend is up, and how many calls to it have ever failed.
func (b *Backend) GetStatus() (up bool, failedCalls int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.down, b.failedCalls
}

// GetHistory returns the backend's recent outages.
func (b *Backend) GetHistory() History {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.history
}

// Probe pings the backend while it is down and nothing else calls it, until ctx ends.
// With always, it also pings an idle backend that is up.
func (b *Backend) Probe(ctx context.Context, always bool, ping func(context.Context) error) {
	for clock.Sleep(ctx, probeInterval) {
		b.mu.Lock()
		isDue := (always || b.down) && time.Since(b.lastSuccessAt) >= probeAfter && time.Since(b.history.lastFailureAt) >= probeAfter
		b.mu.Unlock()
		if isDue {
			_ = b.Call(ctx, stallThreshold, ping) // Call has recorded the error
		}
	}
}

// Repeat runs pass until ctx ends. Between runs it waits as long as pass says or, after
// an error, for [RetryBackoff].
func Repeat(ctx context.Context, pass func() (time.Duration, error)) {
	for failureCount := 0; ctx.Err() == nil; {
		delay, err := pass()
		if err == nil {
			failureCount = 0
		} else {
			failureCount++
			delay = RetryBackoff.Delay(failureCount)
		}
		clock.Sleep(ctx, delay)
	}
}
