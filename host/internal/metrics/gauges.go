package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/registry"
	"github.com/hostler-dev/hostler/job"
)

// Snapshot is what is read for a scrape, and not counted from events.
type Snapshot struct {
	Config *config.Config
	Host   registry.Host
	// Queues lacks those that could not be counted.
	Queues []client.Stats
	// Backend says whether the host's own calls to one work, and how many have failed.
	Backend func(name string) (up bool, failedCalls int64)
}

// gauges collects from the latest snapshot.
type gauges struct{ atomic.Pointer[Snapshot] }

// Describe sends nothing, since which series there are depends on the snapshot.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	s := g.Load()
	sink(out).queues(s.Queues)
	sink(out).backends(s)
	sink(out).host(&s.Host)
}

type sink chan<- prometheus.Metric

// family returns a function that sends one series of a metric.
func (out sink) family(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func (out sink) gauge(name, help string, labels ...string) func(float64, ...string) {
	return out.family(prometheus.GaugeValue, name, help, labels...)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// queues leaves out what a backend cannot tell.
func (out sink) queues(all []client.Stats) {
	jobs := out.gauge("hostler_queue_jobs", "Jobs in the queue, across the fleet.", "queue", "state")
	oldest := out.gauge("hostler_queue_oldest_wait_seconds", "How long the longest-waiting ready job has been due.", "queue")
	workers := out.gauge("hostler_queue_workers", "Plugin processes that the fleet has, or would start, for the queue.", "queue")
	paused := out.gauge("hostler_queue_paused", "1 while the queue is paused.", "queue")
	for _, q := range all {
		for state, n := range map[job.State]client.Count{job.Ready: q.Ready, job.Delayed: q.Delayed, job.Running: q.Running, job.Done: q.Done, job.Dead: q.Dead} {
			if n.Known() {
				jobs(float64(n), q.Name, string(state))
			}
		}
		if q.OldestWait.Known() {
			oldest(time.Duration(q.OldestWait).Seconds(), q.Name)
		}
		if q.Workers.Known() {
			workers(float64(q.Workers), q.Name)
		}
		paused(truth(q.Paused), q.Name)
	}
}

func (out sink) backends(s *Snapshot) {
	up := out.gauge("hostler_backend_up", "0 while this host's calls to the backend fail, or its queues cannot be counted.", "backend")
	failed := out.family(prometheus.CounterValue, "hostler_backend_errors_total", "Calls to the backend that failed.", "backend")
	uncounted := map[string]int{}
	for _, q := range s.Config.Queues {
		uncounted[q.Backend]++
	}
	for _, q := range s.Queues {
		uncounted[q.Backend]--
	}
	for _, backend := range s.Config.Backends {
		working, failures := s.Backend(backend.Name)
		up(truth(working && uncounted[backend.Name] <= 0), backend.Name)
		failed(float64(failures), backend.Name)
	}
}

func (out sink) host(h *registry.Host) {
	out.gauge("hostler_host_info", "Always 1.", "name", "version")(1, h.Name, h.Version)
	state := out.gauge("hostler_host_state", "1 for the state that the host is in.", "state")
	for _, s := range []registry.HostState{registry.Working, registry.Paused, registry.Draining} {
		state(truth(h.State == s), string(s))
	}

	// After a reload an executor has two pools for a while.
	type use struct{ workers, most, running, memory float64 }
	uses := map[string]use{}
	for _, executor := range h.Executors {
		u := uses[executor.Name]
		u.most = float64(executor.MaxWorkers)
		for _, w := range executor.Workers {
			u.workers, u.running, u.memory = u.workers+1, u.running+float64(w.Running), u.memory+float64(w.Memory)
		}
		uses[executor.Name] = u
	}
	workers := out.gauge("hostler_workers", "Plugin processes on this host.", "executor")
	most := out.gauge("hostler_workers_max", "The most plugin processes that this host would start.", "executor")
	running := out.gauge("hostler_running_jobs", "Jobs that are running on this host.", "executor")
	memory := out.gauge("hostler_worker_memory_bytes", "Memory of the executor's process trees together.", "executor")
	for name, u := range uses {
		workers(u.workers, name)
		most(u.most, name)
		running(u.running, name)
		memory(u.memory, name)
	}
}
