package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// receiptTime is how long a listed job's receipt, and an idle walk, last.
const receiptTime = time.Minute

// deadQueue keeps dead jobs on a channel of their own.
//
// While they fit in one window, each page reads them all, returns them at once and
// picks its part, so listings are in order and hide nothing from each other. Past
// that, a [walk] must hold what it has read in order to reach the rest.
type deadQueue struct {
	queue    *queue
	channel  Channel
	receipts table

	// turn is held by whoever reads the channel, and guards walk.
	turn chan struct{}
	// walk is the one that is between pages, if any.
	walk *walk
}

func newDeadQueue(q *queue) *deadQueue {
	return &deadQueue{queue: q, channel: q.server.Dead, turn: make(chan struct{}, 1)}
}

// parkDelay is how often a parked job is offered to the dead channel again.
const parkDelay = 15 * time.Minute

// isParked reports whether r is a dead job that the dead channel was too small for.
func (r *record) isParked() bool { return !r.died.IsZero() && r.delay > 0 }

// add stores dead jobs. One that is too large for the dead channel is parked: it stays
// among the unfinished jobs, whole, and is never delivered.
func (d *deadQueue) add(ctx context.Context, items []*item) error {
	now := time.Now()
	for _, it := range items {
		it.died = now
	}
	if err := d.queue.replace(ctx, d.channel, items); err != nil {
		return err
	}
	var oversized []*item
	for _, it := range items {
		if _, isRejected := errors.AsType[*job.FieldError](it.err); isRejected && it.lease.channel != d.channel {
			it.err, it.delay = nil, parkDelay
			oversized = append(oversized, it)
		}
	}
	return d.queue.replace(ctx, d.queue.copies, oversized)
}

// position is a dead job's place in the order of a listing.
type position struct {
	died    int64
	message string
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.died, other.died), strings.Compare(p.message, other.message))
}

// A cursor is either the position of the last job shown, or the name of a walk.
const (
	positionFormat = "at:%d:%x"
	walkMark       = "walk:"
)

func (d *deadQueue) list(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return adapters.Page{}, ctx.Err()
	}
	d.receipts.sweep(time.Now())
	w, err := d.resume(ctx, query)
	if err != nil {
		return adapters.Page{}, err
	}
	for len(w.found) == 0 && !w.ended {
		if err := w.read(ctx); err != nil {
			d.endWalk(ctx)
			return adapters.Page{}, err
		}
		if query.ID == "" {
			break
		}
	}
	page, last := d.nextPage(w, query)
	switch {
	case query.ID != "" || w.ended && len(w.found) == 0:
		d.endWalk(ctx)
	case w.ended && w.windows == 1:
		page.Cursor = fmt.Sprintf(positionFormat, last.died, last.message)
		d.endWalk(ctx)
	default:
		page.Cursor = d.pause(w)
	}
	return page, nil
}

// resume returns the walk that the query continues, or a new one in its place.
func (d *deadQueue) resume(ctx context.Context, query adapters.Query) (*walk, error) {
	if strings.HasPrefix(query.Cursor, walkMark) {
		w := d.walk
		if w == nil || w.cursor != query.Cursor {
			return nil, errors.New("the listing was left for a minute, or interrupted by another; start it again")
		}
		w.idle.Stop()
		w.cursor = ""
		for _, token := range w.shown {
			d.receipts.remove(token)
		}
		w.shown = nil
		return w, nil
	}
	w := &walk{dead: d, query: query, held: map[string]Handle{}}
	if query.Cursor != "" {
		w.after = new(position)
		if _, err := fmt.Sscanf(query.Cursor, positionFormat, &w.after.died, &w.after.message); err != nil {
			return nil, fmt.Errorf("malformed cursor %q", query.Cursor)
		}
	}
	d.endWalk(ctx)
	d.walk = w
	return w, nil
}

func (d *deadQueue) nextPage(w *walk, query adapters.Query) (page adapters.Page, last position) {
	page.Now = time.Now()
	for size := 0; len(w.found) > 0 && len(page.Records) < max(query.Limit, 1) && size <= adapters.MaxBatchBytes; w.found = w.found[1:] {
		f := w.found[0]
		token := listedMark + f.message
		d.receipts.put(token, f.lease, page.Now.Add(receiptTime))
		w.shown = append(w.shown, token)
		r := adapters.Record{
			ID: f.lease.id, Token: token,
			Body: f.lease.body(d.queue.name), Status: f.lease.status, State: job.Dead, At: time.UnixMilli(f.died),
		}
		page.Records, last = append(page.Records, r), f.position
		size += len(r.Body) + len(r.Status)
	}
	return page, last
}

// pause keeps a walk for its next page, and returns the cursor for that.
func (d *deadQueue) pause(w *walk) string {
	cursor := walkMark + job.NewID()
	w.cursor = cursor
	w.idle = time.AfterFunc(receiptTime, func() {
		d.turn <- struct{}{}
		defer func() { <-d.turn }()
		if d.walk == w && w.cursor == cursor {
			d.endWalk(context.Background())
		}
	})
	return cursor
}

func (d *deadQueue) endWalk(ctx context.Context) {
	if w := d.walk; w != nil {
		if w.idle != nil {
			w.idle.Stop()
		}
		w.letGo(ctx)
		d.walk = nil
	}
}

func (d *deadQueue) close() {
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	d.endWalk(context.Background())
}

// settle changes listed jobs.
func (d *deadQueue) settle(ctx context.Context, listed []*item) error {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	items := pick(listed, func(it *item) bool { return it.take(&d.receipts) })
	err := applyLeased(items, func(c Channel, handles []Handle) (adapters.Errors, error) { return c.Touch(ctx, handles, walkLease) })
	if err == nil {
		err = d.queue.move(ctx, items)
	}
	giveBack(&d.receipts, items, err)
	var left []Handle
	for _, it := range items {
		if err != nil || it.err != nil {
			left = append(left, it.lease.handle)
		} else if d.walk != nil {
			delete(d.walk.held, strings.TrimPrefix(it.change.Token, listedMark))
		}
	}
	d.letGo(ctx, left)
	return err
}

// letGo returns messages even if ctx has ended. What it fails to return comes back when
// its lease lapses.
func (d *deadQueue) letGo(ctx context.Context, handles []Handle) {
	for chunk := range slices.Chunk(handles, adapters.MaxBatch) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), receiptTime/2)
		_, err := d.channel.Return(ctx, chunk)
		cancel()
		if err != nil {
			return
		}
	}
}
