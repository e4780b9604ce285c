package fetcher

import (
	"time"

	"github.com/hostler-dev/hostler/host/internal/health"
)

func (f *fetcher) recordResult(result claimResult, now time.Time) {
	q := result.queue
	if f.current == result.claimRequest {
		f.current = nil
	}
	if f.trailing == result.claimRequest {
		f.trailing = nil
	} else {
		q.request = nil
	}
	if result.cancelPoll != nil {
		result.cancelPoll()
	} else if result.claimedCount > 0 {
		f.claimTime += (min(now.Sub(result.startedAt), maxPrefetchDuration) - f.claimTime) / 4
	}
	if result.claimedCount > 0 && !q.pollAt.IsZero() {
		q.virtualTime = getRejoinTime(q, f.options.Queues)
	}
	q.virtualTime += float64(result.StartedCount+result.RejectedCount) / float64(q.Config.Weight)
	if q.rejectedCount = 0; result.RejectedCount == result.claimedCount {
		q.rejectedCount = result.RejectedCount
	}

	wasAnswered := result.err == nil && result.permitAt.IsZero() && result.resumeAt.IsZero()
	q.scheduleNextClaim(&result, wasAnswered, now)
	if wasAnswered || result.claimedCount > 0 {
		q.recordSkips(&result, now)
	}
	q.updateProgress(func(p *Progress) {
		p.Unsettled = result.err != nil || q.request != nil
		if wasAnswered && result.claimedCount == 0 && result.wait > 0 {
			p.EmptyPollAt = result.startedAt
		}
	})
}

// scheduleNextClaim sets the times before which q is not claimed from again.
func (q *Queue) scheduleNextClaim(result *claimResult, wasAnswered bool, now time.Time) {
	q.permitAt, q.retryAt = result.permitAt, now.Add(result.Pause)
	if result.err == nil {
		q.failureCount = 0
	}
	switch {
	case result.err != nil:
		q.failureCount++
		q.retryAt = now.Add(health.RetryBackoff.Delay(q.failureCount))
	case !result.resumeAt.IsZero():
		q.retryAt = result.resumeAt
	case result.wait > 0 && result.claimedCount == 0:
		q.retryAt = result.startedAt.Add(minClaimInterval)
	}
	switch {
	case result.claimedCount > 0:
		q.pollAt = time.Time{}
	case !wasAnswered:
		q.pollAt = now
	case result.nextDue > 0:
		q.pollAt = now.Add(min(result.nextDue, q.limits.Poll))
	default:
		q.pollAt = now.Add(q.limits.Poll)
	}
}

func (q *Queue) recordSkips(result *claimResult, now time.Time) {
	switch {
	case result.betweenScans:
		// The releases of the last scan may still be on their way to the store.
		releaseJobs(result.Skipped)
		if result.StartedCount == 0 {
			q.pollAt, q.retryAt = now, now.Add(minClaimInterval)
		}
	case q.skips.record(result.Skipped, result.claimedCount, now):
		q.updateProgress(func(p *Progress) { p.UnsupportedCount = q.skips.countUnsupported() })
		q.skips.releaseAll()
		q.pollAt = now
	case result.claimedCount == 0:
		q.updateProgress(func(p *Progress) { p.UnsupportedCount = 0 })
	}
}
