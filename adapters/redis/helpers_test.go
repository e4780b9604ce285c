package redis

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	// After failed dials go-redis probes the server, and sees a Close only once its
	// sleep of a second is over, which is longer than goleak waits.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

// base starts the keys of the queue that openQueue returns.
const base = "hostler:{q}:"

func openBackend(t testing.TB, options adapters.Options) adapters.Backend {
	t.Helper()
	b, err := adapters.Open([]adapters.Driver{Driver()}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// tester is a queue whose calls fail the test unless every item succeeds.
type tester struct {
	adapters.Queue
	t       testing.TB
	backend adapters.Backend
}

func openQueue(t testing.TB, url string) tester {
	t.Helper()
	return queueOf(t, openBackend(t, adapters.Options{URL: url}), adapters.QueueOptions{Name: "q"})
}

func queueOf(t testing.TB, b adapters.Backend, options adapters.QueueOptions) tester {
	t.Helper()
	q, err := b.Queue(options)
	if err != nil {
		t.Fatal(err)
	}
	return tester{q, t, b}
}

func (q tester) succeed(errs adapters.Errors, err error) {
	q.t.Helper()
	if err != nil || errs != nil {
		q.t.Fatalf("call: %v; items: %v", err, errs)
	}
}

func (q tester) push(jobs ...adapters.Push) {
	q.t.Helper()
	q.succeed(q.Push(q.t.Context(), jobs))
}

func (q tester) claimFor(lease time.Duration, most int) []adapters.Delivery {
	q.t.Helper()
	batch, err := q.Claim(q.t.Context(), adapters.Claim{Max: most, Lease: lease})
	if err != nil {
		q.t.Fatal(err)
	}
	return batch.Deliveries
}

func (q tester) claim(most int) []adapters.Delivery {
	q.t.Helper()
	return q.claimFor(time.Hour, most)
}

// await claims until it gets something.
func (q tester) await(most int) (got []adapters.Delivery) {
	q.t.Helper()
	poll.Until(q.t, "a job is claimed", func() bool {
		got = q.claim(most)
		return len(got) > 0
	})
	return got
}

func (q tester) settle(action adapters.Action, deliveries ...adapters.Delivery) {
	q.t.Helper()
	q.succeed(q.Settle(q.t.Context(), changes(action, deliveries)))
}

func (q tester) list(query adapters.Query) []adapters.Record {
	q.t.Helper()
	query.Limit = adapters.MaxBatch
	page, err := q.List(q.t.Context(), query)
	if err != nil {
		q.t.Fatal(err)
	}
	return page.Records
}

func (q tester) wantCounts(want adapters.Counts) {
	q.t.Helper()
	got, err := q.Count(q.t.Context())
	got.OldestWait, got.Watchers = 0, 0
	if err != nil || got != want {
		q.t.Fatalf("counts = %+v, %v; want %+v", got, err, want)
	}
}

func changes(action adapters.Action, deliveries []adapters.Delivery) []adapters.Change {
	list := make([]adapters.Change, len(deliveries))
	for i, d := range deliveries {
		list[i] = adapters.Change{Receipt: d.Receipt, Action: action}
	}
	return list
}

// numbered returns n jobs of size bytes, whose ids count up from first.
func numbered(first, n, size int) []adapters.Push {
	jobs, body := make([]adapters.Push, n), bytes.Repeat([]byte("x"), size)
	for i := range jobs {
		jobs[i] = adapters.Push{ID: fmt.Sprintf("%026d", first+i), Body: body}
	}
	return jobs
}

func do(t testing.TB, s *testserver.Server, command ...any) any {
	t.Helper()
	answer, err := testserver.RedisDo(t.Context(), s, command...)
	if err != nil {
		t.Fatalf("%v: %v", command, err)
	}
	return answer
}
