package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	// windowSize and windowBytes bound what a listing keeps in memory.
	windowSize  = 2 * adapters.MaxBatch
	windowBytes = 4 * adapters.MaxBatchBytes
	// walkLease must outlast a walk, and is how long a crashed one can hide dead jobs.
	walkLease = 10 * time.Minute
)

// walk reads the dead channel a window at a time.
type walk struct {
	dead  *deadQueue
	query adapters.Query
	after *position

	// held has every message that was read and not settled, by its id.
	held map[string]Handle
	// found has the jobs that match and are still to be shown.
	found   []found
	windows int
	ended   bool

	// Between pages: the cursor for the next, the tokens of the last, and the timer
	// that ends the walk if it is abandoned.
	cursor string
	shown  []string
	idle   *time.Timer
}

type found struct {
	position
	lease *lease
}

// read takes in the next window. Where it can tell that another process holds some of
// the jobs, it waits for them rather than leave them out.
func (w *walk) read(ctx context.Context) error {
	const timeout, maxPause = 10 * time.Second, 100 * time.Millisecond
	// Even a long poll is occasionally empty while there are messages.
	const maxEmptyPolls = 3
	w.windows++
	for deadline, attempt := time.Now().Add(timeout), 1; ; attempt++ {
		passStart := time.Now()
		if err := w.fill(ctx); err != nil {
			return err
		}
		if !w.ended || w.query.ID != "" && len(w.found) > 0 {
			break
		}
		counts, err := w.dead.channel.Count(ctx)
		if err != nil {
			return err
		}
		if !w.dead.queue.server.ExactCounts {
			if counts.Ready+counts.Running <= int64(len(w.held)) || attempt == maxEmptyPolls {
				break
			}
			w.ended = false
			continue
		}
		if counts.Ready == 0 && counts.Running <= int64(len(w.held)) {
			break
		}
		if time.Now().After(deadline) {
			return errors.New("another process is listing this queue's dead jobs; try again when it has finished")
		}
		if w.ended = false; w.windows == 1 { // the other may be waiting for these
			w.letGo(ctx)
			w.found = nil
		}
		// Listings keep colliding unless the delay can exceed the duration of the others' passes.
		if !clock.Sleep(ctx, min(rand.N(maxPause+4*time.Since(passStart)), time.Until(deadline))) {
			return ctx.Err()
		}
	}
	slices.SortFunc(w.found, func(a, b found) int { return w.compare(a.position, b.position) })
	return nil
}

func (w *walk) fill(ctx context.Context) error {
	lasting, cancel := clock.WithGracePeriod(ctx, tidyTime)
	defer cancel()
	for count, size := 0, 0; count < windowSize && size < windowBytes && !w.ended; {
		messages, err := w.dead.channel.Receive(lasting, Request{
			Max: adapters.MaxBatch, MaxBytes: adapters.MaxBatchBytes, Lease: walkLease, Thorough: true,
		})
		for i := range messages {
			size += len(messages[i].Header) + len(messages[i].Data)
			w.add(&messages[i])
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		count += len(messages)
		w.ended = len(messages) == 0
	}
	return nil
}

func (w *walk) add(m *Message) {
	_, seen := w.held[m.ID]
	w.held[m.ID] = m.Handle
	l := &lease{record: read(m, false), channel: w.dead.channel, handle: m.Handle, length: receiptTime}
	// An earlier listing's receipt stays good, but only the newest handle is.
	w.dead.receipts.update(listedMark+m.ID, l, time.Now().Add(receiptTime))
	died := l.died
	if died.IsZero() {
		died = m.Sent
	}
	at, query := position{died.UnixMilli(), m.ID}, w.query
	switch {
	case seen, query.ID != "" && query.ID != l.id, w.after != nil && w.compare(at, *w.after) <= 0:
	case !query.Before.IsZero() && died.After(query.Before), !query.After.IsZero() && !died.After(query.After):
	default:
		w.found = append(w.found, found{at, l})
	}
}

func (w *walk) compare(a, b position) int {
	if w.query.Reverse {
		return b.compare(a)
	}
	return a.compare(b)
}

func (w *walk) letGo(ctx context.Context) {
	w.dead.letGo(ctx, slices.Collect(maps.Values(w.held)))
	clear(w.held)
}
