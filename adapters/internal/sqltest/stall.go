package sqltest

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

// RecoversFromDroppedBytes loses a request, a reply and a handshake on connections that
// stay open. Each call must fail before its context ends, and the next must succeed.
func (g Target) RecoversFromDroppedBytes(t *testing.T, server *testserver.Server) {
	t.Parallel()
	for _, lost := range []string{"request", "reply", "handshake"} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			var isDropping atomic.Bool
			// The proxy forwards nothing while a filter blocks.
			ended := make(chan struct{})
			drop := func([]byte) bool {
				if isDropping.CompareAndSwap(true, false) {
					<-ended
					return false
				}
				return true
			}
			proxied := g
			proxied.URL = testserver.StartProxy(t, server, func() (request, reply testserver.Filter) {
				if lost == "request" {
					return drop, nil
				}
				return nil, drop
			}).URL
			q := Queue(t, proxied.Open(t, Prefix()))
			defer close(ended)
			if lost != "handshake" {
				wantCounts(t, q, adapters.Counts{})
			}
			isDropping.Store(true)
			ctx, cancel := context.WithTimeout(t.Context(), poll.Timeout)
			defer cancel()
			if _, err := q.Count(ctx); ctx.Err() != nil || isDropping.Load() {
				t.Fatalf("Count returned %v, with context error %v", err, ctx.Err())
			}
			Push(t, q, Jobs(1)...)
		})
	}
}

// SlowStatementIsNotAborted runs sleepQuery, which outlasts the detection of a lost reply.
func (g Target) SlowStatementIsNotAborted(t *testing.T, sleepQuery string) {
	t.Parallel()
	db, _, err := g.OpenDatabase(adapters.Options{URL: g.URL, Prefix: Prefix()})
	Check(t, err)
	defer db.Close()
	session, err := db.Session(t.Context(), false)
	Check(t, err)
	defer session.Release(true)
	Check(t, session.Run(t.Context(), []sqlstore.Statement{{SQL: sleepQuery, Row: sqlstore.IgnoreRow}}))
}
