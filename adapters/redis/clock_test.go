package redis

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestClaimExecutedAfterItsDeadlineChangesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	var holdNextRequest atomic.Bool
	release, executed := make(chan struct{}), make(chan struct{})
	proxy := testserver.StartProxy(t, server, func() (request, reply testserver.Filter) {
		var wasHeld atomic.Bool
		return func([]byte) bool {
				if holdNextRequest.Swap(false) {
					<-release
					wasHeld.Store(true)
				}
				return true
			}, func([]byte) bool {
				if wasHeld.Swap(false) {
					close(executed)
					return false // so that the adapter cannot release what the claim leased
				}
				return true
			}
	})
	delayed, direct := openQueue(t, proxy.URL+"?timeout=30s"), openQueue(t, server.URL)
	delayed.claim(1) // connects, and loads the script
	direct.push(numbered(0, 2, 1)...)
	expired := direct.claimFor(time.Millisecond, 1)

	holdNextRequest.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := delayed.Claim(ctx, adapters.Claim{Max: 10, Lease: time.Hour})
	close(release)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Claim returned %v, expected a timeout", err)
	}
	<-executed
	direct.wantCounts(adapters.Counts{Ready: 1, Running: 1})
	direct.settle(adapters.Delete, expired...)
}

func TestClaimCorrectsItsClockSampleWithOneRoundTrip(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	var scriptCount atomic.Int32
	proxy := testserver.StartProxy(t, server, func() (request, reply testserver.Filter) {
		return func(data []byte) bool {
			scriptCount.Add(int32(bytes.Count(data, []byte("\r\nevalsha\r\n"))))
			return true
		}, nil
	})
	q := openQueue(t, proxy.URL+"?timeout=30s")
	q.push(numbered(0, 3, 1)...)
	assertClaimCost := func(expected int32) {
		t.Helper()
		scriptCount.Store(0)
		if claimed := len(q.claim(1)); claimed != 1 || scriptCount.Load() != expected {
			t.Errorf("claimed %d jobs with %d scripts, expected 1 with %d", claimed, scriptCount.Load(), expected)
		}
	}
	assertClaimCost(1)
	q.Queue.(*queue).clock.Store(newClockSample(time.Now().Add(-time.Hour))) // as if the server's clock had jumped
	assertClaimCost(2)
	assertClaimCost(1)
}
