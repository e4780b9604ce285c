// Package client is for producers and operators: it enqueues jobs, and inspects
// and changes the stored ones. It links no queue driver; pass in those you use.
package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/job"
)

// Options describes what a client talks to. A program that has the host's HCL
// gets it from config.Config.ClientOptions.
type Options struct {
	Drivers  []adapters.Driver
	Backends []Backend
	// Queues declares the queues, and any other name is then an error. With none
	// declared there must be one backend, and every name is taken to be there.
	Queues []Queue
	// Schedules are the declared ones, for the client to list, fire and pause.
	Schedules []Schedule
	// Keys signs every job, if it is not nil.
	Keys *job.Keys
	// Timeout, if set, bounds each request that enqueueing, listing or a bulk change
	// makes, so that a long operation notices a server that has stopped answering.
	Timeout time.Duration
}

type (
	// Backend names a server. Its fields are those of a backend block.
	Backend = store.Backend
	// Queue declares a queue. Its fields are those of a queue block.
	Queue = store.Queue
	// UnknownQueueError says that a queue is not declared.
	UnknownQueueError = store.UnknownQueueError
)

// ErrNoState says that a feature needs state, which the queue's backend lacks.
var ErrNoState = store.ErrNoState

// Client is safe for concurrent use. Make one and share it.
type Client struct {
	options Options
	store   *store.Store
	// queues maps a name to its *queue.
	queues sync.Map
	// senders are the goroutines that push coalesced jobs.
	senders sync.WaitGroup
}

// queue is an open queue and the name of its backend.
type queue struct {
	adapters.Queue
	name, backend string
	waiting       coalescer
}

// Open returns a client for the one backend at url.
func Open(url string, drivers ...adapters.Driver) (*Client, error) {
	return New(Options{Drivers: drivers, Backends: []Backend{{Name: "main", URL: url}}})
}

// New checks the options and returns a client, which connects on first use.
func New(options Options) (*Client, error) {
	c, _, err := NewWithStore(options, nil)
	return c, err
}

// NewWithStore is [New] for Hostler's own packages. It also returns the client's store,
// which shares adapters through cache unless that is nil. [Client.Close] closes the store.
func NewWithStore(options Options, cache *store.Cache) (*Client, *store.Store, error) {
	s, err := store.Open(options.Drivers, options.Backends, options.Queues, cache)
	if err != nil {
		return nil, nil, err
	}
	return &Client{options: options, store: s}, s, nil
}

func (c *Client) queue(name string) (*queue, error) {
	q, found := c.queues.Load(name)
	if !found {
		adapter, backend, err := c.store.Queue(name)
		if err != nil {
			return nil, err
		}
		q, _ = c.queues.LoadOrStore(name, &queue{Queue: adapter, name: name, backend: backend})
	}
	return q.(*queue), nil
}

// QueueNames lists the declared queues.
func (c *Client) QueueNames() []string { return c.store.QueueNames() }

// BackendNames lists the backends.
func (c *Client) BackendNames() []string { return c.store.BackendNames() }

// Limits returns what the named queue's backend supports, without I/O.
func (c *Client) Limits(queue string) (adapters.Limits, error) {
	q, err := c.queue(queue)
	if err != nil {
		return adapters.Limits{}, err
	}
	return q.Limits(), nil
}

// Close closes every backend.
func (c *Client) Close() error {
	defer c.senders.Wait()
	return c.store.Close()
}

// request makes one call to a backend within [Options.Timeout].
func request[In, Out any](ctx context.Context, c *Client, call func(context.Context, In) (Out, error), in In) (Out, error) {
	if c.options.Timeout == 0 {
		return call(ctx, in)
	}
	bounded, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	out, err := call(bounded, in)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("no answer within %s: %w", c.options.Timeout, err)
	}
	return out, err
}

// within is [request] for a call that returns only an error.
func (c *Client) within(ctx context.Context, call func(context.Context) error) error {
	_, err := request(ctx, c, func(ctx context.Context, _ struct{}) (struct{}, error) { return struct{}{}, call(ctx) }, struct{}{})
	return err
}
