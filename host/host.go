// Package host runs jobs. It claims them from their queues, keeps their leases,
// has plugin processes execute them, and records the outcomes. The hostler binary
// is a thin program over it, and any other Go program can embed it with [Run].
package host

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel/trace"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/dispatch"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/host/internal/report"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/logwriter"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/version"
	"github.com/hostler-dev/hostler/job"
)

// Init must be called first in main, or in TestMain, by a program that runs a host.
// The host starts its own program again to supervise each plugin and to serve the
// built-in ones, which builtins gives by name. In such a process Init never returns.
func Init(builtins map[string]func()) { launch.Init(builtins) }

// OwnProcess is for a program that runs a host and starts no other processes. It
// makes the program collect and kill whatever a killed supervisor leaves behind,
// and hides its memory and environment from plugins that run as the same user.
func OwnProcess() { launch.Harden() }

// Options says how a host runs. The zero value works until it is stopped.
type Options struct {
	// Logger defaults to text on stderr, which drops lines rather than wait for a
	// blocked reader. Any other logger must not block.
	Logger hclog.Logger
	// OnEvent, if set, hears of every job, schedule, worker, backend and host event.
	OnEvent event.Handler
	// TracerProvider, if set, gets a span for each delivery of a job. The caller flushes it.
	TracerProvider trace.TracerProvider
	// Drain stops the host once nothing is ready or running in its queues.
	Drain bool
	// Once is Drain, after at most one job.
	Once bool
	// NoSchedules fires none, not even those stored in a backend.
	NoSchedules bool
}

// Run runs a host until ctx ends, and then drains it. See [Host.Run].
func Run(ctx context.Context, cfg *config.Config, options Options) error {
	return New(cfg, options).Run(ctx)
}

// Host is one running host. Its methods may be called from any goroutine.
type Host struct {
	id      string
	started time.Time
	options Options
	logger  hclog.Logger
	initial *config.Config
	// logWriter is the default logger's buffer, and nil if options.Logger is set.
	logWriter *logwriter.Writer

	reporter *report.Reporter
	shared   dispatch.Shared
	adapters store.Cache
	launcher *launch.Launcher
	pools    poolSet
	serving  serving
	outcomes outcomeCounts
	// eventCount tells the registry that the host's record may have changed.
	eventCount atomic.Int64

	// stopping ends when the host is to drain, with a *stopReason or an error as its
	// cause. hurry ends when running jobs are to be handed back, and abandon when
	// nothing more is to be waited for.
	stopping, hurry, abandon context.Context
	stop                     context.CancelCauseFunc
	hurryUp, giveUp          context.CancelFunc

	// switching is held while the current generation is made, replaced or retired.
	switching sync.Mutex
	current   atomic.Pointer[generation]
	retiring  sync.WaitGroup
	unsettled atomic.Pointer[error]
}

// New returns a host for a configuration that was loaded with Work set.
func New(cfg *config.Config, options Options) *Host {
	h := &Host{id: job.NewID(), started: time.Now(), options: options, logger: options.Logger, initial: cfg}
	if h.logger == nil {
		h.logger, h.logWriter = logwriter.NewLogger(hclog.LoggerOptions{Output: os.Stderr})
	}
	h.reporter = report.New(h.logger)
	h.stopping, h.stop = context.WithCancelCause(context.Background())
	h.abandon, h.giveUp = context.WithCancel(context.Background())
	h.hurry, h.hurryUp = context.WithCancel(h.abandon)

	h.shared.HostName, h.shared.Logger, h.shared.Emit = cfg.Host.Name, h.logger, h.emit
	h.shared.StopsWhenEmpty = options.Drain || options.Once
	if options.TracerProvider != nil {
		h.shared.Tracer = options.TracerProvider.Tracer("github.com/hostler-dev/hostler/host", trace.WithInstrumentationVersion(version.String()))
	}
	h.shared.Backends.Emit, h.shared.Backends.OnFatal = h.emit, h.stop
	h.shared.StopHost = func(why string) { h.stop(&stopReason{word: "job", detail: why}) }
	h.serving.handler = h.newHandler()
	return h
}

// stopReason is why a host stops when nothing is wrong.
type stopReason struct{ word, detail string }

func (r *stopReason) Error() string { return r.word }

// flushTime is how long after its drain timeout a host still tries to hand jobs
// back. With the default timeout it stays inside Kubernetes' default 30 seconds.
const flushTime = 3 * time.Second

// Run works jobs and fires schedules until ctx ends, a job asks it to stop, or the
// host's rotation is due. It then claims no more, lets running jobs finish for the
// drain timeout, and hands back the rest uncharged. It may be called once.
//
// An unreachable backend or a plugin that fails to start is waited out. The error
// is a *config.Problems if a plugin is missing or refuses its settings.
func (h *Host) Run(ctx context.Context) (err error) {
	if h.logWriter != nil {
		defer h.logWriter.Flush(context.WithoutCancel(ctx))
	}
	defer context.AfterFunc(ctx, func() { h.stop(&stopReason{word: "asked"}) })()
	defer h.giveUp()
	defer h.stop(nil)
	h.launcher = launch.New(h.logger)
	defer h.launcher.Close()

	var background sync.WaitGroup
	reporting, stopReporting := context.WithCancel(context.Background())
	background.Go(func() { h.reporter.Run(reporting) })
	if err = h.begin(); err == nil {
		background.Go(h.watchRotation)
		if h.shared.StopsWhenEmpty {
			background.Go(h.stopWhenDrained)
		}
		<-h.stopping.Done()
	}
	h.stop(err)
	reason := &stopReason{word: "error"}
	if err = context.Cause(h.stopping); errors.As(err, &reason) {
		err = nil
	}
	ran := h.drain(reason)
	h.stopServing()
	stopReporting()
	background.Wait()
	if unsettled := h.unsettled.Load(); unsettled != nil {
		err = errors.Join(err, *unsettled)
	}
	if ran {
		total := sumOutcomes(h.outcomes.read(nil))
		h.logger.Info("host stopped", "done", total.Done, "failed", total.Failed, "dead", total.Dead)
		h.emit(event.Event{Kind: event.HostStopped, Time: time.Now(), Reason: reason.word})
	}
	return err
}

func (h *Host) begin() error {
	h.switching.Lock()
	defer h.switching.Unlock()
	g, err := h.prepare(h.initial, nil)
	if err != nil {
		return err
	}
	h.logger.Info("host started", "name", h.shared.HostName, "pid", os.Getpid(), "queues", g.queueList(), "schedules", len(g.config.Schedules))
	h.emit(event.Event{Kind: event.HostStarted, Time: time.Now()})
	h.activate(g)
	return nil
}

// drain retires the last generation and waits for them all. It reports whether
// the host had started.
func (h *Host) drain(reason *stopReason) bool {
	h.switching.Lock()
	defer h.switching.Unlock()
	g := h.current.Load()
	if g == nil {
		return false
	}
	g.dispatcher.StopClaiming()
	logger := h.logger.With("reason", reason.word, "jobs", h.shared.CountJobs(), "timeout", g.config.Host.DrainTimeout.String())
	if reason.detail != "" {
		logger = logger.With("detail", hclog.Quote(reason.detail))
	}
	logger.Info("host draining")
	h.emit(event.Event{Kind: event.HostDraining, Time: time.Now(), Reason: reason.word})

	defer time.AfterFunc(g.config.Host.DrainTimeout, h.hurryUp).Stop()
	defer context.AfterFunc(h.hurry, func() {
		clock.Sleep(h.abandon, flushTime)
		h.giveUp()
	})()
	for _, executor := range h.pools.all() {
		executor.Pool.NotifyShutdown(g.config.Host.DrainTimeout)
	}
	h.retire(g, nil)
	h.retiring.Wait()
	return true
}

// Hurry stops the host without waiting: running jobs are killed and handed back
// uncharged. Run returns once that is done.
func (h *Host) Hurry() {
	h.stop(&stopReason{word: "asked"})
	h.hurryUp()
}

// Pause stops this host from claiming jobs. Running jobs and schedules go on.
func (h *Host) Pause() { h.setPaused(true, event.HostPaused, "host paused") }

// Resume undoes [Host.Pause].
func (h *Host) Resume() { h.setPaused(false, event.HostResumed, "host resumed") }

func (h *Host) setPaused(paused bool, kind event.Kind, message string) {
	if h.shared.Paused.Swap(paused) == paused {
		return
	}
	if g := h.current.Load(); g != nil {
		for _, e := range g.executors {
			e.wakeup.Notify()
		}
	}
	h.logger.Info(message)
	h.emit(event.Event{Kind: kind, Time: time.Now()})
}

// Reload switches to another configuration. Executors that have not changed keep
// their processes, and jobs that are running finish under the old one. If it
// fails, nothing has changed. The host keeps its name.
func (h *Host) Reload(cfg *config.Config) error {
	h.switching.Lock()
	defer h.switching.Unlock()
	old := h.current.Load()
	if old == nil || h.stopping.Err() != nil {
		return errors.New("the host is not running")
	}
	g, err := h.prepare(cfg, old)
	if err != nil {
		return err
	}
	h.retire(old, g)
	h.activate(g)
	h.logger.Info("host reloaded", "queues", g.queueList(), "schedules", len(cfg.Schedules))
	h.emit(event.Event{Kind: event.HostReloaded, Time: time.Now()})
	return nil
}

func (h *Host) emit(e event.Event) {
	h.eventCount.Add(1)
	h.outcomes.count(&e)
	if m := h.serving.metrics.Load(); m != nil {
		m.Handle(&e)
	}
	h.reporter.Handle(&e)
	if h.options.OnEvent != nil {
		h.options.OnEvent(e)
	}
}
