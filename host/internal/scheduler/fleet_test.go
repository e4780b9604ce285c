package scheduler_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/scheduler"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/job"
)

// A moment is a point in a host's dealings with its store.
type moment string

const (
	beforeRead  moment = "before a read"
	afterCursor moment = "after reading a cursor"
	beforePush  moment = "before a push"
	afterPush   moment = "after a push"
	beforeSwap  moment = "before a swap"
	afterSwap   moment = "after a swap"
)

// fault can stall a host at any moment, or fail the call.
type fault func(context.Context, moment) error

var errDown = errors.New("connection refused")

// fleet is hosts that share one store, in a synctest bubble.
type fleet struct {
	t     *testing.T
	start time.Time
	keys  *job.Keys
	// skew is how far the store's clock is ahead of the hosts'.
	skew func() time.Duration
	// client is an operator's, with no faults.
	client *client.Client
	store  *store.Store

	mu     sync.Mutex
	pushed []stored
	events []event.Event
	log    bytes.Buffer
}

// stored is a job that the queue accepted, and when by the store's clock.
type stored struct {
	job.Body
	at time.Time
}

func inFleet(t *testing.T, test func(*testing.T, *fleet)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, start: time.Now(), skew: func() time.Duration { return 0 }}
		f.client, f.store = f.connectWithStore(nil)
		test(t, f)
	})
}

func (f *fleet) connect(declared ...client.Schedule) *client.Client {
	c, _ := f.connectWithStore(nil, declared...)
	return c
}

func (f *fleet) connectWithStore(fail fault, declared ...client.Schedule) (*client.Client, *store.Store) {
	if fail == nil {
		fail = func(context.Context, moment) error { return nil }
	}
	driver := memory.Driver()
	driver.Open = func(options adapters.Options) (adapters.Backend, error) {
		b, err := memory.Driver().Open(options)
		return faultyBackend{b, f, fail}, err
	}
	c, s, err := client.NewWithStore(client.Options{
		Drivers: []adapters.Driver{driver}, Keys: f.keys, Schedules: declared,
		Backends: []client.Backend{{Name: "main", URL: fmt.Sprintf("memory:fleet%p", f)}},
	}, nil)
	f.check(err)
	f.t.Cleanup(func() { c.Close() })
	return c, s
}

// host starts a host, and returns what stops it.
func (f *fleet) host(fail fault, declared ...client.Schedule) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	c, s := f.connectWithStore(fail)
	options := scheduler.Options{
		Client: c, Store: s, Keys: f.keys, Schedules: declared,
		Logger: hclog.New(&hclog.LoggerOptions{Output: &f.log, Mutex: &f.mu}),
		OnEvent: func(e event.Event) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events = append(f.events, e)
		},
	}
	var running sync.WaitGroup
	running.Go(func() { scheduler.Run(ctx, options) })
	stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (f *fleet) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// until lets the hosts run until so many seconds after the start.
func (f *fleet) until(seconds int) {
	time.Sleep(time.Until(f.start.Add(time.Duration(seconds) * time.Second)))
	synctest.Wait()
}

func (f *fleet) second(t time.Time) int { return int(t.Sub(f.start) / time.Second) }

// between reports whether the time is within [from, to) seconds after the start.
func (f *fleet) between(from, to int) bool {
	now := f.second(time.Now())
	return now >= from && now < to
}

func (f *fleet) jobs() []stored {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.pushed)
}

// wantTicks checks the ticks that made jobs, as seconds after the start, and that none was early.
func (f *fleet) wantTicks(want ...int) {
	f.t.Helper()
	var got []int
	for _, j := range f.jobs() {
		_, instant, _ := strings.Cut(j.ID, "@")
		if due, err := time.Parse(time.RFC3339, instant); err == nil {
			if got = append(got, f.second(due)); j.at.Before(due) {
				f.t.Errorf("%s was pushed early, at %s", j.ID, j.at)
			}
		}
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("ticks with jobs: got %v, want %v", got, want)
	}
}

func (f *fleet) wantEvents(kind event.Kind, want ...int) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	var got []int
	for _, e := range f.events {
		if e.Kind == kind {
			got = append(got, f.second(e.Tick))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.t.Errorf("%s: got %v, want %v", kind, got, want)
	}
}

func (f *fleet) wantLogged(times int, text string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := strings.Count(f.log.String(), text); got != times {
		f.t.Errorf("%q was logged %d times, want %d, in:\n%s", text, got, times, &f.log)
	}
}

// finish works the queue's jobs, and forgets them as retention would.
func (f *fleet) finish() {
	f.t.Helper()
	q, _, err := f.store.Queue("q")
	f.check(err)
	batch, err := q.Claim(f.t.Context(), adapters.Claim{Max: adapters.MaxBatch, Lease: time.Minute})
	f.check(err)
	for _, d := range batch.Deliveries {
		_, err := q.Settle(f.t.Context(), []adapters.Change{{Receipt: d.Receipt, Action: adapters.Delete}})
		f.check(err)
	}
}

func every(interval string) client.Schedule {
	return client.Schedule{Name: "s", Cron: "@every " + interval, Overlap: true, Job: job.Job{Queue: "q"}}
}

func series(from, to, step int) []int {
	var all []int
	for n := from; n <= to; n += step {
		all = append(all, n)
	}
	return all
}

type faultyBackend struct {
	adapters.Backend
	fleet *fleet
	fail  fault
}

func (b faultyBackend) State() adapters.State { return faultyState{b.Backend.State(), b} }

func (b faultyBackend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	q, err := b.Backend.Queue(options)
	return faultyQueue{q, b, options.Name}, err
}

type faultyState struct {
	adapters.State
	backend faultyBackend
}

func (s faultyState) Read(ctx context.Context, keys ...string) (adapters.Snapshot, error) {
	if err := s.backend.fail(ctx, beforeRead); err != nil {
		return adapters.Snapshot{}, err
	}
	snapshot, err := s.State.Read(ctx, keys...)
	snapshot.Now = snapshot.Now.Add(s.backend.fleet.skew())
	if err == nil && len(keys) > 0 && strings.Contains(keys[0], "cursor") {
		err = s.backend.fail(ctx, afterCursor)
	}
	return snapshot, err
}

func (s faultyState) Swap(ctx context.Context, swaps ...adapters.Swap) ([]string, error) {
	if err := s.backend.fail(ctx, beforeSwap); err != nil {
		return nil, err
	}
	versions, err := s.State.Swap(ctx, swaps...)
	return versions, errors.Join(err, s.backend.fail(ctx, afterSwap))
}

type faultyQueue struct {
	adapters.Queue
	backend faultyBackend
	name    string
}

func (q faultyQueue) Push(ctx context.Context, pushes []adapters.Push) (adapters.Errors, error) {
	if q.name == "hanging" {
		<-ctx.Done()
	}
	if err := q.backend.fail(ctx, beforePush); err != nil {
		return nil, err
	}
	f := q.backend.fleet
	f.mu.Lock()
	errs, err := q.Queue.Push(ctx, pushes)
	for i, push := range pushes {
		if err == nil && errs.At(i) == nil {
			body, err := job.DecodeBody(push.Body)
			if err == nil && f.keys != nil {
				err = f.keys.Verify(push.Body)
			}
			if err != nil {
				f.t.Error(err)
			}
			f.pushed = append(f.pushed, stored{body, time.Now().Add(f.skew())})
		}
	}
	f.mu.Unlock()
	return errs, errors.Join(err, q.backend.fail(ctx, afterPush))
}
