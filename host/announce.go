package host

import (
	"context"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/registry"
)

const (
	// announceInterval is how far behind the record of a busy host may be.
	announceInterval = 500 * time.Millisecond
	announceTimeout  = 2 * time.Second
)

// findRegistries returns, by backend, the state of each worked queue. A host that works
// none is announced wherever its queues' state is.
func (g *generation) findRegistries() map[string]adapters.State {
	queues := g.workedNames()
	if len(queues) == 0 {
		queues = g.store.QueueNames()
	}
	states := map[string]adapters.State{}
	for _, queue := range queues {
		if state, backend, err := g.store.State(queue); err == nil {
			states[backend] = state
		}
	}
	return states
}

// announce writes the host's record until ctx ends, and then removes it unless a reload has
// replaced g. A failure is only logged, because work does not depend on the registry.
func (h *Host) announce(ctx context.Context, g *generation, backend string, state adapters.State) {
	// A write that ctx cut short could be applied after the record has been removed.
	call := func(write func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), announceTimeout)
		defer cancel()
		return write(ctx)
	}
	var writtenAt time.Time
	var writtenEventCount int64
	var lastErr error
	for active := true; active; active = clock.Sleep(ctx, announceInterval) {
		eventCount := h.eventCount.Load()
		if eventCount == writtenEventCount && time.Since(writtenAt) < registry.Heartbeat-announceInterval {
			continue
		}
		writtenEventCount, writtenAt = eventCount, time.Now()
		err := call(func(ctx context.Context) error { return registry.Write(ctx, state, h.record()) })
		if err != nil && lastErr == nil {
			h.logger.Warn("cannot write to the registry", "backend", backend, "error", err)
		}
		lastErr = err
	}
	if h.current.Load() == g {
		// If this fails, the record goes stale and then expires.
		_ = call(func(ctx context.Context) error { return registry.Remove(ctx, state, h.id) })
	}
}
