package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Healthy returns nil once every loop that claims, runs or settles jobs has shown
// that it is not stuck. If ctx ends first, the error names one that has not. Waiting
// for a backend or for a slow job is not being stuck.
func (h *Host) Healthy(ctx context.Context) error { return h.shared.Loops.Check(ctx) }

// Ready reports whether the host has started, is not draining, can reach its backends,
// and can start workers.
func (h *Host) Ready() bool { return h.checkReadiness() == nil }

// checkReadiness leaves out the underlying errors, since /readyz needs no token.
func (h *Host) checkReadiness() error {
	g := h.current.Load()
	if g == nil || h.stopping.Err() != nil {
		return errors.New("the host is starting or draining")
	}
	for _, name := range g.store.BackendNames() {
		if up, _ := h.shared.Backends.Backend(name).GetStatus(); !up {
			return fmt.Errorf("backend %q is failing", name)
		}
	}
	if len(g.executors) > 0 && h.launcher.CheckResources() != nil {
		return errors.New("the machine lacks the temporary space or the file descriptors to start workers")
	}
	for _, e := range g.executors {
		if e.Pool.Fault() != nil {
			return fmt.Errorf("executor %q cannot start workers", e.Config.Name)
		}
	}
	return nil
}

// probeBackends keeps the backends' health current while no job causes a call. A backend
// that is up is pinged only if the host works it, or works none, and something can ask.
func (h *Host) probeBackends(ctx context.Context, g *generation) {
	workedBackends := g.workedBackends()
	for _, name := range g.store.BackendNames() {
		isWatched := g.listener != nil && (len(workedBackends) == 0 || slices.Contains(workedBackends, name))
		g.background.Go(func() {
			h.shared.Backends.Backend(name).Probe(ctx, isWatched, func(ctx context.Context) error { return g.client.Ping(ctx, name)[0].Err })
		})
	}
}
