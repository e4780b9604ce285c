package fetcher

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// minOverlapSize is the size at which a claim is worth starting before the last has ended.
	minOverlapSize = 100
	// minClaimTimeout is the shortest that a claim is given, however short the lease.
	minClaimTimeout = 2 * time.Second
)

// claimRequest is a claim in progress.
type claimRequest struct {
	queue     *Queue
	startedAt time.Time
	// size jobs are reserved in the budget. extraCount more are claimed, to be skipped.
	size, extraCount int
	// betweenScans says that the claim is only for jobs that were skipped and can now start.
	betweenScans bool
	// A long poll lasts up to wait, or until cancelPoll.
	wait       time.Duration
	cancelPoll context.CancelFunc
	// chosen is set once the store has picked the jobs, and another claim may start.
	chosen atomic.Bool
	// submitted is closed when the jobs are in the pool, and turn is that of the previous claim.
	submitted, turn chan struct{}
}

type claimResult struct {
	*claimRequest
	Admission
	claimedCount int
	err          error
	// nextDue is when an empty queue will have a job, if that is known.
	nextDue time.Duration
	// Either of these is set if the store was not asked for jobs.
	permitAt, resumeAt time.Time
}

// executeClaim runs on a goroutine of its own. Only a long poll's claimContext ends before ctx.
func (f *fetcher) executeClaim(ctx, claimContext context.Context, request *claimRequest) (result claimResult) {
	q := request.queue
	result.claimRequest = request
	defer close(request.submitted)
	defer func() { f.options.Budget.Account(0, request.size-result.StartedCount-result.RejectedCount) }()
	if result.resumeAt, result.err = q.waitOutOutage(claimContext); !result.resumeAt.IsZero() {
		return result
	}

	claim := adapters.Claim{Lease: q.Config.Lease, LIFO: q.Config.LIFO, Wait: request.wait}
	runLimit := request.size
	if q.Limiter != nil {
		var delay time.Duration
		if runLimit, delay, result.err = q.Limiter.Acquire(claimContext, runLimit); runLimit == 0 {
			result.permitAt = time.Now().Add(delay)
			return result
		}
		defer func() { q.Limiter.Refund(runLimit - result.StartedCount) }()
	} else if runLimit >= minOverlapSize && request.extraCount == 0 {
		claim.Chosen = func() {
			request.chosen.Store(true)
			f.options.Wakeup.Notify()
		}
	}
	claim.Max = min(runLimit+request.extraCount, adapters.MaxBatch)

	claimed := Claimed{StartedAt: protocol.Now(), RunLimit: runLimit, Turn: request.turn}
	if q.Limiter == nil && !f.options.Budget.isBounded() {
		claimed.RunLimit = claim.Max
	}
	result.err = q.Backend.CallBlocking(claimContext, request.wait, q.getClaimTimeout(), func(ctx context.Context) (err error) {
		claimed.Batch, err = q.Store.Claim(ctx, claim)
		return err
	})
	if result.claimedCount, result.nextDue = len(claimed.Deliveries), claimed.Next; result.claimedCount > 0 {
		result.Admission = q.Consumer.Admit(ctx, claimed)
	}
	return result
}

// waitOutOutage returns when to try again, or the zero time if a claim may start. After an
// outage in which leases expired, a claim would take jobs whose results are about to be settled.
func (q *Queue) waitOutOutage(ctx context.Context) (resumeAt time.Time, err error) {
	history, now := q.Backend.GetHistory(), time.Now()
	if history.IsInLongOutage(q.Config.Lease, now) {
		return now, q.Backend.Call(ctx, q.getClaimTimeout(), func(ctx context.Context) error {
			_, err := q.Store.Count(ctx)
			return err
		})
	}
	if resumeAt = history.GetClaimsResumeTime(q.Config.Lease); resumeAt.After(now) {
		return resumeAt, nil
	}
	return time.Time{}, nil
}

// getClaimTimeout keeps a claim that was sent as an outage began from running after
// leases have expired. Only a store that fences can make use of that.
func (q *Queue) getClaimTimeout() time.Duration {
	if !q.limits.Fenced {
		return health.CallTimeout
	}
	return min(max(q.Config.Lease/2, minClaimTimeout), health.CallTimeout)
}
