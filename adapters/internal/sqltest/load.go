package sqltest

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// consume claims and deletes until left jobs have gone, counting those of other consumers.
func consume(ctx context.Context, q adapters.Queue, claim adapters.Claim, left *atomic.Int64, each func(adapters.Delivery)) error {
	for left.Load() > 0 {
		batch, err := q.Claim(ctx, claim)
		if err != nil {
			return err
		}
		if len(batch.Deliveries) == 0 {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		left.Add(-int64(len(batch.Deliveries)))
		for _, d := range batch.Deliveries {
			each(d)
		}
		if err := whole(q.Settle(ctx, changes(batch.Deliveries, adapters.Delete))); err != nil {
			return err
		}
	}
	return nil
}

// contend runs the producers beside consumers, each with its own backend, and
// checks that no call fails and that each of total jobs is delivered once.
func (g Target) contend(t *testing.T, prefix string, total, consumers, batch int, producers ...func(context.Context) error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*poll.Timeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var left atomic.Int64
	var seen sync.Map
	left.Store(int64(total))
	for range consumers {
		q := Queue(t, g.Open(t, prefix))
		group.Go(func() error {
			return consume(ctx, q, adapters.Claim{Max: batch, Lease: time.Hour}, &left, func(d adapters.Delivery) {
				if _, again := seen.LoadOrStore(d.ID, true); again {
					t.Errorf("job %s was delivered twice", d.ID)
				}
			})
		})
	}
	for _, produce := range producers {
		group.Go(func() error { return produce(ctx) })
	}
	Check(t, group.Wait())
	wantCounts(t, Queue(t, g.Open(t, prefix)), adapters.Counts{})
}

func (g Target) consumersRunEachJobOnce(t *testing.T) {
	const total = 10_000
	prefix := Prefix()
	Push(t, Queue(t, g.Open(t, prefix)), Jobs(total)...)
	g.contend(t, prefix, total, 10, 40)
}

func (g Target) producersAndConsumersMeet(t *testing.T) {
	const producers, each = 8, 40
	prefix := Prefix()
	var all []func(context.Context) error
	for range producers {
		q := Queue(t, g.Open(t, prefix))
		all = append(all, func(ctx context.Context) error {
			for i, p := range Jobs(each) {
				p.Delay, p.Unique = time.Duration(i%3)*10*time.Millisecond, p.ID
				if err := whole(q.Push(ctx, []adapters.Push{p})); err != nil {
					return err
				}
			}
			return nil
		})
	}
	g.contend(t, prefix, producers*each, 8, 2, all...)
}

// Past some thousands of jobs, claims go on from a bookmark.
func (g Target) longDrainKeepsOrder(t *testing.T) {
	prefix := Prefix()
	q, jobs := Queue(t, g.Open(t, prefix)), Jobs(12_000)
	Push(t, q, jobs...)
	for len(jobs) > 600 {
		for _, d := range Claim(t, q, 600) {
			if d.ID != jobs[0].ID {
				t.Fatalf("claimed %s, want %s", d.ID, jobs[0].ID)
			}
			jobs = jobs[1:]
		}
	}
	Push(t, q, adapters.Push{ID: "ours", Priority: 1})
	if id := Claim(t, q, 1)[0].ID; id != "ours" {
		t.Fatalf("claimed %s before the more urgent job", id)
	}
	Claim(t, q, 1)
	Push(t, Queue(t, g.Open(t, prefix)), adapters.Push{ID: "theirs", Priority: 1})
	time.Sleep(300 * time.Millisecond) // a bookmark's life
	if id := Claim(t, q, 1)[0].ID; id != "theirs" {
		t.Fatalf("claimed %s before another process's more urgent job", id)
	}
}

func (g Target) herdMovesInBatches(t *testing.T) {
	const total = 2500
	prefix := Prefix()
	q, jobs := Queue(t, g.Open(t, prefix)), Jobs(total)
	for i := range jobs {
		jobs[i].Delay = time.Millisecond
	}
	Push(t, q, jobs...)
	time.Sleep(2 * time.Millisecond)
	wantCounts(t, q, adapters.Counts{Ready: total})
	Claim(t, q, 1)
	if left := g.number(t, "SELECT COUNT(*) FROM "+prefix+"_jobs WHERE state = 0"); left != total-adapters.MaxBatch {
		t.Errorf("one claim left %d jobs unmoved", left)
	}
	wantCounts(t, q, adapters.Counts{Ready: total - 1, Running: 1})
}

func (g Target) oldestWaitSpansAllPriorities(t *testing.T) {
	const wait = 50 * time.Millisecond
	q, jobs := Queue(t, g.Open(t, Prefix())), Jobs(2*job.MaxPriority)
	for i := range jobs {
		jobs[i].Priority = job.MaxPriority - i
	}
	before := time.Now()
	Push(t, q, adapters.Push{ID: "oldest", Priority: -job.MaxPriority})
	after := time.Now()
	time.Sleep(wait)
	Push(t, q, jobs...)
	least := time.Since(after) - time.Millisecond
	counts, err := q.Count(t.Context())
	Check(t, err)
	if most := time.Since(before) + time.Millisecond; counts.OldestWait < least || counts.OldestWait > most {
		t.Errorf("oldest wait is %s, want %s to %s", counts.OldestWait, least, most)
	}
}

func (g Target) nothingIsLeftBehind(t *testing.T) {
	prefix := Prefix()
	b := g.Open(t, prefix)
	q := Queue(t, b)
	for _, c := range []adapters.Change{{Action: adapters.Delete}, {Action: adapters.Done, DropBody: true}} {
		Push(t, q, adapters.Push{ID: job.NewID(), Unique: "key", Body: make([]byte, 100_000)})
		c.Receipt = Claim(t, q, 1)[0].Receipt
		Check(t, whole(q.Settle(t.Context(), []adapters.Change{c})))
	}
	for _, ttl := range []time.Duration{time.Millisecond, 0} {
		var swaps []adapters.Swap
		for i := range 20 {
			swaps = append(swaps, adapters.Swap{Key: fmt.Sprint(ttl, i), Value: []byte("v"), TTL: ttl})
		}
		_, err := b.State().Swap(t.Context(), swaps...)
		Check(t, err)
		time.Sleep(2 * time.Millisecond)
	}
	for table, want := range map[string]int{"jobs": 1, "bodies": 0, "keys": 0, "state": 20} {
		if got := g.number(t, "SELECT COUNT(*) FROM "+prefix+"_"+table); got != want {
			t.Errorf("%s has %d rows, want %d", table, got, want)
		}
	}
	var pushed int64
	for ; g.number(t, "SELECT COUNT(*) FROM "+prefix+"_counts") > int(pushed); pushed++ {
		if Push(t, q, Jobs(1)...); pushed == 2000 {
			t.Fatal("the counts are never folded")
		}
	}
	wantCounts(t, q, adapters.Counts{Ready: pushed, Done: 1})
}

// Zeroes double in size when they are escaped.
func (g Target) largestBodyOfZeroesIsKeptWhole(t *testing.T) {
	q, body := Queue(t, g.Open(t, Prefix())), make([]byte, job.MaxPayload+job.MaxMetaBytes)
	Push(t, q, adapters.Push{ID: "a", Body: body})
	if got := Claim(t, q, 1)[0].Body; !bytes.Equal(got, body) {
		t.Errorf("got a body of %d bytes", len(got))
	}
}

// SurvivesCrash kills the server and checks that jobs, leases and wakes carry on.
func (g Target) SurvivesCrash(t *testing.T, server *testserver.Server) {
	prefix := Prefix()
	q := Queue(t, g.Open(t, prefix))
	Push(t, q, Jobs(2)...)
	held := Claim(t, q, 1)
	await := Watch(t, q)

	server.Kill()
	isReachable := func() bool {
		_, err := q.Count(t.Context())
		return err == nil
	}
	poll.Until(t, "a count fails", func() bool { return !isReachable() })
	poll.Until(t, "the server restarts", func() bool { return server.Start() == nil })
	poll.Until(t, "a count succeeds", isReachable)
	Check(t, whole(q.Settle(t.Context(), changes(append(held, Claim(t, q, 1)...), adapters.Dead))))
	wantCounts(t, q, adapters.Counts{Dead: 2})
	for range 2 {
		Push(t, Queue(t, g.Open(t, prefix)), Jobs(1)...)
		await()
	}
}
