package beanstalkd

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/beanstalkd/go-beanstalk"
	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// normalPriority is what most client libraries put with. Lower is more urgent.
const normalPriority = 1024

// tube is a broker.Channel.
type tube struct {
	backend         *backend
	name, partsName string
	ttr             time.Duration
	// bare says that other programs' jobs are never to be read as frames.
	bare bool

	// turn is held while reserving, and guards the rest.
	turn *semaphore.Weighted
	// watcher is the one connection that watches the tube, so that the server's count
	// of watchers is a count of hosts. Each of former did once, and may hold jobs yet.
	watcher *conn
	former  []*conn
	closed  bool
	// stride is how many reserves to send at once, largest the size of the largest
	// recent job, and taken how many jobs the last claim got.
	stride, largest, taken int
}

func (t *tube) Describe(ctx context.Context) (broker.Facts, error) {
	c, err := t.backend.connection(ctx)
	if err != nil {
		return broker.Facts{}, err
	}
	capacity := c.info.maxJobSize - frameOverhead
	facts := broker.Facts{
		Capacity: capacity, Spare: min(statusReserve, capacity) / 2,
		Room:     func(data []byte) int { return capacity - len(data) },
		Validate: c.info.validateMessage,
	}
	if !c.info.binlog {
		facts.Epoch = c.info.instance
	}
	return facts, nil
}

// validateMessage rejects a bare message that exceeds max-job-size. One with a header
// always fits, since its data can be split.
func (s *serverInfo) validateMessage(m broker.Outgoing) error {
	if m.Header == nil && len(m.Data) > s.maxJobSize {
		return broker.TooLarge(len(m.Data), s.maxJobSize)
	}
	return nil
}

func (t *tube) Send(ctx context.Context, messages []broker.Outgoing) (errs adapters.Errors, err error) {
	c, err := t.backend.connection(ctx)
	if err != nil {
		return nil, err
	}
	puts := make([]putCommand, 0, len(messages))
	sent := make([]int, 0, len(messages))
	for i, m := range messages {
		if err := c.info.validateMessage(m); err != nil {
			errs.Set(i, len(messages), err)
			continue
		}
		var head []byte
		switch limit := c.info.maxJobSize; {
		case m.Header == nil:
		case frameOverhead+len(m.Header)+len(m.Data) <= limit:
			head = frameHead(whole, m.Header)
		default:
			head = frameHead(split, m.Header)
			if m.Data, err = t.putParts(ctx, c, m.Data); errors.Is(err, errDraining) {
				errs.Set(i, len(messages), err)
				continue
			} else if err != nil {
				return nil, err
			}
		}
		priority := min(max(normalPriority-int64(m.Priority), 0), math.MaxUint32)
		puts = append(puts, putCommand{body: slices.Concat(head, m.Data), priority: uint32(priority), delay: m.Delay})
		sent = append(sent, i)
	}
	putErrs, err := t.putJobs(ctx, c, t.name, puts)
	if err != nil {
		return nil, err
	}
	for n, i := range sent {
		errs.Set(i, len(messages), putErrs[n])
	}
	return errs, nil
}

type putCommand struct {
	body     []byte
	priority uint32
	delay    time.Duration
	// jobID is set by a successful put.
	jobID uint64
}

// putJobs stores jobs in the named tube, in order, with t's TTR.
func (t *tube) putJobs(ctx context.Context, c *conn, tubeName string, puts []putCommand) ([]error, error) {
	target := beanstalk.NewTube(c.client, tubeName)
	errs, err := c.pipeline(ctx, len(puts), func(i int) (err error) {
		put := &puts[i]
		if put.body == nil { // for which go-beanstalk sends a malformed command
			put.body = []byte{}
		}
		put.jobID, err = target.Put(put.body, put.priority, roundUpToSeconds(put.delay), t.ttr)
		return err
	})
	for i := range errs {
		if errors.Is(errs[i], beanstalk.ErrDraining) {
			errs[i] = errDraining
		}
	}
	return errs, err
}

var errDraining = errors.New("beanstalkd is in drain mode (SIGUSR1) and rejects every put until it is restarted")

func (t *tube) Count(ctx context.Context) (adapters.Counts, error) {
	c, err := t.backend.connection(ctx)
	if err != nil {
		return adapters.Counts{}, err
	}
	s, err := c.readStats(ctx, beanstalk.NewTube(c.client, t.name).Stats)
	if err != nil && !errors.Is(err, beanstalk.ErrNotFound) { // the server drops a tube that is empty and unused
		return adapters.Counts{}, err
	}
	return adapters.Counts{
		Ready: s.getNumber("current-jobs-ready"), Delayed: s.getNumber("current-jobs-delayed"),
		Running: s.getNumber("current-jobs-reserved"), Watchers: s.getNumber("current-watching"),
	}, nil
}

// Close closes the tube's own connections, after waiting for a reserve in progress. The
// server then drops the watch and makes the jobs that they hold ready.
func (t *tube) Close() error {
	_ = t.turn.Acquire(context.Background(), 1) // fails only if its context ends
	defer t.turn.Release(1)
	for _, c := range append(t.former, t.watcher) {
		if c != nil {
			c.close(errQueueClosed)
		}
	}
	t.watcher, t.former, t.closed = nil, nil, true
	return nil
}

var errQueueClosed = errors.New("the queue is closed")
