package store_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/internal/store"
)

// recorder logs each adapter that its driver opens or closes. "fake:broker" has no state.
type recorder struct{ events []string }

type fakeBackend struct {
	adapters.Backend
	url string
	// record also makes the type incomparable, which an adapter may be.
	record func(event string)
}

type fakeQueue struct {
	adapters.Queue
	name   string
	record func(event string)
}

func (r *recorder) newDrivers() []adapters.Driver {
	record := func(event string) { r.events = append(r.events, event) }
	return []adapters.Driver{{Schemes: []string{"fake"}, Open: func(options adapters.Options) (adapters.Backend, error) {
		record("open " + options.URL)
		backend, err := memory.Driver().Open(adapters.Options{URL: "memory:", Prefix: options.Prefix})
		return fakeBackend{backend, options.URL, record}, err
	}}}
}

func (b fakeBackend) State() adapters.State {
	if b.url == "fake:broker" {
		return nil
	}
	return b.Backend.State()
}

func (b fakeBackend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	b.record("open " + options.Name)
	return &fakeQueue{name: options.Name, record: b.record}, nil
}

func (b fakeBackend) Close() error {
	b.record("close " + b.url)
	return b.Backend.Close()
}

func (q *fakeQueue) Close() error {
	q.record("close " + q.name)
	return nil
}

func (r *recorder) assertEvents(t *testing.T, expected ...string) {
	t.Helper()
	if !slices.Equal(r.events, expected) {
		t.Errorf("events = %q, expected %q", r.events, expected)
	}
	r.events = nil
}

func (r *recorder) openStore(t *testing.T, cache *store.Cache, backends []store.Backend, queues ...store.Queue) *store.Store {
	t.Helper()
	s, err := store.Open(r.newDrivers(), backends, queues, cache)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closeStore(t, s) })
	return s
}

func closeStore(t *testing.T, s *store.Store) {
	t.Helper()
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}

func TestCacheClosesAnAdapterAfterItsLastUser(t *testing.T) {
	var r recorder
	var cache store.Cache
	backends := []store.Backend{{Name: "main", URL: "fake:main"}}
	first := r.openStore(t, &cache, backends, store.Queue{Name: "kept"}, store.Queue{Name: "removed"}, store.Queue{Name: "changed"})
	r.assertEvents(t, "open fake:main", "open kept", "open removed", "open changed")
	second := r.openStore(t, &cache, backends, store.Queue{Name: "kept"}, store.Queue{Name: "changed", Lease: time.Minute})
	r.assertEvents(t, "open changed")
	closeStore(t, first)
	closeStore(t, first)
	r.assertEvents(t, "close changed", "close removed")
	closeStore(t, second)
	r.assertEvents(t, "close changed", "close kept", "close fake:main")
	r.openStore(t, &cache, backends)
	r.assertEvents(t, "open fake:main")
}

func TestBackendIsReopenedWhenItsStateBackendChanges(t *testing.T) {
	var r recorder
	var cache store.Cache
	openWithState := func(url string) *store.Store {
		return r.openStore(t, &cache, []store.Backend{{Name: "broker", URL: "fake:broker", State: "state"}, {Name: "state", URL: url}})
	}
	first := openWithState("fake:old")
	closeStore(t, openWithState("fake:old"))
	r.assertEvents(t, "open fake:old", "open fake:broker")
	openWithState("fake:new")
	closeStore(t, first)
	r.assertEvents(t, "open fake:new", "open fake:broker", "close fake:broker", "close fake:old")
}

func TestQueueAndStateNameTheirBackends(t *testing.T) {
	var r recorder
	s := r.openStore(t, nil,
		[]store.Backend{{Name: "bare", URL: "fake:broker"}, {Name: "broker", URL: "fake:broker", State: "main"}, {Name: "main", URL: "fake:main"}},
		store.Queue{Name: "a", Backend: "bare"}, store.Queue{Name: "b", Backend: "broker"})
	queue, backend, err := s.Queue("b")
	if _, unwrapped := queue.(*fakeQueue); !unwrapped || backend != "broker" || err != nil {
		t.Errorf("Queue(b) = %T, %q, %v", queue, backend, err)
	}
	if state, backend, err := s.State("b"); state == nil || backend != "main" || err != nil {
		t.Errorf("State(b) = %v, %q, %v", state, backend, err)
	}
	if _, _, err := s.State("a"); !errors.Is(err, store.ErrNoState) {
		t.Errorf("State(a) error = %v, expected ErrNoState", err)
	}
	_, _, err = s.Queue("c")
	if _, unknown := errors.AsType[*store.UnknownQueueError](err); !unknown {
		t.Errorf("Queue(c) error = %v, expected an UnknownQueueError", err)
	}
}

func TestFailedOpenClosesWhatItOpened(t *testing.T) {
	var r recorder
	_, err := store.Open(r.newDrivers(), []store.Backend{{Name: "main", URL: "fake:main"}}, []store.Queue{{Name: "a"}, {Name: "b", Backend: "mian"}}, &store.Cache{})
	if err == nil || !strings.Contains(err.Error(), `queue "b": backend "mian" is not declared`) {
		t.Errorf("error = %v", err)
	}
	r.assertEvents(t, "open fake:main", "open a", "close a", "close fake:main")
}
