package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/control"
	"github.com/hostler-dev/hostler/internal/registry"
)

// The registry's records. Times are on the store's clock.
type (
	// Host is what a host last said of itself.
	Host = registry.Host
	// HostExecutor is one of a host's executors.
	HostExecutor = registry.Executor
	// Worker is one plugin process.
	Worker = registry.Worker
	// WorkerJob is a job that a worker is running.
	WorkerJob = registry.Job
)

// Pause stops every host from claiming the queue's jobs, within a second and until
// [Client.Resume]. Running jobs finish, and enqueueing goes on.
func (c *Client) Pause(ctx context.Context, queue string) error { return c.setPaused(ctx, queue, true) }

// Resume undoes [Client.Pause].
func (c *Client) Resume(ctx context.Context, queue string) error {
	return c.setPaused(ctx, queue, false)
}

func (c *Client) setPaused(ctx context.Context, queue string, paused bool) error {
	state, _, err := c.store.State(queue)
	if err != nil {
		return err
	}
	return c.within(ctx, func(ctx context.Context) error { return control.SetPaused(ctx, state, queue, paused) })
}

// Hosts returns the hosts in the registries of all backends, oldest first. That
// includes stale ones, for ten minutes after they fall silent.
func (c *Client) Hosts(ctx context.Context) ([]Host, error) {
	var hosts []Host
	err := c.eachState(ctx, func(ctx context.Context, state adapters.State) error {
		found, err := registry.Read(ctx, state)
		hosts = append(hosts, found...)
		return err
	})
	// A host with several backends is in each. Its latest word counts.
	slices.SortFunc(hosts, func(a, b Host) int {
		if a.ID == b.ID {
			return b.Seen.Compare(a.Seen)
		}
		return strings.Compare(a.ID, b.ID)
	})
	return slices.CompactFunc(hosts, func(a, b Host) bool { return a.ID == b.ID }), err
}

// PruneHosts removes stale hosts from the registry and says how many there were.
func (c *Client) PruneHosts(ctx context.Context) (int, error) {
	var ids []string
	err := c.eachState(ctx, func(ctx context.Context, state adapters.State) error {
		pruned, err := registry.Prune(ctx, state)
		ids = append(ids, pruned...)
		return err
	})
	slices.Sort(ids)
	return len(slices.Compact(ids)), err
}

func (c *Client) eachState(ctx context.Context, visit func(context.Context, adapters.State) error) error {
	found := false
	for name, state := range c.store.States() {
		if err := c.within(ctx, func(ctx context.Context) error { return visit(ctx, state) }); err != nil {
			return fmt.Errorf("backend %q: %w", name, err)
		}
		found = true
	}
	if !found {
		return fmt.Errorf("there is no registry: %w", ErrNoState)
	}
	return nil
}

// HasWorkers reports whether any host, on any machine, is taking the queue's jobs.
// Without state it goes by the consumers that the server sees, if the server says.
func (c *Client) HasWorkers(ctx context.Context, queue string) (bool, error) {
	stats, err := c.Stats(ctx, queue)
	if err == nil && !stats.Workers.Known() {
		_, _, err = c.store.State(queue)
	}
	return stats.Workers > 0, err
}

// standing is what one backend's state says of all its queues.
type standing struct {
	orders control.Orders
	hosts  []Host
}

// addStanding fills in Workers and Paused, reading each backend's state once.
func (c *Client) addStanding(ctx context.Context, all []Stats) error {
	read := map[string]*standing{}
	for i := range all {
		stats := &all[i]
		state, backend, err := c.store.State(stats.Name)
		if errors.Is(err, ErrNoState) {
			stats.NoState = true
			continue
		}
		s := read[backend]
		if s == nil && err == nil {
			s = &standing{}
			read[backend] = s
			err = c.within(ctx, func(ctx context.Context) (err error) {
				if s.orders, err = control.Read(ctx, state); err == nil {
					s.hosts, err = registry.Read(ctx, state)
				}
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("queue %q: %w", stats.Name, err)
		}
		stats.Paused, stats.Workers = s.orders[stats.Name].Paused, 0
		for _, host := range s.hosts {
			stats.Workers += Count(host.Capacity(stats.Name))
		}
	}
	return nil
}
