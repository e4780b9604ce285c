package host

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/registry"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/internal/version"
)

// maxListedJobs keeps a host's record small however many jobs it runs at once.
const maxListedJobs = 200

const maxFaultBytes = 1000

// record describes the host as it is now.
func (h *Host) record() registry.Host {
	machine, _ := os.Hostname()
	g := h.current.Load()
	byQueue := h.outcomes.read(g.workedNames())
	total := sumOutcomes(byQueue)
	record := registry.Host{
		ID: h.id, Name: h.shared.HostName, Machine: machine, PID: os.Getpid(), Version: version.String(),
		State: registry.Working, Queues: g.workedNames(), Started: h.started,
		Done: total.Done, Failed: total.Failed, Dead: total.Dead, ByQueue: byQueue, Executors: []registry.Executor{},
	}
	if h.stopping.Err() != nil {
		record.State = registry.Draining
	} else if h.shared.Paused.Load() {
		record.State = registry.Paused
	}
	resourceErr := h.launcher.CheckResources()
	for _, executor := range h.pools.all() {
		workers, lastReplaced := executor.Pool.Workers()
		described := registry.Executor{
			Name: executor.Config.Name, Queues: []string{}, MaxWorkers: executor.Config.Workers,
			LastReplaced: lastReplaced, Workers: []registry.Worker{},
		}
		if err := cmp.Or(executor.Pool.Fault(), resourceErr); err != nil {
			described.Fault = text.Clean(err.Error(), maxFaultBytes)
		}
		for _, q := range g.config.Queues {
			if q.Executor == described.Name && slices.Contains(g.executors, executor) {
				described.Queues = append(described.Queues, q.Name)
			}
		}
		for _, w := range workers {
			described.Workers = append(described.Workers, describeWorker(w, max(maxListedJobs/len(workers), 1)))
		}
		record.Executors = append(record.Executors, described)
	}
	return record
}

// outcomeCounts holds a *queueOutcomes for each queue's name.
type outcomeCounts struct{ queues sync.Map }

type queueOutcomes struct{ done, failed, dead atomic.Int64 }

func (c *outcomeCounts) of(queue string) *queueOutcomes {
	counts, ok := c.queues.Load(queue)
	if !ok {
		counts, _ = c.queues.LoadOrStore(queue, new(queueOutcomes))
	}
	return counts.(*queueOutcomes)
}

func (c *outcomeCounts) count(e *event.Event) {
	switch e.Kind {
	case event.JobDone:
		c.of(e.Queue).done.Add(1)
	case event.JobFailed:
		c.of(e.Queue).failed.Add(1)
	case event.JobDead:
		c.of(e.Queue).dead.Add(1)
	}
}

// read includes the worked queues even before they have had a job.
func (c *outcomeCounts) read(worked []string) map[string]registry.Outcomes {
	all := map[string]registry.Outcomes{}
	for _, queue := range worked {
		all[queue] = registry.Outcomes{}
	}
	for queue, value := range c.queues.Range {
		counts := value.(*queueOutcomes)
		all[queue.(string)] = registry.Outcomes{Done: counts.done.Load(), Failed: counts.failed.Load(), Dead: counts.dead.Load()}
	}
	return all
}

func sumOutcomes(byQueue map[string]registry.Outcomes) (total registry.Outcomes) {
	for _, outcomes := range byQueue {
		total.Done, total.Failed, total.Dead = total.Done+outcomes.Done, total.Failed+outcomes.Failed, total.Dead+outcomes.Dead
	}
	return total
}

func describeWorker(w pool.WorkerInfo, maxJobs int) registry.Worker {
	worker := registry.Worker{PID: w.PID, Started: w.Started, Memory: w.Memory, JobsDone: w.JobsDone, Running: len(w.Running)}
	for _, running := range w.Running[:min(len(w.Running), maxJobs)] {
		j := running.Task.Job
		worker.Jobs = append(worker.Jobs, registry.Job{
			Queue: j.Queue, ID: j.Id, Kind: j.Kind, Attempt: int(j.Attempt),
			Started: running.Started, Deadline: running.Started.Add(time.Duration(j.Timeout)),
		})
	}
	return worker
}
