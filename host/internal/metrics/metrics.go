// Package metrics turns a host's events, and a look at its queues and workers, into
// Prometheus metrics.
package metrics

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/logwriter"
	"github.com/hostler-dev/hostler/job"
)

// The label values that are known beforehand. Their series start at 0, since
// increase() does not see the first count of one that appears with it.
var (
	outcomes  = [...]event.Kind{event.JobDone, event.JobFailed, event.JobDead, event.JobSnoozed, event.JobReleased, event.JobLost}
	ticks     = [...]event.Kind{event.ScheduleFired, event.ScheduleSkipped, event.ScheduleMissed}
	rotations = [...]string{"max_jobs", "max_age", "max_idle", "max_memory", "retired", "drain"}
	kills     = [...]string{"crash", "timeout", "aborted", "kill_memory", "lease", "protocol", "stalled"}
	causes    = [...]job.Cause{
		job.CauseError, job.CauseCrash, job.CauseTimeout, job.CauseMemory, job.CauseLost,
		job.CauseExpired, job.CauseCancelled, job.CauseUnreadable, job.CauseSignature,
	}
	// buckets runs from a millisecond to six hours.
	buckets = [...]float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600, 21600}
)

// Metrics is one host's. It is safe for concurrent use.
type Metrics struct {
	handler http.Handler
	gauges  *gauges

	jobs, failures, starts, startFailures, kills, rotations, ticks *prometheus.CounterVec
	wait, run                                                      *prometheus.HistogramVec
	// queues holds a *queueSeries by name, which spares each job the hashing of labels.
	queues sync.Map

	mu        sync.Mutex
	lookedAt  time.Time
	look      func() Snapshot
	announced *config.Config
}

type queueSeries struct {
	outcomes  [len(outcomes)]prometheus.Counter
	wait, run prometheus.Observer
}

// New returns metrics that call look when they are scraped, at most once a second.
func New(look func() Snapshot) *Metrics {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vec)
		return vec
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets[:]}, []string{"queue"})
		registry.MustRegister(vec)
		return vec
	}
	m := &Metrics{
		look: look, gauges: new(gauges),
		jobs:          counter("hostler_jobs_total", "Jobs that this host has let go, by outcome.", "queue", "outcome"),
		failures:      counter("hostler_job_failures_total", "Jobs that failed or died on this host, by cause.", "queue", "cause"),
		starts:        counter("hostler_worker_starts_total", "Plugin processes started.", "executor"),
		startFailures: counter("hostler_worker_start_failures_total", "Plugin processes that failed to start.", "executor"),
		kills:         counter("hostler_worker_kills_total", "Plugin processes that crashed or were killed.", "executor", "reason"),
		rotations:     counter("hostler_worker_rotations_total", "Plugin processes that were stopped as planned.", "executor", "reason"),
		ticks:         counter("hostler_schedule_ticks_total", "Ticks that this host has handled.", "schedule", "outcome"),
		wait:          histogram("hostler_job_wait_seconds", "How long jobs were due before they were claimed."),
		run:           histogram("hostler_job_run_seconds", "How long jobs ran."),
	}
	registry.MustRegister(m.gauges, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "hostler_log_dropped_lines_total", Help: "Log lines dropped because stderr was blocked."},
		func() float64 { return float64(logwriter.DroppedLines()) }))
	// Scrapes need no token, so their number is bounded.
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	return m
}

// label is the part of a kind after its dot.
func label(kind event.Kind) string {
	_, after, _ := strings.Cut(string(kind), ".")
	return after
}

func (m *Metrics) queue(name string) *queueSeries {
	if series, ok := m.queues.Load(name); ok {
		return series.(*queueSeries)
	}
	series := &queueSeries{wait: m.wait.WithLabelValues(name), run: m.run.WithLabelValues(name)}
	for i, kind := range outcomes {
		series.outcomes[i] = m.jobs.WithLabelValues(name, label(kind))
	}
	m.queues.Store(name, series)
	return series
}

// Handle counts one event.
func (m *Metrics) Handle(e *event.Event) {
	switch e.Kind {
	case event.JobStarted:
		m.queue(e.Queue).wait.Observe(e.Waited.Seconds())
	case event.JobDone, event.JobFailed, event.JobDead, event.JobSnoozed, event.JobReleased, event.JobLost:
		series := m.queue(e.Queue)
		series.outcomes[slices.Index(outcomes[:], e.Kind)].Inc()
		if e.Ran > 0 {
			series.run.Observe(e.Ran.Seconds())
		}
		if e.Kind == event.JobFailed || e.Kind == event.JobDead {
			m.failures.WithLabelValues(e.Queue, string(e.Cause)).Inc()
		}
	case event.ScheduleFired, event.ScheduleSkipped, event.ScheduleMissed:
		m.ticks.WithLabelValues(e.Schedule, label(e.Kind)).Inc()
	case event.WorkerStarted:
		m.starts.WithLabelValues(e.Executor).Inc()
	case event.WorkerStartFailed:
		m.startFailures.WithLabelValues(e.Executor).Inc()
	case event.WorkerStopped:
		if slices.Contains(rotations[:], e.Reason) {
			m.rotations.WithLabelValues(e.Executor, e.Reason).Inc()
		} else {
			m.kills.WithLabelValues(e.Executor, e.Reason).Inc()
		}
	}
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.refresh()
	m.handler.ServeHTTP(w, r)
}

// refresh shares one look among the scrapes of a second, so that they cannot load a backend.
func (m *Metrics) refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.lookedAt) < time.Second {
		return
	}
	snapshot := m.look()
	m.lookedAt = time.Now()
	m.gauges.Store(&snapshot)
	if snapshot.Config != m.announced {
		m.announced = snapshot.Config
		m.announce(snapshot.Config)
	}
}

// announce makes the series that cfg can come to have.
func (m *Metrics) announce(cfg *config.Config) {
	for _, q := range cfg.Queues {
		if q.Executor == "" {
			continue
		}
		m.queue(q.Name)
		for _, cause := range causes {
			m.failures.WithLabelValues(q.Name, string(cause))
		}
	}
	for _, executor := range cfg.Executors {
		m.starts.WithLabelValues(executor.Name)
		m.startFailures.WithLabelValues(executor.Name)
		for _, reason := range kills {
			m.kills.WithLabelValues(executor.Name, reason)
		}
		for _, reason := range rotations {
			m.rotations.WithLabelValues(executor.Name, reason)
		}
	}
	for _, schedule := range cfg.Schedules {
		for _, kind := range ticks {
			m.ticks.WithLabelValues(schedule.Name, label(kind))
		}
	}
}
