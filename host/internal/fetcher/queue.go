package fetcher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/health"
)

// Queue is a queue to claim from. The caller sets the exported fields.
type Queue struct {
	Config  *config.Queue
	Store   adapters.Queue
	Backend *health.Backend
	// Limiter is nil for a queue without fleet-wide limits.
	Limiter  Limiter
	Consumer Consumer

	limits adapters.Limits
	// notified is set by the adapter, on its own goroutine.
	notified atomic.Bool
	fetchState

	progressMu sync.Mutex
	progress   Progress
}

// fetchState belongs to the fetcher's goroutine.
type fetchState struct {
	// request is the claim in progress, unless that is the trailing one.
	request *claimRequest
	// pollAt is set while the queue seems empty. A notification overrides it.
	pollAt time.Time
	// retryAt applies regardless, and permitAt unless the limiter has a permit.
	retryAt, permitAt time.Time
	failureCount      int
	// virtualTime is the number of jobs claimed, divided by the queue's weight.
	virtualTime float64
	// rejectedCount is the size of the last claim if none of it could run, and otherwise 0.
	rejectedCount int
	skips         skipState
}

// Limiter grants the permits of a limited queue.
type Limiter interface {
	Acquire(ctx context.Context, count int) (granted int, delay time.Duration, err error)
	Refund(count int)
	HasPermit() bool
}

// Consumer receives a queue's jobs. Its methods are called concurrently.
type Consumer interface {
	// IsPaused and IsBackedUp stop claims. Notify Options.Wakeup when either may have cleared.
	IsPaused() bool
	IsBackedUp() bool
	// CountStartable returns how many of the jobs that were last skipped could start now.
	CountStartable() int
	// Admit takes responsibility for every job of a claim, apart from those that it skips.
	Admit(ctx context.Context, claimed Claimed) Admission
}

// Claimed is the jobs of one claim.
type Claimed struct {
	adapters.Batch
	// StartedAt is when the claim began, on protocol.Now's clock.
	StartedAt int64
	// RunLimit is the most jobs that may be started or rejected.
	RunLimit int
	// Turn, if not nil, is closed once the jobs of the previous claim are in the pool.
	Turn <-chan struct{}
}

// Admission is what a consumer did with a claim.
type Admission struct {
	// StartedCount jobs went to the pool, and RejectedCount are to be dead without running.
	StartedCount, RejectedCount int
	// Skipped jobs cannot run here now, and stay leased until the fetcher releases them.
	Skipped []SkippedJob
	// Pause is how long not to claim from the queue.
	Pause time.Duration
}

// Progress tells a host that is to stop when its queues are empty what the claims have found.
type Progress struct {
	// Unsettled says that a claim is in progress, or that the last one failed.
	Unsettled bool
	// EmptyPollAt is the start of the last long poll that found nothing.
	EmptyPollAt time.Time
	// UnsupportedCount is how many ready jobs were last found to need another host.
	UnsupportedCount int
}

// GetProgress may be called from any goroutine.
func (q *Queue) GetProgress() Progress {
	q.progressMu.Lock()
	defer q.progressMu.Unlock()
	return q.progress
}

func (q *Queue) updateProgress(update func(*Progress)) {
	q.progressMu.Lock()
	defer q.progressMu.Unlock()
	update(&q.progress)
}
