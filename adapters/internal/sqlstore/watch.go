package sqlstore

import (
	"context"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters/internal/watch"
	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	// pollEvery is how often to look for other processes' pushes. It is most of what an idle host costs.
	pollEvery = 100 * time.Millisecond
	// pollTimeout gives up on a connection whose server has vanished without closing it.
	pollTimeout = 10 * time.Second
)

// watcher serves every Watch of a store from one poll, which runs while there is any.
type watcher struct {
	watch.Set
	store *Store

	mu sync.Mutex
	// calls counts the Watch calls under way.
	calls int
	stop  context.CancelFunc
	wg    sync.WaitGroup
}

func (q *queue) Watch(ctx context.Context, wake func()) {
	w := &q.store.watcher
	defer w.Add(q.name, wake)()
	w.join()
	defer w.leave()
	select {
	case <-ctx.Done():
	case <-q.store.life.Done():
	}
}

func (w *watcher) join() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calls++; w.calls == 1 {
		w.start()
	}
}

func (w *watcher) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calls--; w.calls == 0 {
		w.stop()
	}
}

func (w *watcher) start() {
	ctx, stop := context.WithCancel(w.store.life)
	if w.stop = stop; ctx.Err() != nil {
		return
	}
	w.wg.Go(func() { w.poll(ctx) })
	if notifier, ok := w.store.db.(Notifier); ok {
		w.wg.Go(func() { notifier.Listen(ctx, w.Wake) })
	}
}

// close waits for the goroutines, once the store's life has ended.
func (w *watcher) close() {
	w.mu.Lock()
	started := w.stop != nil
	w.mu.Unlock()
	if started {
		w.wg.Wait()
	}
}

// poll wakes the queues whose arrivals have changed. While none do, it reads one number.
func (w *watcher) poll(ctx context.Context) {
	var seenTotal int64
	seen := map[string]int64{}
	for {
		wait := pollEvery
		var total int64
		current := map[string]int64{}
		limited, cancel := context.WithTimeout(ctx, pollTimeout)
		err := w.store.read(limited, func(t *tx) error {
			t.query(Into(&total), "SELECT COALESCE(SUM(arrivals), 0) FROM {counts}")
			if err := t.flush(); err != nil || total == seenTotal {
				return err
			}
			t.query(func(r Row) error {
				var name []byte
				var n int64
				err := r.Scan(&name, &n)
				current[string(name)] = n
				return err
			}, "SELECT queue, SUM(arrivals) FROM {counts} GROUP BY queue")
			return t.flush()
		})
		cancel()
		if err != nil {
			// Claims report the outage. After it, wake every queue that has had a job.
			seenTotal, seen, wait = 0, nil, 5*wait
		} else if total != seenTotal {
			for name, n := range current {
				if n != seen[name] {
					w.Wake(name)
				}
			}
			seenTotal, seen = total, current
		}
		if !clock.Sleep(ctx, wait) {
			return
		}
	}
}

// announce tells of the arrivals in a transaction that has committed.
func (s *Store) announce(tallies map[string]*tally) {
	for name, c := range tallies {
		if c[arrivals] == 0 {
			continue
		}
		if mark, ok := s.bookmarks.Load(name); ok && c[ready] > 0 {
			mark.(*bookmark).drop()
		}
		s.watcher.Wake(name)
		if notifier, ok := s.db.(Notifier); ok {
			notifier.Notify(name)
		}
	}
}
