// Package store describes backends and queues, and opens their adapters for the
// client, the host and the configuration check. Opening does no I/O.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// Backend names a server. Its fields are those of a backend block.
type Backend struct {
	Name, URL, Prefix string
	// Dir is what a relative path in URL is relative to.
	Dir           string
	ManualMigrate bool
	// State names the backend that holds this one's state, if that is another.
	State string
}

// Queue declares a queue. Its fields are those of a queue block.
type Queue struct {
	Name string
	// Backend may be empty where there is only one.
	Backend string
	Source  string
	Raw     bool
	// Lease matters to a producer only on Beanstalkd, where it is the TTR. 0 means 30 s.
	Lease time.Duration
}

// ErrNoState says that a feature needs state, which the queue's backend lacks.
var ErrNoState = errors.New(`its backend cannot hold state; name one that can with state = "NAME"`)

// UnknownQueueError says that a queue is not declared.
type UnknownQueueError struct {
	Name  string
	Known []string
}

func (e *UnknownQueueError) Error() string {
	return fmt.Sprintf("queue %q is not declared%s", e.Name, text.Suggest(e.Name, e.Known))
}

// Store holds the adapters of one configuration, unwrapped, so that their optional
// interfaces can be asserted. It is safe for concurrent use once its backends are added.
type Store struct {
	drivers                  []adapters.Driver
	backends                 map[string]*openBackend
	backendNames, queueNames []string

	mu         sync.Mutex
	queues     map[string]openQueue
	references references
}

type openBackend struct {
	adapter adapters.Backend
	key     backendKey
	// stateName names the backend that holds this one's state, which may be itself.
	stateName string
}

type openQueue struct {
	adapter     adapters.Queue
	backendName string
}

// New returns a store with no backends.
func New(drivers []adapters.Driver) *Store {
	return &Store{drivers: drivers, backends: map[string]*openBackend{}, queues: map[string]openQueue{}}
}

// Open returns a store of backends and queues. If queues is empty, every name is a queue
// of the only backend. cache may be nil, and the store then shares no adapter.
func Open(drivers []adapters.Driver, backends []Backend, queues []Queue, cache *Cache) (*Store, error) {
	if len(backends) == 0 {
		return nil, errors.New("no backend is declared")
	}
	s := New(drivers)
	s.references.cache = cache
	for b := range InDependencyOrder(backends, func(b Backend) bool { return b.State != "" }) {
		if _, err := s.AddBackend(b); err != nil {
			return nil, errors.Join(fmt.Errorf("backend %q: %w", b.Name, err), s.Close())
		}
	}
	for _, b := range backends {
		s.backendNames = append(s.backendNames, b.Name)
	}
	for _, q := range queues {
		if _, err := s.AddQueue(q); err != nil {
			return nil, errors.Join(fmt.Errorf("queue %q: %w", q.Name, err), s.Close())
		}
		s.queueNames = append(s.queueNames, q.Name)
	}
	return s, nil
}

// InDependencyOrder yields the backends that name no state backend, then those that do.
func InDependencyOrder[T any](backends []T, namesState func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, dependent := range []bool{false, true} {
			for _, b := range backends {
				if namesState(b) == dependent && !yield(b) {
					return
				}
			}
		}
	}
}

// AddBackend opens b. The backend that b.State names must have been added.
func (s *Store) AddBackend(b Backend) (adapters.Backend, error) {
	if s.backends[b.Name] != nil {
		return nil, errors.New("is declared twice")
	}
	options := adapters.Options{URL: b.URL, Prefix: b.Prefix, Dir: b.Dir, ManualMigrate: b.ManualMigrate}
	key := backendKey{options: options}
	if b.State != "" {
		state := s.backends[b.State]
		if state == nil || state.adapter.State() == nil {
			return nil, fmt.Errorf("state %q is not a backend that can hold state", b.State)
		}
		options.State, key.stateKey = state.adapter, state.key
	}
	adapter, err := s.references.acquire(key, func() (adapters.Backend, error) { return adapters.Open(s.drivers, options) })
	if err == nil {
		s.backends[b.Name] = &openBackend{adapter: adapter, key: key, stateName: cmp.Or(b.State, b.Name)}
	}
	return adapter, err
}

// AddQueue opens q, or returns the open queue of that name.
func (s *Store) AddQueue(q Queue) (adapters.Queue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open, found := s.queues[q.Name]; found {
		return open.adapter, nil
	}
	if err := job.CheckQueueName(q.Name); err != nil {
		return nil, err
	}
	if q.Backend == "" && len(s.backendNames) == 1 {
		q.Backend = s.backendNames[0]
	}
	backend, err := s.Backend(q.Backend)
	if err != nil {
		return nil, err
	}
	options := adapters.QueueOptions{Name: q.Name, Source: q.Source, Raw: q.Raw, Lease: q.Lease}
	adapter, err := s.references.acquire(queueKey{s.backends[q.Backend].key, options}, func() (adapters.Queue, error) { return backend.Queue(options) })
	if err == nil {
		s.queues[q.Name] = openQueue{adapter: adapter, backendName: q.Backend}
	}
	return adapter, err
}

// BackendNames lists the backends that were passed to [Open], in that order.
func (s *Store) BackendNames() []string { return slices.Clone(s.backendNames) }

// QueueNames lists the queues that were passed to [Open], in that order.
func (s *Store) QueueNames() []string { return slices.Clone(s.queueNames) }

// Backend returns the adapter of the named backend.
func (s *Store) Backend(name string) (adapters.Backend, error) {
	if b := s.backends[name]; b != nil {
		return b.adapter, nil
	}
	return nil, fmt.Errorf("backend %q is not declared%s", name, text.Suggest(name, s.backendNames))
}

// Queue returns the adapter of the named queue, and the name of its backend.
func (s *Store) Queue(name string) (queue adapters.Queue, backend string, err error) {
	s.mu.Lock()
	open, found := s.queues[name]
	s.mu.Unlock()
	switch {
	case found:
		return open.adapter, open.backendName, nil
	case len(s.queueNames) > 0 && name != "":
		return nil, "", &UnknownQueueError{Name: name, Known: s.QueueNames()}
	}
	if _, err := s.AddQueue(Queue{Name: name}); err != nil {
		return nil, "", err
	}
	return s.Queue(name)
}

// State returns the fleet's state for the named queue, and the name of the backend that
// holds it. It fails with [ErrNoState] if no backend does.
func (s *Store) State(queue string) (state adapters.State, backend string, err error) {
	if _, backend, err = s.Queue(queue); err != nil {
		return nil, "", err
	}
	backend = s.backends[backend].stateName
	if state = s.backends[backend].adapter.State(); state == nil {
		return nil, "", fmt.Errorf("queue %q: %w", queue, ErrNoState)
	}
	return state, backend, nil
}

// States yields the name and state of each backend that can hold any.
func (s *Store) States() iter.Seq2[string, adapters.State] {
	return func(yield func(string, adapters.State) bool) {
		for _, name := range s.backendNames {
			if state := s.backends[name].adapter.State(); state != nil && !yield(name, state) {
				return
			}
		}
	}
}

// Close closes the backends, and the queues that implement io.Closer, that no other store
// uses. Each is closed before what it depends on. Close is idempotent.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.references.releaseAll()
}
