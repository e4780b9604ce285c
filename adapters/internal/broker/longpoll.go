package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/internal/clock"
)

// pollTimeout is how much longer than its wait a long poll may take.
const pollTimeout = 3 * tidyTime

var errClosed = errors.New("the queue is closed")

// longPoll is one waiting Receive. It can be neither cancelled, since the server might
// lease a message to nobody, nor awaited once the other channel has returned a job. So
// its claim detaches it, and the next claim adopts it. What it receives while detached
// is released.
type longPoll struct {
	channel Channel
	// done receives the poll when it ends, and is nil while it is detached. It and
	// isAdopted are guarded by longPolls.mu.
	done      chan<- *longPoll
	isAdopted bool

	got []received
	err error
}

// longPolls owns the goroutines of a queue's long polls.
type longPolls struct {
	// lifetime ends when the queue is closed.
	lifetime context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	detached []*longPoll
}

func newLongPolls() *longPolls {
	lifetime, cancel := context.WithCancel(context.Background())
	return &longPolls{lifetime: lifetime, cancel: cancel}
}

func (s *longPolls) hasDetached(channel Channel) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.detached, func(p *longPoll) bool { return p.channel == channel })
}

// detach stops polls from reporting to their claim, unless they have ended already.
func (s *longPolls) detach(polls []*longPoll) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range polls {
		if p.done != nil {
			p.done, s.detached = nil, append(s.detached, p)
		}
	}
}

// finish reports p to its claim, if it has one. With keepDetached it otherwise leaves p
// adoptable, and returns false.
func (s *longPolls) finish(p *longPoll, keepDetached bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case p.done != nil:
		p.done <- p
		p.done = nil
	case keepDetached:
		return false
	default:
		s.detached = slices.DeleteFunc(s.detached, func(other *longPoll) bool { return other == p })
	}
	return true
}

// close waits until the outstanding polls have ended and released their messages.
func (s *longPolls) close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
}

// attachPoll adopts a detached poll of channel, or starts one. done must have room for it.
func (q *queue) attachPoll(channel Channel, request Request, done chan<- *longPoll) *longPoll {
	s := q.polls
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.detached, func(p *longPoll) bool { return p.channel == channel }); i >= 0 {
		p := s.detached[i]
		p.done, p.isAdopted, s.detached = done, true, slices.Delete(s.detached, i, i+1)
		return p
	}
	p := &longPoll{channel: channel}
	if s.lifetime.Err() != nil {
		p.err = errClosed
		done <- p
		return p
	}
	p.done = done
	s.running.Go(func() { q.runPoll(p, request) })
	return p
}

func (q *queue) runPoll(p *longPoll, request Request) {
	lasting, cancel := clock.WithGracePeriod(q.polls.lifetime, request.Wait+tidyTime)
	defer cancel()
	ctx, cancelReceive := context.WithTimeout(lasting, request.Wait+pollTimeout)
	defer cancelReceive()
	p.got, p.err = q.receiveFrom(ctx, p.channel, request)
	if q.polls.finish(p, len(p.got) > 0) {
		return
	}
	// p stays adoptable meanwhile, so that no claim reports an empty queue before the jobs are back.
	ctx, cancelRelease := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancelRelease()
	_, p.err = q.dispatch(ctx, p.got, Request{})
	p.got = nil
	q.polls.finish(p, false)
}

// pollChannels long-polls both channels, and returns as soon as one has messages. An
// empty result means that each channel was empty for a whole poll that began after the
// call did. If ctx ends, it waits for both polls, so that the caller can release everything.
func (q *queue) pollChannels(ctx, lasting context.Context, request Request) (got []received, err error) {
	if ctx.Err() != nil {
		return nil, nil
	}
	deadline, done := time.Now().Add(request.Wait), make(chan *longPoll, 2)
	pending := []*longPoll{q.attachPoll(q.server.Retry, request, done), q.attachPoll(q.server.Main, request, done)}
	collect := func(p *longPoll) {
		pending = slices.DeleteFunc(pending, func(other *longPoll) bool { return other == p })
		if p.isAdopted && len(p.got) > 0 {
			p.got, p.err = restartLeases(lasting, p.got, request.Lease)
		}
		got, err = append(got, p.got...), cmp.Or(err, p.err)
	}
	for len(pending) > 0 && (len(got) == 0 || ctx.Err() != nil) && lasting.Err() == nil {
		select {
		case <-lasting.Done():
		case p := <-done:
			if collect(p); p.isAdopted && p.err == nil && len(got) == 0 && ctx.Err() == nil {
				request.Wait = max(time.Until(deadline), time.Second)
				pending = append(pending, q.attachPoll(p.channel, request, done))
			}
		}
	}
	q.polls.detach(pending)
	for len(done) > 0 {
		collect(<-done)
	}
	return got, err
}

// restartLeases renews the messages of an adopted poll, whose leases may have begun
// before the claim did, or have another length. It omits those that it cannot renew.
func restartLeases(ctx context.Context, messages []received, length time.Duration) (renewed []received, err error) {
	handles := make([]Handle, len(messages))
	for i, r := range messages {
		handles[i] = r.Handle
	}
	requestedAt := time.Now()
	errs, err := messages[0].channel.Touch(ctx, handles, length)
	if err != nil {
		return nil, err
	}
	for i, r := range messages {
		if err = cmp.Or(err, errs.At(i)); errs.At(i) == nil {
			r.requestedAt, r.Lease = requestedAt, length
			renewed = append(renewed, r)
		}
	}
	return renewed, err
}
