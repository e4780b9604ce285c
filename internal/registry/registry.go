// Package registry keeps, in a backend's state, a record of each running host.
// Hosts write their own, and clients read them all.
package registry

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const (
	// Heartbeat is the longest that a healthy host goes without writing its record.
	Heartbeat = 5 * time.Second
	// StaleAfter is the silence after which a host counts as stale.
	StaleAfter = 3 * Heartbeat
	// Retention is how long a silent host's record stays, for people to find.
	Retention = 10 * time.Minute

	prefix = "host/"
)

// Host is what a host last said of itself. Times are on the store's clock.
type Host struct {
	// ID tells apart hosts of one name, and differs each time one starts.
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Machine string    `json:"machine"`
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	State   HostState `json:"state"`
	// Queues are those that it works.
	Queues  []string  `json:"queues"`
	Started time.Time `json:"started"`
	Seen    time.Time `json:"seen"`
	// Stale is set if it has been silent for longer than [StaleAfter].
	Stale bool `json:"stale"`
	// Done, Failed and Dead count its jobs since it started.
	Done   int64 `json:"done"`
	Failed int64 `json:"failed"`
	Dead   int64 `json:"dead"`
	// ByQueue has the same counts for each queue that it works or has worked.
	ByQueue   map[string]Outcomes `json:"by_queue"`
	Executors []Executor          `json:"executors"`
}

// Outcomes counts the runs that succeeded, failed and will be retried, or ended in death.
type Outcomes struct {
	Done   int64 `json:"done"`
	Failed int64 `json:"failed"`
	Dead   int64 `json:"dead"`
}

// HostState says whether a host is taking jobs.
type HostState string

// The states of a host.
const (
	Working  HostState = "working"
	Paused   HostState = "paused"
	Draining HostState = "draining"
)

// Executor is one of a host's executors.
type Executor struct {
	Name string `json:"name"`
	// Queues is empty while it only finishes the jobs that it had before a reload.
	Queues     []string `json:"queues"`
	MaxWorkers int      `json:"max_workers"`
	Workers    []Worker `json:"workers"`
	// LastReplaced is why a worker was last replaced, such as "max_jobs" or "crash".
	LastReplaced string `json:"last_replaced,omitempty"`
	// Fault is why its workers cannot start or run jobs, while that lasts.
	Fault string `json:"fault,omitempty"`
}

// Worker is one plugin process.
type Worker struct {
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	// Memory is in bytes, for its whole process tree.
	Memory   int64 `json:"memory"`
	JobsDone int   `json:"jobs_done"`
	// Running counts its current jobs, of which Jobs may list only the oldest.
	Running int   `json:"running"`
	Jobs    []Job `json:"jobs,omitempty"`
}

// Job is a job that a worker is running.
type Job struct {
	Queue   string    `json:"queue"`
	ID      string    `json:"id"`
	Kind    string    `json:"kind,omitempty"`
	Attempt int       `json:"attempt"`
	Started time.Time `json:"started"`
	// Deadline is when its timeout ends.
	Deadline time.Time `json:"deadline"`
	// Stuck is set if the worker was still holding it after that, or has been silent since.
	Stuck bool `json:"stuck"`
}

// Stuck reports whether any of the host's jobs is.
func (h *Host) Stuck() bool {
	stuck := false
	h.eachJob(func(j *Job) { stuck = stuck || j.Stuck })
	return stuck
}

// Capacity returns how many workers the host has, or would start, for the queue.
func (h *Host) Capacity(queue string) int {
	workers := 0
	for _, executor := range h.Executors {
		switch {
		case h.Stale || h.State != Working || !slices.Contains(executor.Queues, queue):
		case executor.Fault != "":
			workers += len(executor.Workers)
		default:
			workers += executor.MaxWorkers
		}
	}
	return workers
}

func (h *Host) eachWorker(visit func(*Worker)) {
	for _, executor := range h.Executors {
		for i := range executor.Workers {
			visit(&executor.Workers[i])
		}
	}
}

func (h *Host) eachJob(visit func(*Job)) {
	h.eachWorker(func(w *Worker) {
		for i := range w.Jobs {
			visit(&w.Jobs[i])
		}
	})
}

// Write stores a record whose times are on this machine's clock, and changes them.
func Write(ctx context.Context, state adapters.State, host Host) error {
	clock, err := state.Read(ctx)
	if err != nil {
		return err
	}
	skew := time.Until(clock.Now)
	shift := func(t *time.Time) { *t = t.Add(skew).UTC().Round(time.Millisecond) }
	host.Seen = clock.Now.UTC()
	shift(&host.Started)
	host.eachWorker(func(w *Worker) { shift(&w.Started) })
	host.eachJob(func(j *Job) {
		shift(&j.Started)
		shift(&j.Deadline)
	})
	value, err := json.Marshal(host)
	if err == nil {
		_, err = state.Swap(ctx, adapters.Swap{Key: prefix + host.ID, Version: adapters.AnyVersion, Value: value, TTL: Retention})
	}
	return err
}

// Remove takes out the record of a host that is stopping.
func Remove(ctx context.Context, state adapters.State, id string) error {
	_, err := state.Swap(ctx, adapters.Swap{Key: prefix + id, Version: adapters.AnyVersion})
	return err
}

// Read returns every record, oldest host first.
func Read(ctx context.Context, state adapters.State) ([]Host, error) {
	hosts, _, err := read(ctx, state)
	return hosts, err
}

func read(ctx context.Context, state adapters.State) (hosts []Host, entries []adapters.Entry, err error) {
	now, err := adapters.Walk(ctx, state, prefix, func(entry adapters.Entry) {
		// A record that cannot be read shows as a stale host, which can be pruned.
		host := Host{ID: entry.Key[len(prefix):]}
		_ = json.Unmarshal(entry.Value, &host)
		hosts, entries = append(hosts, host), append(entries, entry)
	})
	for i := range hosts {
		h := &hosts[i]
		asOf := h.Seen
		if h.Stale = now.Sub(h.Seen) > StaleAfter; h.Stale {
			asOf = now
		}
		h.eachJob(func(j *Job) { j.Stuck = asOf.After(j.Deadline) })
	}
	return hosts, entries, err
}

// Prune removes the records of stale hosts, and returns their ids.
func Prune(ctx context.Context, state adapters.State) ([]string, error) {
	hosts, entries, err := read(ctx, state)
	if err != nil {
		return nil, err
	}
	var stale []adapters.Swap
	for i, entry := range entries {
		if hosts[i].Stale {
			stale = append(stale, adapters.Swap{Key: entry.Key, Version: entry.Version})
		}
	}
	var pruned []string
	for batch := range slices.Chunk(stale, adapters.MaxBatch) {
		versions, err := state.Swap(ctx, batch...)
		if err != nil {
			return pruned, err
		}
		for i, version := range versions {
			if version != "" {
				pruned = append(pruned, batch[i].Key[len(prefix):])
			}
		}
	}
	return pruned, nil
}
