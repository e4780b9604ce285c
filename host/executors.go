package host

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/notify"
)

// Check starts each executor's plugin just long enough to have it check its
// settings. Where those are at fault, the error holds a *config.Problems.
func Check(ctx context.Context, cfg *config.Config) error {
	launcher := launch.New(hclog.NewNullLogger())
	defer launcher.Close()
	errs := make([]error, len(cfg.Executors))
	for i, executor := range cfg.Executors {
		_, errs[i] = launcher.Check(ctx, executor)
	}
	return errors.Join(errs...)
}

// executor passes from one generation to the next while its block and plugin are unchanged.
type executor struct {
	Config config.Executor
	Pool   *pool.Pool
	wakeup notify.Signal
}

func (h *Host) newExecutor(cfg config.Executor) *executor {
	e := &executor{Config: cfg, wakeup: notify.NewSignal()}
	options := pool.Options{Executor: cfg, Launcher: h.launcher, Logger: h.logger, OnEvent: h.emit, OnCapacity: e.wakeup.Notify, Loops: &h.shared.Loops}
	for _, other := range h.pools.all() {
		if other.Config.Name == cfg.Name {
			options.Predecessors = append(options.Predecessors, other.Pool)
		}
	}
	e.Pool = pool.New(options)
	h.pools.add(e)
	return e
}

// startExecutors gives g a pool for each executor that has a queue, taking over
// those of old that have not changed. It returns the new ones.
func (h *Host) startExecutors(g, old *generation) (fresh []*executor, err error) {
	for _, cfg := range g.config.Executors {
		if !slices.ContainsFunc(g.config.Queues, func(q config.Queue) bool { return q.Executor == cfg.Name }) {
			continue
		}
		e := old.unchanged(cfg)
		if e == nil {
			e = h.newExecutor(cfg)
			fresh = append(fresh, e)
		}
		g.executors = append(g.executors, e)
	}

	errs := make([]error, len(fresh))
	var starts sync.WaitGroup
	for i, executor := range fresh {
		starts.Go(func() {
			// A new host waits for a plugin that may yet start. A reload does not trade
			// working processes for it.
			err := executor.Pool.Start(h.stopping)
			if _, wrong := errors.AsType[*config.Problems](err); wrong || old != nil {
				errs[i] = err
			} else if err != nil && h.stopping.Err() == nil {
				h.logger.Error("could not start a worker; will try again", "executor", executor.Config.Name, "error", hclog.Quote(err.Error()))
			}
		})
	}
	starts.Wait()
	return fresh, errors.Join(errs...)
}

// unchanged returns g's executor if it can go on serving under cfg. g may be nil.
func (g *generation) unchanged(cfg config.Executor) *executor {
	if g == nil {
		return nil
	}
	for _, executor := range g.executors {
		if executor.Config.Equal(cfg) && !executor.Pool.PluginChanged() {
			return executor
		}
	}
	return nil
}

// poolSet is every pool that has processes, in any generation.
type poolSet struct {
	mu        sync.Mutex
	executors []*executor
}

func (s *poolSet) add(e *executor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.executors = append(s.executors, e)
}

func (s *poolSet) all() []*executor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.executors)
}

// drain waits for the executors' running jobs, or interrupts them once forceStop ends.
func (s *poolSet) drain(forceStop context.Context, executors []*executor) {
	var drains sync.WaitGroup
	for _, e := range executors {
		drains.Go(func() {
			_ = e.Pool.Drain(forceStop) // each interrupted job has its own event
			s.mu.Lock()
			defer s.mu.Unlock()
			s.executors = slices.DeleteFunc(s.executors, func(other *executor) bool { return other == e })
		})
	}
	drains.Wait()
}
