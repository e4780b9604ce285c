package dispatch

import (
	"errors"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/completer"
	"github.com/hostler-dev/hostler/host/internal/fetcher"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/isolation"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/host/internal/limiter"
	"github.com/hostler-dev/hostler/internal/control"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/job"
)

// queue is one queue as this host works it. It is the fetcher's consumer.
type queue struct {
	fetcher.Queue
	*Dispatcher
	executor  *Executor
	keys      *job.Keys
	policy    isolation.Policy
	leases    *lease.Renewer
	completer *completer.Completer

	// state is nil where the queue has none, and limiter without fleet-wide limits.
	state        adapters.State
	stateBackend *health.Backend
	limiter      *limiter.Limiter
	// commands is nil until they have first been read.
	commands atomic.Pointer[control.QueueOrders]

	// skippedLimit is the isolation limit of the latest skipped job, or 0 if it is unsupported.
	skippedLimit atomic.Int64
	// deferredUntil is when, in Unix nanoseconds, every deferred isolated job is due again.
	deferredUntil                atomic.Int64
	unsupportedLog, isolationLog rate.Sometimes
}

func (d *Dispatcher) newQueue(cfg *config.Queue, keys *job.Keys, s *store.Store, executor *Executor) (*queue, error) {
	adapter, backendName, err := s.Queue(cfg.Name)
	if err != nil {
		return nil, err
	}
	q := &queue{
		Config: cfg, Store: adapter, Backend: d.shared.Backends.Backend(backendName), Dispatcher: d, executor: executor, keys: keys,
		policy:         isolation.Policy{MaxLost: cfg.MaxLost, CountsAhead: adapter.Limits().Browse},
		unsupportedLog: rate.Sometimes{Interval: logInterval}, isolationLog: rate.Sometimes{Interval: logInterval},
	}
	q.Consumer, q.leases = q, lease.NewRenewer(adapter, q.Backend, cfg.Lease)
	q.completer = completer.New(completer.Options{
		Queue: cfg, Store: adapter, Backend: q.Backend, Targets: executor.Config.Targets, Publisher: d.publisher,
		Logger: d.shared.Logger, Loops: &d.shared.Loops, ExpectsMore: q.expectsMoreResults, OnUnblocked: executor.Wakeup.Notify,
	})

	isLimited := cfg.Concurrency > 0 || cfg.Rate.Count > 0
	if q.state, backendName, err = s.State(cfg.Name); errors.Is(err, store.ErrNoState) && !isLimited {
		q.commands.Store(&control.QueueOrders{})
		return q, nil
	} else if err != nil {
		return nil, err
	}
	q.stateBackend = d.shared.Backends.Backend(backendName)
	if isLimited {
		q.limiter = limiter.New(q.state, q.stateBackend, cfg)
		q.Limiter = q.limiter
	}
	return q, nil
}

// IsPaused is also true until the commands have been read, so that a host never starts on
// a paused queue.
func (q *queue) IsPaused() bool {
	commands := q.commands.Load()
	return commands == nil || commands.Paused || q.shared.Paused.Load()
}

func (q *queue) IsBackedUp() bool { return q.completer.IsBackedUp() }

func (q *queue) CountStartable() int {
	return q.shared.isolation.CountAvailable(q.Config.Executor, int(q.skippedLimit.Load()))
}

func (q *queue) expectsMoreResults(pendingCount int) bool {
	const manyJobs = 100
	unfinishedCount := q.leases.Count() - pendingCount
	// Only quick jobs are prefetched, so their results are imminent too.
	return unfinishedCount >= manyJobs || unfinishedCount > 0 && q.limiter == nil && q.executor.Pool.Load().Waiting > 0
}

func (q *queue) closeLease(l *lease.Lease) {
	if l.Close(); q.leases.Count() == 0 {
		q.emptied.Notify()
	}
}
