// Package completer records what became of a job. Each job passes through its stages once:
//
//	follow-ups -> decide -> hooks -> settle
//
// A stage that writes to a store batches its jobs and classifies each error. A permanent
// one changes the job's outcome, a retryable one delays that job alone, and an outage
// delays only the jobs that need that store. The job stays leased until it is settled.
package completer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// A queue is not claimed from while this much waits to be recorded. That allows for one
// batch in flight and several forming.
const (
	maxPendingJobs  = 4 * adapters.MaxBatch
	maxPendingBytes = 4 * adapters.MaxBatchBytes
)

var (
	batchLimit = batch.Limit{Count: adapters.MaxBatch, Bytes: adapters.MaxBatchBytes}
	// itemBackoff paces the retries of one job that a working store did not accept.
	itemBackoff = backoff.Policy{Initial: 100 * time.Millisecond, Max: time.Second, Jitter: 0.2}
)

// Job is a leased job that this host will not run any further.
type Job struct {
	Lease *lease.Lease
	// Body is empty if it could not be read. It must not change until Owner is called.
	Body *job.Body
	// Status includes the expired leases that the claim reported.
	Status job.Status
	// Meta is what the plugin saw, whose trace context follow-ups and hooks continue.
	Meta  map[string]string
	Owner Owner
}

// Owner is told once that its job was settled or lost. It then closes the lease.
type Owner interface {
	Completed(report *Report, now time.Time)
}

// Report holds the fields of the event that ends a delivery.
type Report struct {
	Kind          event.Kind
	Reason        string
	Cause         job.Cause
	Error         string
	Delay         time.Duration
	Interruptions int
}

// Options configures the completer of one queue.
type Options struct {
	Queue   *config.Queue
	Store   adapters.Queue
	Backend *health.Backend
	// Targets are the queues that its jobs may enqueue follow-ups in.
	Targets   []string
	Publisher *Publisher
	Logger    hclog.Logger
	Loops     *health.Loops
	// ExpectsMore reports whether many jobs are about to finish, beyond pendingCount.
	ExpectsMore func(pendingCount int) bool
	// OnUnblocked is called when IsBackedUp has returned true and may no longer.
	OnUnblocked func()
}

// Completer is safe for concurrent use, and needs [Completer.Run].
type Completer struct {
	options     Options
	settlements *batch.Queue[settlement]

	pendingJobs, pendingBytes atomic.Int64
	// settleFailing is set while the store fails, and blocked once a caller saw a backlog.
	settleFailing, blocked atomic.Bool
}

// New returns a completer.
func New(options Options) *Completer {
	return &Completer{options: options, settlements: batch.NewQueue(batchLimit, func(s *settlement) int { return len(s.change.Status) })}
}

// Complete records the outcome of a run. It never blocks.
func (c *Completer) Complete(j Job, outcome pool.Outcome) {
	if outcome.Result.GetOutcome() == protocol.Outcome_OUTCOME_DONE && len(outcome.Result.FollowUps) > 0 {
		c.publishFollowUps(j, outcome)
	} else {
		c.decideAndApply(j, outcome)
	}
}

func (c *Completer) publishFollowUps(j Job, outcome pool.Outcome) {
	next := func(err error) {
		if errors.Is(err, errAbandoned) {
			c.releaseUnpublished(j)
			return
		}
		if err != nil {
			outcome.Result = &protocol.Result{Outcome: protocol.Outcome_OUTCOME_PERMANENT, Error: []byte(err.Error())}
		}
		c.decideAndApply(j, outcome)
	}
	followUps, err := c.buildFollowUps(j.Body, outcome.Result.FollowUps)
	if err != nil {
		next(err)
		return
	}
	c.publish(j, followUps, len(outcome.Result.Output), func(err error) {
		if err != nil {
			err = fmt.Errorf("follow-up job: %w", err)
		}
		next(err)
	})
}

func (c *Completer) decideAndApply(j Job, outcome pool.Outcome) {
	c.Apply(j, decide(&decisionInput{
		queue: c.options.Queue, body: j.Body, status: j.Status, outcome: outcome,
		inOutage: outcome.Ending == pool.LeaseExpired && j.Lease.IsRenewalFailing(), now: time.Now(), random: rand.Float64(),
	}))
}

// Apply records a transition that needs no decision. It never blocks.
func (c *Completer) Apply(j Job, t Transition) {
	if hooks := selectHooks(c.options.Queue, &t); len(hooks) > 0 {
		c.publishHooks(j, t, hooks)
	} else {
		c.settle(j, &t)
	}
}

// publishHooks stores the hooks in order. One that its queue rejects is sent again without
// its payload, and dropped if that is rejected too.
func (c *Completer) publishHooks(j Job, t Transition, hooks []hook) {
	if len(hooks) == 0 {
		c.settle(j, &t)
		return
	}
	c.publish(j, []job.Job{hooks[0].buildJob(c.options.Queue.Name, &j, t.Status)}, len(t.Status.Result), func(err error) {
		switch {
		case errors.Is(err, errAbandoned):
			c.releaseUnpublished(j)
			return
		case err != nil && !hooks[0].brief:
			hooks[0].brief = true
		case err != nil:
			c.options.Logger.Error("cannot publish a job's outcome", "queue", c.options.Queue.Name, "id", j.Lease.ID, "error", err)
			fallthrough
		default:
			hooks = hooks[1:]
		}
		c.publishHooks(j, t, hooks)
	})
}

// publish counts the parent as pending, with resultBytes more, until next is called.
func (c *Completer) publish(parent Job, jobs []job.Job, resultBytes int, next func(error)) {
	continueTrace(jobs, &parent)
	bytes := len(parent.Body.Payload) + resultBytes + countPayloadBytes(jobs)
	c.addPending(1, bytes)
	c.options.Publisher.submit(parent.Lease, jobs, func(err error) {
		next(err)
		c.addPending(-1, -bytes)
	})
}

// releaseUnpublished discards the outcome of a run, which may not be stored without the
// jobs that it publishes.
func (c *Completer) releaseUnpublished(j Job) {
	t := Release(j.Status, event.ReasonUnpublished, 0)
	c.settle(j, &t)
}

func (c *Completer) addPending(jobCount, bytes int) {
	c.pendingJobs.Add(int64(jobCount))
	if bytes != 0 { // a deleted job has none
		c.pendingBytes.Add(int64(bytes))
	}
	if jobCount <= 0 && c.blocked.Swap(false) {
		c.options.OnUnblocked()
	}
}

// IsBackedUp reports whether finished jobs are accumulating or cannot be settled. A claim
// would then use memory without bound, or take a job whose result is waiting here.
func (c *Completer) IsBackedUp() bool {
	isFull := func() bool {
		return c.settleFailing.Load() || c.pendingJobs.Load() >= maxPendingJobs || c.pendingBytes.Load() >= maxPendingBytes
	}
	if !isFull() {
		return false
	}
	c.blocked.Store(true)
	return isFull() // the backlog may have cleared before blocked was set
}
