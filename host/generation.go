package host

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/dispatch"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/scheduler"
	"github.com/hostler-dev/hostler/host/internal/web"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/store"
)

// generation is the host under one configuration. After a reload the old one
// lives on until its last job is settled.
type generation struct {
	config     *config.Config
	client     *client.Client
	store      *store.Store
	executors  []*executor
	dispatcher *dispatch.Dispatcher
	// listener is nil without a listen address.
	listener *web.Listener

	// What starts new work ends when the generation is retired. Announcing goes on
	// through a last generation's drain.
	stopStarting, stopAnnouncing context.CancelFunc
	background                   sync.WaitGroup
}

// prepare does everything for a configuration that can fail, and claims nothing.
func (h *Host) prepare(cfg *config.Config, old *generation) (*generation, error) {
	c, s, err := client.NewWithStore(cfg.ClientOptions(), &h.adapters)
	if err != nil {
		return nil, err
	}
	g := &generation{config: cfg, client: c, store: s}
	if err := h.listen(g, old); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	fresh, err := h.startExecutors(g, old)
	if err == nil {
		executors := make([]dispatch.Executor, len(g.executors))
		for i, e := range g.executors {
			executors[i] = dispatch.Executor{Config: e.Config, Pool: e.Pool, Wakeup: e.wakeup}
		}
		g.dispatcher, err = dispatch.New(&h.shared, cfg, c, s, executors)
	}
	if err != nil {
		g.unlisten(old)
		h.pools.drain(h.hurry, fresh)
		return nil, errors.Join(err, c.Close())
	}
	return g, nil
}

func (h *Host) activate(g *generation) {
	h.limitJobs(g.config.Host.Rotate)
	h.current.Store(g)
	g.dispatcher.Start()

	var starting, announcing context.Context
	starting, g.stopStarting = context.WithCancel(context.Background())
	announcing, g.stopAnnouncing = context.WithCancel(context.Background())
	h.serve(g)
	for _, backend := range g.workedBackends() {
		g.background.Go(func() { h.warnOfRisks(starting, g.client, backend) })
	}
	for backend, state := range g.findRegistries() {
		g.background.Go(func() { h.announce(announcing, g, backend, state) })
	}
	h.probeBackends(starting, g)
	if !h.options.NoSchedules {
		g.background.Go(func() {
			scheduler.Run(starting, scheduler.Options{
				Client: g.client, Store: g.store, Keys: g.config.Keys, Schedules: g.config.Schedules, Logger: h.logger, OnEvent: h.emit,
			})
		})
	}
}

// retire winds g down in the background. next is nil if the host is stopping.
func (h *Host) retire(g, next *generation) {
	g.dispatcher.StopClaiming()
	g.stopStarting()
	unused := slices.Clone(g.executors)
	if next != nil {
		h.current.Store(next)
		g.stopAnnouncing()
		unused = slices.DeleteFunc(unused, func(e *executor) bool { return slices.Contains(next.executors, e) })
	}
	for _, e := range unused {
		e.Pool.StopAccepting()
	}
	h.retiring.Go(func() {
		h.pools.drain(h.hurry, unused)
		if err := g.dispatcher.Finish(h.hurry, h.abandon); err != nil {
			h.unsettled.Store(&err)
		}
		g.stopAnnouncing()
		g.background.Wait()
		if err := g.client.Close(); err != nil {
			h.logger.Debug("cannot close a backend", "error", err)
		}
	})
}

// warnOfRisks says once, when the backend can be reached, how it is set up to lose jobs.
func (h *Host) warnOfRisks(ctx context.Context, c *client.Client, backend string) {
	const retry = 5 * time.Second
	for {
		call, cancel := context.WithTimeout(ctx, health.CallTimeout)
		ping := c.Ping(call, backend)[0]
		cancel()
		for _, risk := range ping.Risks {
			h.logger.Warn("backend can lose jobs", "backend", backend, "risk", risk)
		}
		if ping.Err == nil || !clock.Sleep(ctx, retry) {
			return
		}
	}
}

// worked returns the queues that the generation takes jobs from.
func (g *generation) worked() []config.Queue {
	return slices.DeleteFunc(slices.Clone(g.config.Queues), func(q config.Queue) bool { return q.Executor == "" })
}

func (g *generation) workedNames() []string {
	names := []string{}
	for _, q := range g.worked() {
		names = append(names, q.Name)
	}
	return names
}

func (g *generation) workedBackends() []string {
	var names []string
	for _, q := range g.worked() {
		names = append(names, q.Backend)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// queueList names the worked queues for the log, or counts them if they are many.
func (g *generation) queueList() string {
	const most = 10
	names := g.workedNames()
	if len(names) == 0 || len(names) > most {
		return strconv.Itoa(len(names))
	}
	return strings.Join(names, ",")
}
