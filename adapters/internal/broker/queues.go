package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/hostler-dev/hostler/adapters"
)

// Queues holds a backend's open queues.
type Queues struct {
	options adapters.Options

	mu   sync.Mutex
	open map[adapters.QueueOptions]*queue
}

// queueHandle is one reference to a queue. Handles with equal options share the queue,
// and so its connections and receipts.
type queueHandle struct {
	*queue
	closeOnce func() error
}

// Close releases the handle, and is idempotent. Closing a queue's last handle closes its
// channels, which ends the leases that belong to their connections.
func (h *queueHandle) Close() error { return h.closeOnce() }

// NewQueues returns the empty set for a backend.
func NewQueues(options adapters.Options) (*Queues, error) {
	if options.State != nil && options.State.State() == nil {
		return nil, errors.New("state must name a backend that can hold state")
	}
	return &Queues{options: options, open: map[adapters.QueueOptions]*queue{}}, nil
}

// Open returns a new handle without I/O, calling describe if the queue is not open yet.
// The handle implements io.Closer, [adapters.PushValidator] and [adapters.AccessChecker].
func (s *Queues) Open(options adapters.QueueOptions, describe func(adapters.QueueOptions) (Server, error)) (adapters.Queue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.open[options]
	if q == nil {
		server, err := describe(options)
		if err != nil {
			return nil, err
		}
		if q, err = s.newQueue(options, server); err != nil {
			return nil, err
		}
		s.open[options] = q
	}
	q.handleCount++
	return &queueHandle{q, sync.OnceValue(func() error { return s.releaseQueue(options, q) })}, nil
}

func (s *Queues) newQueue(options adapters.QueueOptions, server Server) (*queue, error) {
	q := &queue{name: options.Name, raw: options.Raw, server: server, copies: cmp.Or(server.Retry, server.Main), polls: newLongPolls()}
	q.pinner, _ = server.Main.(Pinner)
	state := s.options.State
	if state == nil {
		q.dead = newDeadQueue(q)
		return q, nil
	}
	store, err := state.Queue(adapters.QueueOptions{Name: options.Name})
	if err != nil {
		return nil, fmt.Errorf("state: %w", err)
	}
	q.archive = &archive{queue: q, store: store}
	q.guards = &guards{state: state.State(), channel: server.Main, prefix: "broker/" + s.options.Prefix + "/" + options.Name + "/"}
	return q, nil
}

// releaseQueue drops one reference to q, and closes q if that was the last.
func (s *Queues) releaseQueue(options adapters.QueueOptions, q *queue) error {
	s.mu.Lock()
	q.handleCount--
	if q.handleCount > 0 {
		s.mu.Unlock()
		return nil
	}
	delete(s.open, options)
	s.mu.Unlock()

	q.polls.close()
	resources := []any{q.server.Main, q.server.Retry, q.server.Dead}
	if q.archive != nil {
		resources = append(resources, q.archive.store)
	} else {
		q.dead.close()
	}
	var errs []error
	for _, resource := range resources {
		if closer, ok := resource.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}

// NeedDeadChannel reports whether [Server.Dead] is used.
func (s *Queues) NeedDeadChannel() bool { return s.options.State == nil }

// Close waits for outstanding long polls, and returns the dead jobs that unfinished
// listings hold. Call it before closing the channels.
func (s *Queues) Close() {
	s.mu.Lock()
	queues := slices.Collect(maps.Values(s.open))
	s.mu.Unlock()
	for _, q := range queues {
		q.polls.close()
		if q.dead != nil {
			q.dead.close()
		}
	}
}
