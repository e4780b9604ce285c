package redis

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// watch counts the queue's wake-ups until the test ends.
func (q tester) watch() *atomic.Int64 {
	var (
		wakes    atomic.Int64
		watching sync.WaitGroup
	)
	watching.Go(func() { q.Watch(q.t.Context(), func() { wakes.Add(1) }) })
	q.t.Cleanup(watching.Wait)
	return &wakes
}

// wantWoken checks that a push wakes the watcher, once it has subscribed at server.
func (q tester) wantWoken(server *testserver.Server, wakes *atomic.Int64, id string) {
	q.t.Helper()
	// A sentinel has a channel of its own there.
	poll.Until(q.t, "it subscribes", func() bool { return fmt.Sprint(do(q.t, server, "PUBSUB", "CHANNELS", "hostler:*")) == "[hostler:wake]" })
	before := wakes.Load()
	q.push(adapters.Push{ID: id})
	poll.Until(q.t, "a push wakes it", func() bool { return wakes.Load() > before })
}

func (q tester) reachable() bool {
	_, err := q.backend.Ping(q.t.Context())
	return err == nil
}

func TestFlushedScriptsAreLoadedAgain(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	q := openQueue(t, server.URL)
	for round := range 10 {
		do(t, server, "SCRIPT", "FLUSH")
		q.push(numbered(100*round, 100, 1+round*maxInline/4)...)
		got := q.claim(100)
		do(t, server, "SCRIPT", "FLUSH")
		q.settle(adapters.Done, got...)
	}
	q.wantCounts(adapters.Counts{Done: 1000})
}

func TestWorkResumesAfterAnOutageAndADemotion(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	q := openQueue(t, server.URL)
	wakes := q.watch()
	wantDown := func() {
		t.Helper()
		if _, err := q.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour}); err == nil || q.reachable() {
			t.Fatalf("claim: %v; ping succeeded: %v", err, q.reachable())
		}
	}
	q.push(numbered(0, 2, 1)...)
	held := q.claim(1)

	server.Stop()
	wantDown()
	missed := wakes.Load()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	poll.Until(t, "it is back and wakes its watcher", func() bool { return q.reachable() && wakes.Load() > missed })
	q.wantWoken(server, wakes, "after the outage")

	absent := testserver.For(t, testserver.Redis())
	absent.Kill()
	do(t, server, "REPLICAOF", "127.0.0.1", absent.Port)
	wantDown()
	do(t, server, "REPLICAOF", "NO", "ONE")
	q.wantWoken(server, wakes, "after the promotion")
	q.settle(adapters.Delete, append(held, q.claim(10)...)...)
	q.wantCounts(adapters.Counts{})
}

func TestJobsSurviveTheLossOfTheirPlace(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"lease:*", "leases", "running", "ready", "delayed", "dead"} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			server := testserver.For(t, testserver.Redis())
			killed := openQueue(t, server.URL)
			killed.push(numbered(0, 900, 1)...)
			killed.push(adapters.Push{ID: "later", Delay: time.Hour}, adapters.Push{ID: "failed", State: job.Dead})
			first := killed.claimFor(time.Millisecond, 3)
			killed.succeed(killed.Extend(t.Context(), []adapters.Extension{{Receipt: first[0].Receipt}}, time.Millisecond))
			do(t, server, append([]any{"DEL"}, do(t, server, "KEYS", base+lost).([]any)...)...)

			q, ran := openQueue(t, server.URL), 0
			for ran < 900 {
				got := q.await(adapters.MaxBatch)
				q.settle(adapters.Delete, got...)
				ran += len(got)
			}
			q.wantCounts(adapters.Counts{Delayed: 1, Dead: 1})
			if errs, err := killed.Settle(t.Context(), changes(adapters.Dead, first)); err != nil || errs == nil || slices.Contains(errs, nil) {
				t.Errorf("late results = %v, %v", errs, err)
			}
		})
	}
}

func TestAJobWithoutItsBodyIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	q := openQueue(t, server.URL)
	q.push(adapters.Push{ID: "small", Body: []byte("x")}, numbered(0, 1, 2*maxInline)[0], adapters.Push{ID: "whole", Body: []byte("x")})
	do(t, server, "HDEL", base+"jobs", "small")
	do(t, server, "DEL", do(t, server, "KEYS", base+"body:*").([]any)[0])
	got := q.claim(10)
	if len(got) != 3 || got[0].Body != nil || got[1].Body != nil || string(got[2].Body) != "x" {
		t.Fatalf("claim = %+v", got)
	}
	q.settle(adapters.Dead, got...)
	if again, dead := q.claim(10), q.list(adapters.Query{State: job.Dead}); len(again) != 0 || len(dead) != 3 {
		t.Errorf("%d jobs came again and %d are dead", len(again), len(dead))
	}
}

func TestAFullServerRefusesPushesAndStillDrains(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	producer, jobs := openQueue(t, server.URL), numbered(0, 1000, 100)
	for i := range 500 {
		jobs[i].Delay = 20 * time.Millisecond
	}
	producer.push(jobs...)
	do(t, server, "CONFIG", "SET", "maxmemory", "1")

	q := openQueue(t, server.URL)
	for _, size := range []int{1, 2 * maxInline} {
		if _, err := q.Push(t.Context(), numbered(1000, 1, size)); err == nil || !strings.Contains(err.Error(), "redis is full") {
			t.Fatalf("push of %d bytes: %v", size, err)
		}
	}
	if _, err := q.backend.State().Swap(t.Context(), adapters.Swap{Key: "host", Value: []byte("alive")}); err != nil || !q.reachable() {
		t.Fatalf("swap: %v; ping succeeded: %v", err, q.reachable())
	}
	for dead := 0; dead < len(jobs); {
		got := q.await(100)
		q.succeed(q.Extend(t.Context(), []adapters.Extension{{Receipt: got[0].Receipt}}, time.Hour))
		list := changes(adapters.Retry, got)
		for i, d := range got {
			if list[i].Status = []byte("failed"); d.Status != nil {
				list[i].Action = adapters.Dead
				dead++
			}
		}
		q.succeed(q.Settle(t.Context(), list))
	}
	do(t, server, "CONFIG", "SET", "maxmemory", "0")
	q.push(numbered(1000, 1, 1)...)
	q.wantCounts(adapters.Counts{Ready: 1, Dead: 1000})
}

func TestARefusedPushLeavesNoLargeBodiesBehind(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis("--maxmemory", "4mb"))
	q := openQueue(t, server.URL)
	if _, err := q.Push(t.Context(), numbered(0, 700, 10<<10)); err == nil || !strings.Contains(err.Error(), "redis is full") {
		t.Fatalf("push: %v", err)
	}
	if left := do(t, server, "KEYS", base+"body:*").([]any); len(left) != 0 {
		t.Errorf("%d bodies are left", len(left))
	}
}

func TestAHerdMovesInBoundedSteps(t *testing.T) {
	t.Parallel()
	const herd, step = 50_000, 2000
	server := testserver.For(t, testserver.Redis())
	q := openQueue(t, server.URL)
	q.push(adapters.Push{ID: "long"})
	long := q.claim(1)
	q.fill(herd-1, adapters.Push{Delay: time.Millisecond})
	q.push(adapters.Push{ID: "urgent", Priority: 1, Delay: time.Millisecond})
	poll.Until(t, "all are due", func() bool {
		counts, err := q.Count(t.Context())
		return err == nil && counts.Ready == herd
	})

	do(t, server, "CONFIG", "RESETSTAT")
	got := q.claim(adapters.MaxBatch)
	var scripts int
	_, stats, _ := strings.Cut(do(t, server, "INFO", "commandstats").(string), "cmdstat_evalsha:")
	if _, err := fmt.Sscanf(stats, "calls=%d", &scripts); err != nil || scripts < herd/step || got[0].ID != "urgent" {
		t.Fatalf("%d scripts moved the herd (%v), and %s came first", scripts, err, got[0].ID)
	}
	ran := map[string]bool{}
	for ; len(got) > 0; got = q.claim(adapters.MaxBatch) {
		for _, d := range got {
			if ran[d.ID] {
				t.Fatalf("%s ran twice", d.ID)
			}
			ran[d.ID] = true
		}
		q.settle(adapters.Delete, got...)
	}
	if len(ran) != herd {
		t.Errorf("%d jobs ran", len(ran))
	}
	q.settle(adapters.Delete, long...)
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	wantRefused := func(_ any, err error) {
		t.Helper()
		if !errors.Is(err, adapters.ErrFormat) {
			t.Errorf("got %v; want ErrFormat", err)
		}
	}
	manual := queueOf(t, openBackend(t, adapters.Options{URL: server.URL, ManualMigrate: true}), adapters.QueueOptions{Name: "q"})
	wantRefused(manual.Push(t.Context(), numbered(0, 1, 1)))
	if err := manual.backend.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	manual.push(numbered(0, 1, 1)...)

	do(t, server, "SET", "hostler:format", "2")
	do(t, server, "HSET", base+"meta", "format", "2")
	before := do(t, server, "DUMP", base+"ready")
	for _, q := range []tester{manual, openQueue(t, server.URL)} {
		wantRefused(q.Push(t.Context(), numbered(1, 1, 1)))
		wantRefused(q.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour}))
		wantRefused(q.backend.Ping(t.Context()))
		wantRefused(nil, q.backend.Migrate(t.Context()))
	}
	if do(t, server, "DUMP", base+"ready") != before || do(t, server, "GET", "hostler:format") != "2" {
		t.Error("the store was changed")
	}
}
