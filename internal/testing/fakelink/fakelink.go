// Package fakelink puts a connection that can fail between a host and a memory backend,
// for tests that run under testing/synctest.
package fakelink

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
)

// ErrRefused is the error of every call while a link is [Refusing].
var ErrRefused = errors.New("connection refused")

// Mode is how a link treats calls.
type Mode uint8

const (
	// Up passes calls on.
	Up Mode = iota
	// Refusing fails them at once.
	Refusing
	// Silent holds them until the mode changes or their context ends.
	Silent
)

// Link is up when zero. Its exported fields are optional, and are set before first use.
type Link struct {
	// Latency delays every call.
	Latency time.Duration
	// AdjustLimits changes what the queues declare. Without Browse, Extend stores no status.
	AdjustLimits func(*adapters.Limits)
	// CheckPush and CheckChange fail single items. ValidatePush applies CheckPush too.
	CheckPush   func(adapters.Push) error
	CheckChange func(adapters.Change) error
	// OnClaim sees each claim that reaches the store.
	OnClaim func(adapters.Claim)

	mu   sync.Mutex
	mode Mode
}

// SetMode takes effect at once, also for the calls that are being held.
func (l *Link) SetMode(mode Mode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mode = mode
}

func (l *Link) transmit(ctx context.Context) error {
	const pollInterval = 10 * time.Millisecond
	for time.Sleep(l.Latency); ctx.Err() == nil; time.Sleep(pollInterval) {
		l.mu.Lock()
		mode := l.mode
		l.mu.Unlock()
		switch mode {
		case Up:
			return nil
		case Refusing:
			return ErrRefused
		}
	}
	return ctx.Err()
}

func forward[T any](ctx context.Context, l *Link, call func() (T, error)) (result T, err error) {
	if err = l.transmit(ctx); err != nil {
		return result, err
	}
	return call()
}

// Driver opens "SCHEME:NAME" as "memory:NAME", through the link.
func (l *Link) Driver(scheme string) adapters.Driver {
	return adapters.Driver{Schemes: []string{scheme}, Open: func(options adapters.Options) (adapters.Backend, error) {
		options.URL = "memory" + options.URL[len(scheme):]
		inner, err := memory.Driver().Open(options)
		return backend{inner, l}, err
	}}
}

type backend struct {
	adapters.Backend
	link *Link
}

func (b backend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	inner, err := b.Backend.Queue(options)
	return b.link.Wrap(inner), err
}

func (b backend) State() adapters.State { return state{b.Backend.State(), b.link} }

type state struct {
	adapters.State
	link *Link
}

func (s state) Read(ctx context.Context, keys ...string) (adapters.Snapshot, error) {
	return forward(ctx, s.link, func() (adapters.Snapshot, error) { return s.State.Read(ctx, keys...) })
}

func (s state) Scan(ctx context.Context, prefix, after string, limit int) (adapters.Snapshot, error) {
	return forward(ctx, s.link, func() (adapters.Snapshot, error) { return s.State.Scan(ctx, prefix, after, limit) })
}

func (s state) Swap(ctx context.Context, swaps ...adapters.Swap) ([]string, error) {
	return forward(ctx, s.link, func() ([]string, error) { return s.State.Swap(ctx, swaps...) })
}

// Wrap returns inner as it is seen through the link.
func (l *Link) Wrap(inner adapters.Queue) adapters.Queue { return queue{inner, l} }

type queue struct {
	adapters.Queue
	link *Link
}

func (q queue) Limits() adapters.Limits {
	limits := q.Queue.Limits()
	if q.link.AdjustLimits != nil {
		q.link.AdjustLimits(&limits)
	}
	return limits
}

func (q queue) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	return forward(ctx, q.link, func() (adapters.Batch, error) {
		if q.link.OnClaim != nil {
			q.link.OnClaim(claim)
		}
		return q.Queue.Claim(ctx, claim)
	})
}

func (q queue) Extend(ctx context.Context, extensions []adapters.Extension, lease time.Duration) (adapters.Errors, error) {
	for i := range extensions {
		if !q.Limits().Browse {
			extensions[i].Status = nil
		}
	}
	return forward(ctx, q.link, func() (adapters.Errors, error) { return q.Queue.Extend(ctx, extensions, lease) })
}

func (q queue) Count(ctx context.Context) (adapters.Counts, error) {
	return forward(ctx, q.link, func() (adapters.Counts, error) { return q.Queue.Count(ctx) })
}

func (q queue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	return forward(ctx, q.link, func() (adapters.Page, error) { return q.Queue.List(ctx, query) })
}

func (q queue) Push(ctx context.Context, pushes []adapters.Push) (adapters.Errors, error) {
	return forward(ctx, q.link, func() (adapters.Errors, error) { return applyEach(ctx, pushes, q.link.CheckPush, q.Queue.Push) })
}

func (q queue) ValidatePush(ctx context.Context, pushes []adapters.Push) (adapters.Errors, error) {
	return applyEach(ctx, pushes, q.link.CheckPush, func(context.Context, []adapters.Push) (adapters.Errors, error) { return nil, nil })
}

func (q queue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	return forward(ctx, q.link, func() (adapters.Errors, error) { return applyEach(ctx, changes, q.link.CheckChange, q.Queue.Settle) })
}

// applyEach applies the items that pass check, which may be nil.
func applyEach[T any](ctx context.Context, items []T, check func(T) error, apply func(context.Context, []T) (adapters.Errors, error)) (adapters.Errors, error) {
	if check == nil {
		return apply(ctx, items)
	}
	var errs adapters.Errors
	for i, item := range items {
		if errs.Set(i, len(items), check(item)); errs.At(i) != nil {
			continue
		}
		itemErrs, err := apply(ctx, items[i:i+1])
		if err != nil {
			return nil, err
		}
		errs.Set(i, len(items), itemErrs.At(0))
	}
	return errs, nil
}

// NewQueue returns a memory queue with jobCount ready jobs, whose ids count from "0".
func NewQueue(t *testing.T, jobCount int) adapters.Queue {
	t.Helper()
	backend, err := adapters.Open([]adapters.Driver{memory.Driver()}, adapters.Options{URL: "memory:"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = backend.Close() })
	pushes := make([]adapters.Push, jobCount)
	for i := range pushes {
		pushes[i] = adapters.Push{ID: strconv.Itoa(i), Body: []byte("body")}
	}
	queue, err := backend.Queue(adapters.QueueOptions{Name: "q"})
	if err == nil {
		_, err = queue.Push(t.Context(), pushes)
	}
	if err != nil {
		t.Fatal(err)
	}
	return queue
}

// Count returns the counts of queue.
func Count(t *testing.T, queue adapters.Queue) adapters.Counts {
	t.Helper()
	counts, err := queue.Count(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return counts
}

// RunInBackground runs loop until the test ends, and waits for it then.
func RunInBackground(t *testing.T, loop func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { loop(t.Context()) })
	t.Cleanup(running.Wait)
}
