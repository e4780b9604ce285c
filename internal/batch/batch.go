// Package batch groups items into batches that are bounded by count and by size.
// A batch is whatever has accumulated, so an idle consumer adds no latency.
package batch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/internal/notify"
)

// Limit bounds one batch. A zero field sets no bound.
type Limit struct {
	Count, Bytes int
}

// Fits reports whether an item of itemBytes may join a batch that has count items
// of totalBytes. The first item always fits.
func (l Limit) Fits(count, totalBytes, itemBytes int) bool {
	return count == 0 || (l.Count == 0 || count < l.Count) && (l.Bytes == 0 || totalBytes+itemBytes <= l.Bytes)
}

// Queue is a FIFO queue with any number of producers and one consumer. The producers
// are responsible for bounding its length.
type Queue[T any] struct {
	limit Limit
	size  func(*T) int
	added notify.Signal

	mu    sync.Mutex
	items []T
}

// NewQueue returns an empty queue. size returns an item's bytes, and may be nil if
// limit.Bytes is 0.
func NewQueue[T any](limit Limit, size func(*T) int) *Queue[T] {
	if size == nil {
		size = func(*T) int { return 0 }
	}
	return &Queue[T]{limit: limit, size: size, added: notify.NewSignal()}
}

// Add appends an item, and never blocks.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	wasEmpty := len(q.items) == 1
	q.mu.Unlock()
	if wasEmpty {
		q.added.Notify()
	}
}

// AddAfter is [Queue.Add] after a delay.
func (q *Queue[T]) AddAfter(item T, delay time.Duration) {
	time.AfterFunc(delay, func() { q.Add(item) })
}

// Requeue puts a batch that failed back at the front. Only the consumer calls it.
func (q *Queue[T]) Requeue(items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = slices.Insert(q.items, 0, items...)
}

// Len returns the number of queued items.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// Take removes the next batch, which may be empty. It overwrites and reuses buffer.
func (q *Queue[T]) Take(buffer []T) []T {
	clear(buffer)
	q.mu.Lock()
	defer q.mu.Unlock()
	count, totalBytes := 0, 0
	for ; count < len(q.items); count++ {
		itemBytes := q.size(&q.items[count])
		if !q.limit.Fits(count, totalBytes, itemBytes) {
			break
		}
		totalBytes += itemBytes
	}
	buffer = append(buffer[:0], q.items[:count]...)
	q.items = slices.Delete(q.items, 0, count)
	return buffer
}

// Next is [Queue.Take], but waits for an item. The batch is empty once ctx has ended.
func (q *Queue[T]) Next(ctx context.Context, buffer []T) []T {
	for ctx.Err() == nil {
		if buffer = q.Take(buffer); len(buffer) > 0 {
			return buffer
		}
		select {
		case <-ctx.Done():
		case <-q.added:
		}
	}
	return nil
}
