package broker

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	fakeMaxLease = 12 * time.Hour
	fakeLongPoll = 2 * time.Second
)

// fakeChannel behaves as an SQS queue does, on the clock of a synctest bubble. With
// isOrdered it is a FIFO queue that has one group.
type fakeChannel struct {
	sink
	isOrdered   bool
	sendLatency time.Duration

	mu                      sync.Mutex
	messages                []*fakeMessage
	sendCount, receiveCount int
}

type fakeMessage struct {
	Message
	visibleAt, receivedAt time.Time
	receiveCount          int
}

func (*fakeMessage) Broken() context.Context { return nil }

func (c *fakeChannel) Send(ctx context.Context, messages []Outgoing) (adapters.Errors, error) {
	if c.sendLatency > 0 && !clock.Sleep(ctx, c.sendLatency) {
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range messages {
		c.sendCount++
		c.messages = append(c.messages, &fakeMessage{
			ID: strconv.Itoa(c.sendCount), Header: m.Header, Data: m.Data, Sent: time.Now(), visibleAt: time.Now().Add(m.Delay),
		})
	}
	return nil, nil
}

func (c *fakeChannel) Receive(_ context.Context, request Request) ([]Message, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receiveCount++
	for deadline := time.Now().Add(request.Wait); ; {
		for _, m := range c.messages {
			if !m.visibleAt.After(time.Now()) {
				m.Handle, m.Lease, m.Lapses, m.Age = m, request.Lease, m.receiveCount, time.Since(m.Sent)
				m.receiveCount, m.receivedAt, m.visibleAt = m.receiveCount+1, time.Now(), time.Now().Add(request.Lease)
				return []Message{m.Message}, nil
			}
			if c.isOrdered {
				break
			}
		}
		if !time.Now().Before(deadline) {
			return nil, nil
		}
		c.mu.Unlock()
		time.Sleep(10 * time.Millisecond)
		c.mu.Lock()
	}
}

func (c *fakeChannel) Touch(_ context.Context, handles []Handle, lease time.Duration) (adapters.Errors, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, handle := range handles {
		handle.(*fakeMessage).visibleAt = time.Now().Add(lease)
	}
	return nil, nil
}

func (c *fakeChannel) Delete(_ context.Context, handles []Handle) (adapters.Errors, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.messages = slices.DeleteFunc(c.messages, func(m *fakeMessage) bool { return slices.Contains(handles, Handle(m)) })
	return nil, nil
}

func (c *fakeChannel) countReceives() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.receiveCount
}

type fakePinner struct{ *fakeChannel }

func (fakePinner) Pin(handle Handle) (string, time.Time) {
	m := handle.(*fakeMessage)
	return m.ID, m.receivedAt.Add(fakeMaxLease)
}

func (c fakePinner) Unpin(_ context.Context, tokens []string) (errs adapters.Errors, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, token := range tokens {
		index := slices.IndexFunc(c.messages, func(m *fakeMessage) bool { return m.ID == token && m.visibleAt.After(time.Now()) })
		if index < 0 {
			errs.Set(i, len(tokens), adapters.ErrStale)
		} else {
			c.messages = slices.Delete(c.messages, index, index+1)
		}
	}
	return errs, nil
}

// fakeQueue is a queue on two fake channels, with shorthands that fail the test on an error.
type fakeQueue struct {
	*queueHandle
	t           *testing.T
	main, retry *fakeChannel
}

func openFakeQueue(t *testing.T, isOrdered bool) *fakeQueue {
	q := &fakeQueue{t: t, main: &fakeChannel{isOrdered: isOrdered}, retry: new(fakeChannel)}
	server := Server{
		Main: q.main, Retry: q.retry, MaxDelay: 15 * time.Minute,
		Limits: adapters.Limits{MaxLease: fakeMaxLease, LongPoll: fakeLongPoll, Approximate: true},
	}
	if isOrdered {
		server.Main = fakePinner{q.main}
	}
	queues, err := NewQueues(adapters.Options{})
	q.check(nil, err)
	handle, err := queues.Open(adapters.QueueOptions{Name: "q"}, func(adapters.QueueOptions) (Server, error) { return server, nil })
	q.check(nil, err)
	q.queueHandle = handle.(*queueHandle)
	t.Cleanup(queues.Close)
	return q
}

func (q *fakeQueue) check(errs adapters.Errors, err error) {
	q.t.Helper()
	if errs != nil || err != nil {
		q.t.Fatal(errs, err)
	}
}

// storeJobs sends jobs to channel, each visible after delay.
func (q *fakeQueue) storeJobs(channel *fakeChannel, delay time.Duration, ids ...string) {
	for _, id := range ids {
		q.check(channel.Send(q.t.Context(), []Outgoing{{Header: (&record{id: id}).header(), Delay: delay}}))
	}
}

// expectClaim claims one job, which must have the expected id, or none if that is "".
func (q *fakeQueue) expectClaim(expected string, lease, wait time.Duration) (d adapters.Delivery) {
	q.t.Helper()
	batch, err := q.Claim(q.t.Context(), adapters.Claim{Max: 1, Lease: lease, Wait: wait})
	if q.check(nil, err); len(batch.Deliveries) > 0 {
		d = batch.Deliveries[0]
	}
	if d.ID != expected || len(batch.Deliveries) > 1 {
		q.t.Fatalf("the claim returned %d jobs, the first %q; expected %q", len(batch.Deliveries), d.ID, expected)
	}
	return d
}

func (q *fakeQueue) settleJob(d adapters.Delivery, action adapters.Action, delay time.Duration) {
	q.t.Helper()
	q.check(q.Settle(q.t.Context(), []adapters.Change{{Receipt: d.Receipt, Action: action, Delay: delay}}))
}
