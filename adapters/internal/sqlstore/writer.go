package sqlstore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/internal/batch"
)

// The write lock of a SingleWriter has no queue: whoever asks when it is free gets
// it. So a process that waits asks often, and one that keeps writing leaves gaps.
const (
	askEvery   = time.Millisecond
	longestRun = 100 * time.Millisecond
	gap        = 3 * time.Millisecond
)

// sharedWriter runs the calls that are waiting in one transaction, so that they
// share its sync to disk.
type sharedWriter struct {
	store *Store

	waiting *batch.Queue[*call]

	mu      sync.Mutex
	running bool
	wg      sync.WaitGroup

	// runStart and lastEnd bound the latest run of transactions with no gap in it.
	runStart, lastEnd time.Time
}

type call struct {
	f    func(*tx) error
	done chan error
	// taken is set by whichever comes first: the writer, or the cancellation of the call.
	taken atomic.Bool
}

func newSharedWriter(s *Store) *sharedWriter {
	// This bounds how long other processes wait for the lock.
	const maxSharedCalls = 64
	return &sharedWriter{store: s, waiting: batch.NewQueue[*call](batch.Limit{Count: maxSharedCalls}, nil)}
}

// do gives up with ctx only while f has not begun. By then the lock is held, so the
// rest is short.
func (w *sharedWriter) do(ctx context.Context, f func(*tx) error) error {
	c := &call{f: f, done: make(chan error, 1)}
	w.mu.Lock()
	if w.store.life.Err() != nil {
		w.mu.Unlock()
		return errClosed
	}
	w.waiting.Add(c)
	if !w.running {
		w.running = true
		w.wg.Go(w.run)
	}
	w.mu.Unlock()

	select {
	case err := <-c.done:
		return err
	case <-ctx.Done():
	}
	if !c.taken.Swap(true) {
		c.f = nil // c stays queued, and must not retain its jobs
		return ctx.Err()
	}
	return <-c.done
}

func (w *sharedWriter) run() {
	for {
		w.mu.Lock()
		if w.waiting.Len() == 0 {
			w.running = false
			w.mu.Unlock()
			return
		}
		w.mu.Unlock()
		w.leaveGap()
		w.commit()
		w.lastEnd = time.Now()
	}
}

func (w *sharedWriter) leaveGap() {
	idle := time.Since(w.lastEnd)
	if idle < gap && time.Since(w.runStart) < longestRun {
		return
	}
	time.Sleep(gap - min(idle, gap))
	w.runStart = time.Now()
}

func (w *sharedWriter) commit() {
	var calls []*call
	// No caller's context may interrupt a transaction that others share.
	err := w.store.attempt(context.Background(), true, func(t *tx) error {
		if w.store.life.Err() != nil {
			return errClosed
		}
		if err := t.flush(); err != nil {
			return err
		}
		calls = w.take()
		for _, c := range calls {
			if err := c.f(t); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && calls == nil {
		if w.store.life.Err() == nil && w.store.dialect.Retryable(err) {
			w.waiting.Requeue(slices.DeleteFunc(w.waiting.Take(nil), func(c *call) bool { return c.taken.Load() }))
			time.Sleep(askEvery)
			return
		}
		calls = w.take()
	} else if err != nil && len(calls) > 1 {
		// The fault may be that of one call, so each gets a transaction to itself.
		for _, c := range calls {
			c.done <- w.store.attempt(context.Background(), true, c.f)
		}
		return
	}
	for _, c := range calls {
		c.done <- err
	}
}

// take removes the calls for one transaction, without those that were cancelled.
func (w *sharedWriter) take() []*call {
	return slices.DeleteFunc(w.waiting.Take(nil), func(c *call) bool { return c.taken.Swap(true) })
}

// close waits for the writer, once the store's life has ended.
func (w *sharedWriter) close() {
	w.mu.Lock()
	running := w.running
	w.mu.Unlock()
	if running {
		w.wg.Wait()
	}
}
