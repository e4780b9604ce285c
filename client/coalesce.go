package client

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/hostler-dev/hostler/adapters"
)

// maxFlights is how many requests for single jobs a queue has on their way. With
// two, the server works on one while the next is written; more only make each smaller.
const maxFlights = 2

// coalescer gathers the single jobs that arrive while a queue's requests are on their way.
type coalescer struct {
	mu      sync.Mutex
	flights int
	// groups wait in order. Only the last is joined.
	groups []*group
}

// group is the jobs of several callers that share a request.
type group struct {
	load
	// callers counts those that still wait, and withdrawn lists the places of those
	// that left before the group was sent.
	callers   int
	withdrawn []int
	// abandon ends the request. It is set once the group is sent.
	abandon context.CancelFunc

	done chan struct{}
	errs adapters.Errors
	err  error
}

// pushCoalesced returns the error of one job.
func (c *Client) pushCoalesced(ctx context.Context, q *queue, push adapters.Push) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g, i := q.waiting.join(push)
	if g == nil {
		return c.pushAlone(ctx, q, push)
	}
	select {
	case <-g.done:
	case <-ctx.Done():
		if err := q.waiting.leave(g, i, ctx.Err()); err != nil {
			return err
		}
	}
	if g.err != nil {
		return g.err
	}
	// The withdrawn jobs before this one were not in the request.
	before, _ := slices.BinarySearch(g.withdrawn, i)
	return g.errs.At(i - before)
}

// pushAlone uses a free flight on the caller's own goroutine, and then hands it to
// the groups that formed meanwhile.
func (c *Client) pushAlone(ctx context.Context, q *queue, push adapters.Push) error {
	errs, err := c.push(ctx, q, []adapters.Push{push})
	if q.waiting.keepFlight() {
		c.senders.Go(func() { c.sendGroups(q) })
	}
	if err != nil {
		return err
	}
	return errs.At(0)
}

func (c *Client) sendGroups(q *queue) {
	for {
		ctx, g := q.waiting.next()
		if g == nil {
			return
		}
		g.errs, g.err = c.push(ctx, q, g.pushes)
		g.abandon()
		close(g.done)
		// The callers just woken are likely to be back at once with more.
		runtime.Gosched()
	}
}

// join returns the group that push is now in and its place there, or nil if the
// caller has taken a free flight instead.
func (w *coalescer) join(push adapters.Push) (*group, int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flights < maxFlights {
		w.flights++
		return nil, 0
	}
	if len(w.groups) == 0 || !w.groups[len(w.groups)-1].fits(&push) {
		w.groups = append(w.groups, &group{done: make(chan struct{})})
	}
	g := w.groups[len(w.groups)-1]
	g.add(push)
	g.callers++
	return g, len(g.pushes) - 1
}

// leave gives up the wait for job i of g. It returns nil if the answer is in already.
func (w *coalescer) leave(g *group, i int, cause error) error {
	select {
	case <-g.done:
		return nil
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	g.callers--
	if g.abandon != nil {
		if g.callers == 0 {
			g.abandon()
		}
		return outcomeUnknown(cause)
	}
	g.withdrawn = append(g.withdrawn, i)
	g.pushes[i].Body = nil
	if g.callers == 0 {
		w.groups = slices.DeleteFunc(w.groups, func(other *group) bool { return other == g })
	}
	return cause
}

// keepFlight frees the caller's flight unless a group is waiting for one.
func (w *coalescer) keepFlight() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.groups) == 0 {
		w.flights--
	}
	return len(w.groups) > 0
}

// next seals the oldest group and returns it with its request's context, or frees
// the caller's flight if there is none.
func (w *coalescer) next() (context.Context, *group) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.groups) == 0 {
		w.flights--
		return nil, nil
	}
	g := w.groups[0]
	w.groups = slices.Delete(w.groups, 0, 1)
	slices.Sort(g.withdrawn)
	g.pushes = slices.DeleteFunc(g.pushes, func(push adapters.Push) bool { return push.Body == nil })
	ctx, cancel := context.WithCancel(context.Background())
	g.abandon = cancel
	return ctx, g
}
