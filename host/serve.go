package host

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/metrics"
	"github.com/hostler-dev/hostler/host/internal/web"
	"github.com/hostler-dev/hostler/host/internal/web/dashboard"
)

// lastRequestsTime is how long requests get once the host has drained.
const lastRequestsTime = time.Second

// serving is the host's HTTP side.
type serving struct {
	handler *web.Handler
	// metrics stays nil, and costs nothing, until something can scrape it.
	metrics atomic.Pointer[metrics.Metrics]
	// listener is the one that is being served, and belongs to whoever holds switching.
	// closing is those that a reload has replaced.
	listener *web.Listener
	closing  sync.WaitGroup
}

// Handler serves what the listen address does, for a program to mount in its own
// server. It needs no listen, but the API needs a token. Metrics count from the first
// call of Handler. Before and after [Host.Run], every answer is 503.
func (h *Host) Handler() http.Handler {
	h.startMetrics()
	return h.serving.handler
}

// Addr returns where the host listens, or nil if it does not, or has not started.
func (h *Host) Addr() net.Addr {
	if g := h.current.Load(); g != nil && g.listener != nil {
		return g.listener.Addr()
	}
	return nil
}

func (h *Host) newHandler() *web.Handler {
	return web.New(web.Options{
		Healthy: h.Healthy,
		Ready:   h.checkReadiness,
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.serving.metrics.Load().ServeHTTP(w, r) }),
		Pages:   dashboard.Handler(),
	})
}

func (h *Host) startMetrics() {
	if h.serving.metrics.Load() == nil {
		h.serving.metrics.CompareAndSwap(nil, metrics.New(func() metrics.Snapshot {
			return metrics.Snapshot{
				Config: h.current.Load().config, Host: h.record(), Queues: h.serving.handler.CountQueues(),
				Backend: func(name string) (bool, int64) { return h.shared.Backends.Backend(name).GetStatus() },
			}
		}))
	}
}

// listen takes g's port, or shares that of old, which may be nil.
func (h *Host) listen(g, old *generation) (err error) {
	switch address := g.config.Host.Listen; {
	case address == "":
	case old != nil && old.config.Host.Listen == address:
		g.listener = old.listener
	default:
		if g.listener, err = web.Listen(address, h.serving.handler, h.logger); err != nil {
			return fmt.Errorf("cannot listen on %s: %w; set another listen in the host block, or stop what holds the port", address, err)
		}
		h.startMetrics()
	}
	return nil
}

// unlisten undoes listen for a generation that will not be used.
func (g *generation) unlisten(old *generation) {
	if g.listener != nil && (old == nil || old.listener != g.listener) {
		g.listener.Close(context.Background())
	}
}

// serve answers new requests by g's configuration.
func (h *Host) serve(g *generation) {
	s := &h.serving
	// Requests have a client of their own, on the same backends, which can outlive g's.
	s.handler.Switch(g.config, func() (*client.Client, error) {
		options := g.config.ClientOptions()
		options.Timeout = health.CallTimeout
		c, _, err := client.NewWithStore(options, &h.adapters)
		return c, err
	})
	if old := s.listener; old != g.listener {
		if old != nil {
			s.closing.Go(func() { old.Close(h.abandon) })
		}
		if s.listener = g.listener; s.listener != nil {
			s.listener.Start()
			h.logger.Info("listening", "address", s.listener.Addr().String(), "tls", g.config.Host.Certificate != nil)
		}
	}
}

// stopServing follows the drain, through which probes and producers are still answered.
func (h *Host) stopServing() {
	h.switching.Lock()
	defer h.switching.Unlock()
	s := &h.serving
	defer time.AfterFunc(lastRequestsTime, h.giveUp).Stop()
	s.handler.Interrupt()
	if s.listener != nil {
		s.listener.Close(h.abandon)
	}
	s.closing.Wait()
	s.handler.Close(h.abandon)
}
