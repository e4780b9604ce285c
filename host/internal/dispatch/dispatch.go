// Package dispatch connects the stages of a job's life on a host, for one configuration:
//
//	fetcher -> admission -> pool -> completer
//	           '-- lease renews throughout --'
//
// It owns admission, which decides whether a claimed job runs, and a running job's status.
package dispatch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel/trace"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/completer"
	"github.com/hostler-dev/hostler/host/internal/fetcher"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/isolation"
	"github.com/hostler-dev/hostler/host/internal/maintenance"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/internal/store"
)

// Shared is what all the dispatchers of one host have in common.
type Shared struct {
	HostName string
	Logger   hclog.Logger
	Emit     event.Handler
	// Tracer is nil unless the host traces.
	Tracer trace.Tracer
	// StopsWhenEmpty says that the host stops when its queues are empty.
	StopsWhenEmpty bool
	// StopHost is called when a job asks for that.
	StopHost func(reason string)

	// Paused stops all claims. Notify each executor's Wakeup after changing it.
	Paused   atomic.Bool
	Backends health.Monitor
	Loops    health.Loops
	Budget   fetcher.Budget
	// Admitted counts the claimed jobs that were not skipped.
	Admitted atomic.Int64

	completedCount atomic.Int64
	isolation      isolation.Windows
}

// CountJobs returns how many admitted jobs, of any dispatcher, are not yet settled.
func (s *Shared) CountJobs() int64 {
	completedCount := s.completedCount.Load()
	return s.Admitted.Load() - completedCount
}

// Pool is the part of [pool.Pool] that a dispatcher uses.
type Pool interface {
	fetcher.Pool
	Submit(tasks []*pool.Task)
	Abort(task *pool.Task, grace time.Duration)
}

// Executor is a pool with its configuration.
type Executor struct {
	Config config.Executor
	Pool   Pool
	// Wakeup is the signal that the pool's OnCapacity notifies.
	Wakeup notify.Signal
}

// Dispatcher works the queues of one configuration. A reload starts another, while this
// one completes its running jobs.
type Dispatcher struct {
	shared    *Shared
	queues    []*queue
	fetchers  []fetcher.Options
	publisher *completer.Publisher

	stopClaims, stop     context.CancelFunc
	fetching, background sync.WaitGroup
	// emptied is notified whenever a queue closes its last lease.
	emptied notify.Signal
}

// New prepares a dispatcher for every queue that names one of the executors.
func New(shared *Shared, cfg *config.Config, c completer.Client, s *store.Store, executors []Executor) (*Dispatcher, error) {
	d := &Dispatcher{shared: shared, emptied: notify.NewSignal(), publisher: completer.NewPublisher(c, s, &shared.Backends, shared.Logger)}
	for _, executor := range executors {
		options := fetcher.Options{
			Executor: executor.Config.Name, Pool: executor.Pool, Wakeup: executor.Wakeup,
			Budget: &shared.Budget, Loops: &shared.Loops, StopsWhenEmpty: shared.StopsWhenEmpty,
		}
		for i := range cfg.Queues {
			if cfg.Queues[i].Executor != executor.Config.Name {
				continue
			}
			q, err := d.newQueue(&cfg.Queues[i], cfg.Keys, s, &executor)
			if err != nil {
				return nil, err
			}
			d.queues, options.Queues = append(d.queues, q), append(options.Queues, &q.Queue)
		}
		d.fetchers = append(d.fetchers, options)
	}
	return d, nil
}

// Start begins claiming. It must be followed by StopClaiming and Finish.
func (d *Dispatcher) Start() {
	var ctx, claimContext context.Context
	ctx, d.stop = context.WithCancel(context.Background())
	claimContext, d.stopClaims = context.WithCancel(ctx)
	queuesByState := map[*health.Backend][]*queue{}
	for _, q := range d.queues {
		d.background.Go(func() { q.leases.Run(ctx) })
		d.background.Go(func() { q.completer.Run(ctx) })
		d.background.Go(func() { maintenance.RunRetention(claimContext, q.Config, q.Store, q.Backend) })
		if q.limiter != nil {
			d.background.Go(func() { q.limiter.Run(ctx) })
		}
		if q.state != nil {
			queuesByState[q.stateBackend] = append(queuesByState[q.stateBackend], q)
		}
	}
	for _, queues := range queuesByState {
		d.background.Go(func() { pollCommands(ctx, queues) })
	}
	for _, options := range d.fetchers {
		d.fetching.Go(func() { fetcher.Run(claimContext, ctx, options) })
	}
}

// StopClaiming starts no more claims. Those in progress are completed.
func (d *Dispatcher) StopClaiming() { d.stopClaims() }

// Finish waits until every claimed job is settled. Once forceStop ends, jobs whose
// follow-ups or hooks are not stored yet are released. Once abandon ends, the remaining
// leases are left to expire, and the error says how many.
func (d *Dispatcher) Finish(forceStop, abandon context.Context) error {
	defer d.background.Wait()
	defer d.publisher.Close()
	defer d.stop()
	defer context.AfterFunc(abandon, d.stop)()
	defer context.AfterFunc(forceStop, d.publisher.Abandon)()
	d.fetching.Wait()
	for d.countLeases() > 0 {
		select {
		case <-d.emptied:
		case <-abandon.Done():
			return fmt.Errorf("the backend did not record the outcome of %d jobs; they will run again when their leases expire", d.countLeases())
		}
	}
	return nil
}

// countLeases returns the number of jobs that are claimed and not yet settled.
func (d *Dispatcher) countLeases() (count int) {
	for _, q := range d.queues {
		count += q.leases.Count()
	}
	return count
}

// IsDrained reports whether no job that this host could run is ready or running, on any
// host, in the queues that are not paused. idleSince is when this host last had a job.
func (d *Dispatcher) IsDrained(ctx context.Context, idleSince time.Time) bool {
	admittedCount := d.shared.Admitted.Load()
	for _, q := range d.queues {
		if commands := q.commands.Load(); commands != nil && commands.Paused {
			continue
		}
		progress := q.GetProgress()
		if progress.Unsettled || time.Now().UnixNano() < q.deferredUntil.Load() || q.Store.Limits().Approximate && progress.EmptyPollAt.Before(idleSince) {
			return false
		}
		counts, err := q.Store.Count(ctx)
		if err != nil || counts.Ready > int64(progress.UnsupportedCount) || counts.Running > 0 {
			return false
		}
	}
	// A job that ran meanwhile may have enqueued in a queue that was already counted.
	return d.shared.CountJobs() == 0 && d.shared.Admitted.Load() == admittedCount
}
