// Package web is a host's HTTP side: the API over [client.Client], the health
// checks, and the listener that serves them.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
)

// Options is what a handler needs from its host.
type Options struct {
	// Healthy fails if the host is still stuck when ctx ends.
	Healthy func(ctx context.Context) error
	Ready   func() error
	Metrics http.Handler
	// Pages, if set, gets every path that has no route, while there is a token to sign in with.
	Pages http.Handler
}

// Handler answers each request by the configuration that was current when it came.
type Handler struct {
	options Options
	limits  limits
	mux     func() *http.ServeMux
	gates   map[load]*semaphore.Weighted
	// uploads is the memory that large request bodies may take, in bytes.
	uploads *semaphore.Weighted

	// stopping ends the requests that could go on for long.
	stopping  context.Context
	interrupt context.CancelFunc

	mu       sync.RWMutex
	site     *site
	retiring sync.WaitGroup
}

// site is one configuration, and the client that its requests share.
type site struct {
	config *config.Config
	tokens tokens
	tls    *tls.Config
	// client opens one on first use, which it leaves in opened.
	client   func() (*client.Client, error)
	opened   atomic.Pointer[client.Client]
	requests sync.WaitGroup
}

// New returns a handler that answers 503 until [Handler.Switch] is called.
func New(options Options) *Handler {
	h := &Handler{options: options, limits: defaultLimits, gates: newGates(), uploads: semaphore.NewWeighted(uploadMemory)}
	h.mux = sync.OnceValue(h.newMux)
	h.stopping, h.interrupt = context.WithCancel(context.Background())
	return h
}

// Switch makes cfg the current configuration. open is called at most once, and its
// client is closed after the last request that came under cfg.
func (h *Handler) Switch(cfg *config.Config, open func() (*client.Client, error)) {
	s := &site{config: cfg, tokens: newTokens(cfg.Host)}
	if cfg.Host.Certificate != nil {
		s.tls = &tls.Config{Certificates: []tls.Certificate{*cfg.Host.Certificate}}
	}
	s.client = sync.OnceValues(func() (*client.Client, error) {
		c, err := open()
		s.opened.Store(c)
		return c, err
	})
	h.replace(s)
}

func (h *Handler) replace(next *site) {
	h.mu.Lock()
	old := h.site
	h.site = next
	h.mu.Unlock()
	if old == nil {
		return
	}
	h.retiring.Go(func() {
		old.requests.Wait()
		if c := old.opened.Load(); c != nil {
			_ = c.Close() // every change was durable before it was answered
		}
	})
}

// acquire returns nil if the host is not running. Otherwise call requests.Done.
func (h *Handler) acquire() *site {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.site != nil {
		h.site.requests.Add(1)
	}
	return h.site
}

// Interrupt has the requests that wait for a job, or work through many, answer now.
func (h *Handler) Interrupt() { h.interrupt() }

// Close refuses new requests, and waits for the others until ctx ends.
func (h *Handler) Close(ctx context.Context) {
	h.Interrupt()
	h.replace(nil)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		h.retiring.Wait()
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux().ServeHTTP(w, r) }

// call is one request.
type call struct {
	*client.Client
	handler *Handler
	site    *site
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context
	role    role
	params  params
	// queue is the one that the path names, if any. It is declared.
	queue string
	// streaming is set once a line of progress has been sent, and with it the status.
	streaming bool
}

// endpoint does what all routes have in common.
func (h *Handler) endpoint(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{handler: h, site: h.acquire(), w: w, r: r, ctx: r.Context()}
		if c.site == nil {
			c.fail(errNotRunning)
			return
		}
		defer c.site.requests.Done()
		if err := c.run(&rt); err != nil {
			c.fail(err)
		}
	}
}

func (c *call) run(rt *route) (err error) {
	if rt.needs == anyone {
		return rt.serve(c)
	}
	if err := c.authorize(rt.needs); err != nil {
		return err
	}
	if rt.path == "" {
		return rt.serve(c)
	}
	if c.params, err = parseParams(c.r.URL.RawQuery, rt); err != nil {
		return err
	}
	if c.Client, err = c.site.client(); err != nil {
		return err
	}
	if rt.load == loadUpload {
		return rt.serve(c)
	}
	if c.r.ContentLength != 0 && !rt.acceptsSelection() {
		// A filter in a body must not be overlooked by a change that then reaches every job.
		return invalidf("this route takes no body; give its arguments in the query string")
	}
	if c.queue = c.r.PathValue("queue"); c.queue != "" {
		if err := c.declared(c.queue); err != nil {
			return err
		}
	}
	defer c.limitTime(rt.load.timeout())()
	leave, err := c.enter(rt.load)
	if err != nil {
		return err
	}
	defer leave()
	return rt.serve(c)
}

// limitTime makes c.ctx end when the host stops, or after d if that is not 0.
func (c *call) limitTime(d time.Duration) (release func()) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	c.ctx = ctx
	stop, cancelTimeout := context.AfterFunc(c.handler.stopping, func() { cancel(errStopping) }), func() {}
	if d > 0 {
		c.ctx, cancelTimeout = context.WithTimeout(ctx, d)
	}
	return func() {
		stop()
		cancelTimeout()
		cancel(nil)
	}
}

// explain puts the reason in place of a bare cancellation.
func (c *call) explain(err error) error {
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(c.ctx), errStopping) {
		return errStopping
	}
	return err
}

func (c *call) healthz() error {
	ctx, cancel := context.WithTimeout(c.ctx, c.handler.limits.health)
	defer cancel()
	if err := c.handler.options.Healthy(ctx); err != nil {
		return &problem{status: http.StatusServiceUnavailable, Code: "stuck", Message: err.Error()}
	}
	return c.send(http.StatusOK, okay)
}

func (c *call) readyz() error {
	if err := c.handler.options.Ready(); err != nil {
		return &problem{status: http.StatusServiceUnavailable, Code: "not_ready", Message: err.Error()}
	}
	return c.send(http.StatusOK, okay)
}

var okay = map[string]bool{"ok": true}

func (c *call) metrics() error {
	c.handler.options.Metrics.ServeHTTP(c.w, c.r)
	return nil
}

// elsewhere answers for a path that has no route.
func (c *call) elsewhere() error {
	pages := c.handler.options.Pages
	if pages == nil || c.site.config.Host.Token == "" || strings.HasPrefix(c.r.URL.Path, "/v1/") {
		return &problem{status: http.StatusNotFound, Code: "unknown_route", Message: "there is no such route; /v1/openapi.yaml lists them"}
	}
	pages.ServeHTTP(c.w, c.r)
	return nil
}
