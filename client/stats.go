package client

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
)

// Count is a number of jobs, or adapters.Unknown if the backend cannot tell. That
// is null in JSON.
type Count int64

// Known reports whether the backend could tell.
func (n Count) Known() bool { return n >= 0 }

// MarshalJSON implements [json.Marshaler].
func (n Count) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(int64(n))
}

// Age is how long something has waited, or adapters.Unknown. In JSON it is a
// number of seconds, or null.
type Age time.Duration

// Known reports whether the backend could tell.
func (a Age) Known() bool { return a >= 0 }

// MarshalJSON implements [json.Marshaler].
func (a Age) MarshalJSON() ([]byte, error) {
	if !a.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(time.Duration(a).Milliseconds()) / 1000)
}

// Stats is the size of a queue.
type Stats struct {
	Name    string `json:"name"`
	Backend string `json:"backend"`
	Ready   Count  `json:"ready"`
	Delayed Count  `json:"delayed"`
	Running Count  `json:"running"`
	// Done counts the finished jobs that are still kept.
	Done Count `json:"done"`
	Dead Count `json:"dead"`
	// OldestWait is how long the longest-waiting ready job has been due.
	OldestWait Age `json:"oldest_wait_seconds"`
	// Workers is how many plugin processes the fleet's hosts have, or would start, for
	// the queue. Without state it is how many consumers the server itself sees.
	Workers Count `json:"workers"`
	Paused  bool  `json:"paused"`
	// NoState is set if no backend holds the queue's state, so that it cannot be paused.
	NoState bool `json:"-"`
}

// Stats counts a queue's jobs. It is cheap enough to call every second.
func (c *Client) Stats(ctx context.Context, queue string) (Stats, error) {
	all, err := c.AllStats(ctx, queue)
	if err != nil {
		return Stats{}, err
	}
	return all[0], nil
}

func (c *Client) count(ctx context.Context, queue string) (Stats, error) {
	q, err := c.queue(queue)
	if err != nil {
		return Stats{}, err
	}
	n, err := request(ctx, c, func(ctx context.Context, store adapters.Queue) (adapters.Counts, error) { return store.Count(ctx) }, q.Queue)
	if err != nil {
		return Stats{}, fmt.Errorf("queue %q: %w", queue, err)
	}
	return Stats{
		Name: queue, Backend: q.backend, OldestWait: Age(n.OldestWait), Workers: Count(n.Watchers),
		Ready: Count(n.Ready), Delayed: Count(n.Delayed), Running: Count(n.Running), Done: Count(n.Done), Dead: Count(n.Dead),
	}, nil
}

// AllStats returns the [Stats] of several queues in the order given, or of every
// declared one if none is named.
func (c *Client) AllStats(ctx context.Context, queues ...string) ([]Stats, error) {
	const atOnce = 8 // enough to hide a distant server's delay without emptying a connection pool
	if len(queues) == 0 {
		queues = c.QueueNames()
	}
	all := make([]Stats, len(queues))
	group, counting := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, name := range queues {
		group.Go(func() (err error) {
			all[i], err = c.count(counting, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return all, c.addStanding(ctx, all)
}
