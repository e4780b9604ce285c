package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// Health is what [Client.Ping] found at one backend.
type Health struct {
	adapters.Health
	Backend string
	// Took includes connecting, the first time.
	Took time.Duration
	Err  error
}

// Ping reaches the named backends at once, or all if none is named, and looks for
// settings that lose jobs.
func (c *Client) Ping(ctx context.Context, backends ...string) []Health {
	if len(backends) == 0 {
		backends = c.BackendNames()
	}
	all := make([]Health, len(backends))
	var pings sync.WaitGroup
	for i, name := range backends {
		pings.Go(func() {
			h := &all[i]
			h.Backend = name
			backend, err := c.store.Backend(name)
			if err == nil {
				start := time.Now()
				h.Health, err = backend.Ping(ctx)
				h.Took = time.Since(start)
			}
			h.Err = err
		})
	}
	pings.Wait()
	return all
}

// Migrate creates or upgrades every backend's store. It is safe to run at any time,
// and from many processes at once.
func (c *Client) Migrate(ctx context.Context) error {
	for _, name := range c.BackendNames() {
		backend, err := c.store.Backend(name)
		if err == nil {
			err = backend.Migrate(ctx)
		}
		if err != nil {
			return fmt.Errorf("backend %q: %w", name, err)
		}
	}
	return nil
}
