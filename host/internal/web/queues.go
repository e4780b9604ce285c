package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/reply"
)

// answerTime is how long a backend has to count its queues or answer a ping. It is
// well inside the time that Prometheus allows a scrape.
const answerTime = 5 * time.Second

// queueRow is a queue's counts, which are all null if there is an Error.
type queueRow struct {
	client.Stats
	Paused *bool `json:"paused"`
	// NoState is set if the queue cannot be paused, and its hosts need be in no registry.
	NoState bool   `json:"no_state,omitempty"`
	Error   string `json:"error,omitempty"`
}

// countQueues asks each backend by itself, so that one which is down hides no other's queues.
func countQueues(ctx context.Context, c *client.Client, queues []config.Queue) []queueRow {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	names, places := map[string][]string{}, map[string]int{}
	for i, q := range queues {
		names[q.Backend], places[q.Name] = append(names[q.Backend], q.Name), i
	}
	rows := make([]queueRow, len(queues))
	var counting sync.WaitGroup
	for backend, names := range names {
		counting.Go(func() {
			all, err := c.AllStats(ctx, names...)
			for i, name := range names {
				if err == nil {
					rows[places[name]] = queueRow{Stats: all[i], Paused: &all[i].Paused, NoState: all[i].NoState}
					continue
				}
				const u = adapters.Unknown
				unknown := client.Stats{Name: name, Backend: backend, Ready: u, Delayed: u, Running: u, Done: u, Dead: u, OldestWait: u, Workers: u}
				rows[places[name]] = queueRow{Stats: unknown, Error: err.Error()}
			}
		})
	}
	counting.Wait()
	return rows
}

// CountQueues returns the counts of the current queues, less those whose backend fails.
func (h *Handler) CountQueues() (counted []client.Stats) {
	s := h.acquire()
	if s == nil {
		return nil
	}
	defer s.requests.Done()
	c, err := s.client()
	if err != nil {
		return nil
	}
	for _, row := range countQueues(h.stopping, c, s.config.Queues) {
		if row.Error == "" {
			counted = append(counted, row.Stats)
		}
	}
	return counted
}

func (c *call) listQueues() error {
	return c.send(http.StatusOK, map[string][]queueRow{"queues": countQueues(c.ctx, c.Client, c.site.config.Queues)})
}

func (c *call) showQueue() error {
	stats, err := c.Stats(c.ctx, c.queue)
	return c.answer(stats, err)
}

// answer sends value, unless there is an error.
func (c *call) answer(value any, err error) error {
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, value)
}

func pauseQueue(paused bool) func(*call) error {
	return func(c *call) error {
		change := c.Resume
		if paused {
			change = c.Pause
		}
		return c.answer(reply.Paused{Name: c.queue, Paused: paused}, change(c.ctx, c.queue))
	}
}

func (c *call) clearQueue() error {
	tally, err := c.Clear(c.ctx, c.queue, c.bulkOptions())
	if limits, _ := c.Limits(c.queue); err == nil && !limits.Browse {
		var stats client.Stats
		if stats, err = c.Stats(c.ctx, c.queue); err == nil && stats.Delayed != 0 {
			err = fmt.Errorf("the delayed jobs are left, since this backend cannot reach them until they are due: %w", errors.ErrUnsupported)
		}
	}
	return c.finishChange(tally, err)
}

func (c *call) ping() error {
	ctx, cancel := context.WithTimeout(c.ctx, answerTime)
	defer cancel()
	var pings []reply.Ping
	for _, health := range c.Ping(ctx) {
		pings = append(pings, reply.NewPing(health))
	}
	return c.send(http.StatusOK, map[string][]reply.Ping{"backends": pings})
}
