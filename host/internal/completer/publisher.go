package completer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// errAbandoned says that the parent's lease was lost, or that the host is stopping.
var errAbandoned = errors.New("publishing was abandoned")

// renewalPollInterval is how often a parent that is past its kill time checks for a renewal.
const renewalPollInterval = 50 * time.Millisecond

// Client is the part of [client.Client] that a publisher uses.
type Client interface {
	Publish(ctx context.Context, jobs []job.Job) []client.Enqueued
	ValidateBatch(ctx context.Context, jobs []job.Job) []error
}

// Queues returns the adapter of a queue, and the name of its backend.
type Queues interface {
	Queue(name string) (adapters.Queue, string, error)
}

// Publisher stores follow-ups and hooks. Each target queue has a goroutine of its own,
// so a target that fails delays no other.
type Publisher struct {
	client  Client
	queues  Queues
	monitor *health.Monitor
	logger  hclog.Logger
	// callContext ends before loopContext, so that the loops can abandon what is queued.
	loopContext, callContext context.Context
	stopLoops, stopCalls     context.CancelFunc
	loops                    sync.WaitGroup

	mu      sync.Mutex
	targets map[targetKey]*batch.Queue[request]
}

type targetKey struct {
	queue        string
	validateOnly bool
}

// request is one parent's jobs for one target.
type request struct {
	parent       *lease.Lease
	jobs         []job.Job
	done         func(error)
	failureCount int
}

// NewPublisher returns a publisher, which the caller must close.
func NewPublisher(c Client, queues Queues, monitor *health.Monitor, logger hclog.Logger) *Publisher {
	p := &Publisher{client: c, queues: queues, monitor: monitor, logger: logger, targets: map[targetKey]*batch.Queue[request]{}}
	p.loopContext, p.stopLoops = context.WithCancel(context.Background())
	p.callContext, p.stopCalls = context.WithCancel(p.loopContext)
	return p
}

// Abandon stores nothing more. Jobs that have something to publish are released uncharged.
func (p *Publisher) Abandon() { p.stopCalls() }

// Close waits for the publisher's goroutines.
func (p *Publisher) Close() {
	p.mu.Lock()
	p.stopLoops()
	p.mu.Unlock()
	p.loops.Wait()
}

// submit calls done once: with nil when all jobs are stored, with errAbandoned, or with the
// rejection of one. Servers with limits of their own are asked first, so that none of the
// jobs is stored in that case.
func (p *Publisher) submit(parent *lease.Lease, jobs []job.Job, done func(error)) {
	toValidate, toStore := map[targetKey][]job.Job{}, map[targetKey][]job.Job{}
	for _, j := range jobs {
		toStore[targetKey{queue: j.Queue}] = append(toStore[targetKey{queue: j.Queue}], j)
	}
	for key, jobs := range toStore {
		target, _, _ := p.queues.Queue(key.queue) // an unknown queue is rejected when it is published to
		if _, validates := target.(adapters.PushValidator); validates {
			toValidate[targetKey{queue: key.queue, validateOnly: true}] = jobs
		}
	}
	p.fanOut(parent, toValidate, func(err error) {
		if err != nil {
			done(err)
		} else {
			p.fanOut(parent, toStore, done)
		}
	})
}

// fanOut calls done with the first error, when every target has answered.
func (p *Publisher) fanOut(parent *lease.Lease, jobsByTarget map[targetKey][]job.Job, done func(error)) {
	var mu sync.Mutex
	var firstErr error
	remaining := len(jobsByTarget)
	if remaining == 0 {
		done(nil)
	}
	for key, jobs := range jobsByTarget {
		p.getTarget(key).Add(request{parent: parent, jobs: jobs, done: func(err error) {
			mu.Lock()
			firstErr, remaining = cmp.Or(firstErr, err), remaining-1
			isLast := remaining == 0
			mu.Unlock()
			if isLast {
				done(firstErr)
			}
		}})
	}
}

func (p *Publisher) getTarget(key targetKey) *batch.Queue[request] {
	p.mu.Lock()
	defer p.mu.Unlock()
	queue := p.targets[key]
	if queue == nil {
		queue = batch.NewQueue(batchLimit, func(r *request) int { return countPayloadBytes(r.jobs) })
		p.targets[key] = queue
		if p.loopContext.Err() == nil {
			p.loops.Go(func() { p.runTarget(key, queue) })
		}
	}
	return queue
}

func countPayloadBytes(jobs []job.Job) (bytes int) {
	for i := range jobs {
		bytes += len(jobs[i].Payload)
	}
	return bytes
}

func (p *Publisher) runTarget(key targetKey, queue *batch.Queue[request]) {
	var requests []request
	health.Repeat(p.loopContext, func() (time.Duration, error) {
		// A late result must change nothing, so only a parent that is surely leased publishes.
		requests = slices.DeleteFunc(queue.Next(p.loopContext, requests), func(r request) bool {
			switch {
			case r.parent.IsLost() || p.callContext.Err() != nil:
				r.done(errAbandoned)
			case protocol.Now() >= r.parent.KillTime():
				queue.AddAfter(r, renewalPollInterval)
			default:
				return false
			}
			return true
		})
		if len(requests) == 0 {
			return 0, nil
		}
		return 0, p.sendRequests(key, queue, requests)
	})
}

// sendRequests makes one attempt, and returns an error if the target has an outage.
func (p *Publisher) sendRequests(key targetKey, queue *batch.Queue[request], requests []request) error {
	var jobs []job.Job
	for _, r := range requests {
		jobs = append(jobs, r.jobs...)
	}
	errs, outageErr := p.sendJobs(key, jobs)
	var unsent []request
	index, logged := 0, false
	for _, r := range requests {
		var rejection, retryable error
		r.jobs = slices.DeleteFunc(slices.Clone(r.jobs), func(job.Job) bool {
			err := errs.At(index)
			if index++; client.Refused(err) {
				rejection = fmt.Errorf("queue %q rejected it: %w", key.queue, err)
			} else if err != nil {
				retryable = err
			}
			return err == nil
		})
		switch {
		case rejection != nil || retryable == nil:
			r.done(rejection)
		case outageErr != nil:
			unsent = append(unsent, r)
		default:
			if r.failureCount++; r.failureCount == 1 && !logged && p.callContext.Err() == nil {
				logged = true
				p.logger.Warn("cannot publish a job; will try again", "queue", key.queue, "error", hclog.Quote(retryable.Error()))
			}
			queue.AddAfter(r, itemBackoff.Delay(r.failureCount))
		}
	}
	queue.Requeue(unsent)
	return outageErr
}

func (p *Publisher) sendJobs(key targetKey, jobs []job.Job) (errs adapters.Errors, outageErr error) {
	_, backendName, _ := p.queues.Queue(key.queue)
	backend := p.monitor.Backend(backendName)
	findOutage := func() error {
		for _, err := range errs {
			if errors.Is(err, client.ErrOutcomeUnknown) || errors.Is(err, adapters.ErrFormat) || key.validateOnly && err != nil && !client.Refused(err) {
				return err
			}
		}
		return nil
	}
	if key.validateOnly {
		// It usually does no I/O, so only its failure says anything of the backend.
		ctx, cancel := context.WithTimeout(p.callContext, health.CallTimeout)
		defer cancel()
		startedAt := time.Now()
		errs = p.client.ValidateBatch(ctx, jobs)
		if outageErr = findOutage(); outageErr != nil && p.callContext.Err() == nil {
			backend.RecordFailure(startedAt, outageErr)
		}
		return errs, outageErr
	}
	outageErr = backend.Call(p.callContext, health.CallTimeout, func(ctx context.Context) error {
		for i, result := range p.client.Publish(ctx, jobs) {
			errs.Set(i, len(jobs), result.Err)
		}
		return findOutage()
	})
	return errs, outageErr
}
