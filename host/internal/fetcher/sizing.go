package fetcher

import (
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/internal/pool"
)

const (
	// Prefetch covers this much work: enough to outlast a few claims, and little enough
	// that another host, or a job of higher priority, hardly waits.
	minPrefetchDuration = 20 * time.Millisecond
	maxPrefetchDuration = 250 * time.Millisecond

	maxPrefetchJobs  = 2 * adapters.MaxBatch
	maxPrefetchBytes = 2 * adapters.MaxBatchBytes

	// prefetchTimeout is how long a claimed job may wait before it is released.
	prefetchTimeout = 2 * maxPrefetchDuration
)

func computePrefetchDuration(claimTime time.Duration) time.Duration {
	return min(max(4*claimTime, minPrefetchDuration), maxPrefetchDuration)
}

// computeClaimSize returns how many jobs the pool needs now. Jobs that outlast
// prefetchDuration are not prefetched. Quicker ones are replenished only when half are
// gone, which keeps batches large.
func computeClaimSize(load pool.Load, prefetchDuration time.Duration) int {
	prefetchCount := 0
	if load.PerTask > 0 && load.PerTask < prefetchDuration {
		prefetchCount = min(int(time.Duration(load.Slots)*prefetchDuration/load.PerTask), maxPrefetchJobs)
	}
	if load.WaitingBytes >= maxPrefetchBytes || load.Waiting >= load.Free && load.Waiting > prefetchCount/2 {
		return 0
	}
	return max(min(load.Free+prefetchCount-load.Waiting, adapters.MaxBatch), 0)
}

// computeShare returns one queue's part of claimSize. The floor keeps batches worthwhile
// among many queues, and [selectQueue] evens out what it adds.
func computeShare(claimSize, weight, totalWeight int) int {
	return max((claimSize*weight+totalWeight-1)/totalWeight, claimSize/8)
}

// selectQueue returns the queue of the highest priority that is furthest behind its
// weight, or nil, and the total weight at that priority.
func selectQueue(candidates []*Queue) (best *Queue, totalWeight int) {
	for _, q := range candidates {
		switch {
		case best == nil || q.Config.Priority > best.Config.Priority:
			best, totalWeight = q, q.Config.Weight
		case q.Config.Priority == best.Config.Priority:
			if totalWeight += q.Config.Weight; q.virtualTime < best.virtualTime {
				best = q
			}
		}
	}
	return best, totalWeight
}

// getRejoinTime returns the virtual time at which a queue that has been empty rejoins its
// priority, so that it does not make up for the time when it had no jobs.
func getRejoinTime(q *Queue, queues []*Queue) float64 {
	var slowest *Queue
	for _, other := range queues {
		isActive := other != q && other.pollAt.IsZero() && other.Config.Priority == q.Config.Priority
		if isActive && (slowest == nil || other.virtualTime < slowest.virtualTime) {
			slowest = other
		}
	}
	if slowest == nil {
		return q.virtualTime
	}
	return slowest.virtualTime
}
