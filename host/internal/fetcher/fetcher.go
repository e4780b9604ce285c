// Package fetcher keeps one executor's pool supplied with jobs. It decides which queue to
// claim from (higher priorities first, equal ones by weight), when, and how many jobs.
package fetcher

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/notify"
)

const (
	// A claim that takes this much longer than usual stops blocking the executor's queues
	// on other backends, which may be healthy.
	otherBackendTimeout = 100 * time.Millisecond
	// Queues on its own backend wait longer, so that a busy server does not upset their
	// priorities, but not indefinitely, since only one node of a cluster may have failed.
	sameBackendTimeout = 3 * time.Second
	// budgetRetryDelay is how soon to ask again for a budget that another claim has reserved.
	budgetRetryDelay = 10 * time.Millisecond
	// minClaimInterval keeps a claim that returns at once with nothing to run from looping.
	minClaimInterval = 100 * time.Millisecond
	// maxDrainPoll bounds the long polls of a host that stops when its queues are empty.
	maxDrainPoll = time.Second
)

// Pool is the part of [pool.Pool] that a fetcher uses.
type Pool interface {
	Load() pool.Load
	ReleaseWaiting(maxWait time.Duration)
}

// Options configures a fetcher.
type Options struct {
	Executor string
	Pool     Pool
	Queues   []*Queue
	// Wakeup is notified when the pool's load or a consumer's state may allow a claim.
	Wakeup notify.Signal
	Budget *Budget
	Loops  *health.Loops
	// StopsWhenEmpty says that the host stops when its queues are empty.
	StopsWhenEmpty bool
}

// fetcher is the state of [Run]. Its fields belong to that goroutine.
type fetcher struct {
	options    Options
	results    chan claimResult
	goroutines sync.WaitGroup
	// pollContext ends when claiming stops, and claimContext when the host gives up.
	pollContext, claimContext context.Context

	// current is the claim that others wait for. A long poll is never current.
	current *claimRequest
	// trailing no longer blocks the next claim, since the store has chosen its jobs.
	trailing *claimRequest
	// claimTime is a moving average over the claims that found jobs.
	claimTime         time.Duration
	releaseAt, wakeAt time.Time
	// These are buffers for startClaims.
	eligibleQueues, emptyQueues []*Queue
}

// Run claims jobs until ctx ends. It then waits for the claims in progress, which only
// the end of claimContext cancels.
func Run(ctx, claimContext context.Context, options Options) {
	f := &fetcher{options: options, results: make(chan claimResult, len(options.Queues)+1), pollContext: ctx, claimContext: claimContext}
	for _, q := range options.Queues {
		q.limits = q.Store.Limits()
		f.goroutines.Go(func() {
			q.Store.Watch(ctx, func() {
				q.notified.Store(true)
				options.Wakeup.Notify()
			})
		})
	}
	defer f.stop()

	timer := time.NewTimer(0)
	defer timer.Stop()
	loop := options.Loops.Join(fmt.Sprintf("the fetch loop for executor %q", options.Executor))
	defer loop.Leave()
	for ctx.Err() == nil {
		now := time.Now()
		f.wakeAt = now.Add(time.Hour)
		f.startClaims(now)
		timer.Reset(f.wakeAt.Sub(now))
		loop.MarkIdle()
		select {
		case <-ctx.Done():
		case <-options.Wakeup:
		case <-timer.C:
		case result := <-f.results:
			f.recordResult(result, time.Now())
		}
		loop.MarkBusy()
	}
}

func (f *fetcher) stop() {
	// After a reload the next fetcher shares the signal, and this one may have consumed it.
	f.options.Wakeup.Notify()
	f.goroutines.Wait()
	for len(f.results) > 0 {
		releaseJobs((<-f.results).Skipped)
	}
	for _, q := range f.options.Queues {
		q.skips.releaseAll()
	}
}

// isDue reports whether at has passed, and otherwise wakes the loop by then.
func (f *fetcher) isDue(at, now time.Time) bool {
	if at.After(now) && at.Before(f.wakeAt) {
		f.wakeAt = at
	}
	return !at.After(now)
}

func (f *fetcher) startClaims(now time.Time) {
	load := f.options.Pool.Load()
	if load.Waiting > 0 && f.isDue(f.releaseAt, now) {
		f.options.Pool.ReleaseWaiting(prefetchTimeout)
		f.releaseAt = now.Add(prefetchTimeout / 2)
		f.isDue(f.releaseAt, now)
	}
	load.Waiting += f.countTrailingJobs(now)
	claimSize, freeSlots := computeClaimSize(load, computePrefetchDuration(f.claimTime)), load.Free-load.Waiting

	f.eligibleQueues, f.emptyQueues = f.eligibleQueues[:0], f.emptyQueues[:0]
	for _, q := range f.options.Queues {
		switch {
		case !f.isClaimable(q, now) || claimSize == 0:
		case !q.pollAt.IsZero() && !q.notified.Load() && !f.isDue(q.pollAt, now):
			f.emptyQueues = append(f.emptyQueues, q)
		case !f.isBlockedByCurrent(q, now):
			f.eligibleQueues = append(f.eligibleQueues, q)
		}
	}
	if q, totalWeight := selectQueue(f.eligibleQueues); q != nil {
		request := q.planClaim(computeShare(claimSize, q.Config.Weight, totalWeight), freeSlots, now)
		if request.size > 0 && f.startClaim(request, now) {
			f.current = request
			f.isOverdue(request, otherBackendTimeout, now)
		}
	}
	// Long polls come last, so that they cannot keep the budget from a queue that has jobs.
	for _, q := range f.emptyQueues {
		if wait := f.getLongPollWait(q); wait > 0 && freeSlots > 0 {
			f.startClaim(&claimRequest{queue: q, size: min(freeSlots, adapters.MaxBatch), wait: wait}, now)
		}
	}
}

// planClaim sizes a claim for q, given its share of what the pool needs.
func (q *Queue) planClaim(share, freeSlots int, now time.Time) *claimRequest {
	// Rejected jobs never reach the pool, so a run of them sets its own batch size.
	request := &claimRequest{queue: q, size: min(max(share, 2*q.rejectedCount), adapters.MaxBatch), extraCount: q.skips.expectedCount}
	if q.Limiter != nil {
		// A limited queue is not prefetched. Lower priorities wait with it for a free slot,
		// or there would never be one.
		request.size = min(request.size, freeSlots)
	}
	if request.betweenScans = now.Before(q.skips.nextScanAt); request.betweenScans {
		request.size, request.extraCount = min(request.size, q.Consumer.CountStartable()), 0
	}
	return request
}

// isClaimable reports whether q may be claimed from at all.
func (f *fetcher) isClaimable(q *Queue, now time.Time) bool {
	isPaused := q.Consumer.IsPaused()
	if len(q.skips.held) > 0 && (isPaused || q.request == nil && f.isDue(q.skips.releaseAt, now)) {
		q.skips.releaseAll()
	}
	switch {
	case q.request != nil:
		if isPaused && q.request.cancelPoll != nil {
			q.request.cancelPoll()
		}
		return false
	case isPaused:
		q.pollAt = now
		return false
	}
	return f.isDue(q.retryAt, now) && (f.isDue(q.permitAt, now) || q.Limiter.HasPermit()) &&
		(f.isDue(q.skips.nextScanAt, now) || q.Consumer.CountStartable() > 0) && !q.Consumer.IsBackedUp()
}

// getLongPollWait returns 0 if q is not to be long-polled. A long poll would hold permits
// and budget, and delay a host that is about to stop, unless only it can prove q empty.
func (f *fetcher) getLongPollWait(q *Queue) time.Duration {
	switch {
	case f.options.StopsWhenEmpty && q.limits.Approximate:
		return min(q.limits.LongPoll, maxDrainPoll)
	case q.limits.LongPoll == 0 || f.options.StopsWhenEmpty || q.Limiter != nil || f.options.Budget.isBounded():
		return 0
	}
	return q.limits.LongPoll
}

func (f *fetcher) isBlockedByCurrent(q *Queue, now time.Time) bool {
	if f.current == nil {
		return false
	}
	if f.current.queue.Backend == q.Backend {
		return !f.isOverdue(f.current, sameBackendTimeout, now)
	}
	return !f.isOverdue(f.current, otherBackendTimeout, now)
}

// isOverdue reports whether a claim has taken longer than usual by timeout.
func (f *fetcher) isOverdue(request *claimRequest, timeout time.Duration, now time.Time) bool {
	return f.isDue(request.startedAt.Add(timeout+4*f.claimTime), now)
}

// countTrailingJobs lets a claim that has chosen its jobs trail, so that the store can work
// on two at once. It returns how many jobs are on their way to the pool.
func (f *fetcher) countTrailingJobs(now time.Time) int {
	// A queue that still seems empty would lose its turn to one of lower priority.
	if request := f.current; request != nil && f.trailing == nil && request.chosen.Load() && request.queue.pollAt.IsZero() {
		f.trailing, f.current, request.queue.request = request, nil, nil
	}
	if f.trailing == nil || f.isOverdue(f.trailing, otherBackendTimeout, now) {
		return 0
	}
	return f.trailing.size
}

// startClaim reports false if the host's budget is fully reserved.
func (f *fetcher) startClaim(request *claimRequest, now time.Time) bool {
	if request.size = f.options.Budget.reserve(request.size); request.size == 0 {
		f.isDue(now.Add(budgetRetryDelay), now)
		return false
	}
	q, claimContext := request.queue, f.claimContext
	request.startedAt, request.submitted = now, make(chan struct{})
	if f.trailing != nil && f.trailing.queue == q {
		request.turn = f.trailing.submitted
	}
	if request.wait > 0 {
		claimContext, request.cancelPoll = context.WithCancel(f.pollContext)
	} else {
		q.updateProgress(func(p *Progress) { p.Unsettled = true })
	}
	q.request = request
	q.notified.Store(false)
	f.goroutines.Go(func() { f.results <- f.executeClaim(f.claimContext, claimContext, request) })
	return true
}
