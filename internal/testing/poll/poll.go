// Package poll waits for a condition in tests that run in real time.
package poll

import (
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/backoff"
)

// Timeout bounds every wait. It is long because only a failing test reaches it.
const Timeout = 90 * time.Second

var interval = backoff.Policy{Initial: 5 * time.Millisecond, Max: 100 * time.Millisecond}

// Until calls condition until it returns true, and fails the test after [Timeout].
// description completes the sentence "timed out waiting until".
func Until(t testing.TB, description string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for attempt := 1; !condition(); attempt++ {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %s waiting until %s", Timeout, description)
		}
		time.Sleep(interval.Delay(attempt))
	}
}
