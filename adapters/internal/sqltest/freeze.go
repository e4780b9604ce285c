package sqltest

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

const (
	shortLease = 2 * time.Second
	// lockReleaseTimeout leaves room for a slow machine, and is half of the idle timeout
	// of a store that knows no lease.
	lockReleaseTimeout = 15 * time.Second
)

// freezer blocks a backend's goroutines, as SIGSTOP would, until the test ends.
type freezer struct {
	frozen, resumed, allLocking chan struct{}
	lockingReadCount            atomic.Int32
	once                        sync.Once
	calls                       sync.WaitGroup
}

func (f *freezer) freeze() {
	f.once.Do(func() { close(f.frozen) })
	<-f.resumed
}

// FrozenProcessReleasesLocks is for servers, which can end a client's transaction.
func (g Target) FrozenProcessReleasesLocks(t *testing.T) {
	t.Parallel()
	freezeBeforeCommit := func(f *freezer, statement *sqlstore.Statement) {
		if statement.SQL == "COMMIT" {
			f.freeze()
		}
	}
	claim := func(ctx context.Context, q adapters.Queue, _ []adapters.Delivery) {
		_, _ = q.Claim(ctx, adapters.Claim{Max: 1, Lease: shortLease})
	}
	for name, test := range map[string]struct {
		bodySize, leasedCount, callCount int
		intercept                        func(*freezer, *sqlstore.Statement)
		call                             func(context.Context, adapters.Queue, []adapters.Delivery)
	}{
		"before the commit of a claim": {bodySize: 1, callCount: 1, intercept: freezeBeforeCommit, call: claim},
		"while it reads a result larger than the socket buffers": {
			bodySize: 12 << 20, callCount: 1, call: claim,
			intercept: func(f *freezer, statement *sqlstore.Statement) {
				if query, _, ok := strings.Cut(statement.SQL, " WHERE "); ok && strings.HasPrefix(query, "SELECT id, body") {
					// A driver reads a row whole, so several must follow the first.
					statement.SQL, statement.Args = query+", (SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4) AS copies", nil
					statement.Row = func(sqlstore.Row) error { f.freeze(); return context.Canceled }
				}
			},
		},
		"with sessions that wait for one another": {
			bodySize: 1, leasedCount: 1, callCount: 10,
			intercept: func(f *freezer, statement *sqlstore.Statement) {
				// Every session sends its locking read before the first can commit.
				if strings.HasSuffix(statement.SQL, "FOR UPDATE") && f.lockingReadCount.Add(1) == 10 {
					close(f.allLocking)
				}
				if statement.SQL == "COMMIT" {
					<-f.allLocking
					f.freeze()
				}
			},
			call: func(ctx context.Context, q adapters.Queue, leased []adapters.Delivery) {
				_, _ = q.Extend(ctx, []adapters.Extension{{Receipt: leased[0].Receipt}}, shortLease)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := adapters.Options{Prefix: Prefix()}
			healthy := Queue(t, g.OpenWith(t, options))
			Push(t, healthy, adapters.Push{ID: "a", Body: make([]byte, test.bodySize)})
			var leased adapters.Batch
			var err error
			if test.leasedCount > 0 {
				leased, err = healthy.Claim(t.Context(), adapters.Claim{Max: test.leasedCount, Lease: shortLease})
				Check(t, err)
			}
			f := &freezer{frozen: make(chan struct{}), resumed: make(chan struct{}), allLocking: make(chan struct{})}
			q := Queue(t, g.openStore(t, options, sqlstore.Migrations(), func(statement *sqlstore.Statement) error {
				select {
				case <-f.frozen:
					f.freeze()
				default:
					test.intercept(f, statement)
				}
				return nil
			}))
			defer f.calls.Wait()
			defer close(f.resumed)
			for range test.callCount {
				f.calls.Go(func() { test.call(t.Context(), q, leased.Deliveries) })
			}
			<-f.frozen
			frozenAt := time.Now()
			poll.Until(t, "another process claims the job", func() bool {
				if time.Since(frozenAt) > lockReleaseTimeout {
					t.Fatalf("the job is still locked %s after the freeze, with a lease of %s", lockReleaseTimeout, shortLease)
				}
				return len(Claim(t, healthy, 1)) == 1
			})
			t.Logf("claimed %s after the freeze", time.Since(frozenAt))
		})
	}
}

// CallerTransactionHasNoTimeout also checks that a push waits for the caller's lock for
// longer than the lock timeout.
func (g Target) CallerTransactionHasNoTimeout(t *testing.T) {
	t.Parallel()
	q, err := g.Open(t, Prefix()).Queue(adapters.QueueOptions{Name: "q", Lease: shortLease})
	Check(t, err)
	tx, commit, _ := g.begin(t)
	jobs := Jobs(1)
	Check(t, whole(tx.Push(t.Context(), q, jobs)))
	result := make(chan error, 1)
	go func() { result <- whole(q.Push(t.Context(), jobs)) }()
	time.Sleep(shortLease + time.Second)
	Check(t, commit())
	if err := <-result; err == nil || !strings.Contains(err.Error(), adapters.ErrDuplicate.Error()) {
		t.Errorf("the waiting push returned %v, expected ErrDuplicate", err)
	}
	wantCounts(t, q, adapters.Counts{Ready: 1})
}
