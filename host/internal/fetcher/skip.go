package fetcher

import (
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const (
	// maxSkippedJobs bounds how far into a queue a host looks for a job that it can run.
	maxSkippedJobs = 20 * adapters.MaxBatch
	// After a scan that reached the end of the queue, the next waits ten times as long as
	// that one took, within these bounds.
	minScanInterval, maxScanInterval = 250 * time.Millisecond, 2 * time.Second
)

// SkippedJob is a leased job that cannot run on this host now.
type SkippedJob interface {
	// Release returns the job to its position in the queue. It never blocks.
	Release()
	// IsUnsupported reports whether this host can never run the job.
	IsUnsupported() bool
}

// skipState lets claims get past the jobs at the front of a queue that cannot run here,
// such as isolated jobs that wait for their turn. A store cannot skip a job, so a scan
// holds such jobs while it claims those behind them, and then releases them. They keep
// their position and their wait, and other hosts can take them between scans.
type skipState struct {
	held []SkippedJob
	// startedAt is when the first of them was skipped, and releaseAt when all are released.
	startedAt, releaseAt time.Time
	// expectedCount is how many more the scan is likely to meet.
	expectedCount int
	// Until nextScanAt the queue holds only such jobs, and a claim takes only startable ones.
	nextScanAt time.Time
}

// record updates the state after a scan's claim of claimedCount jobs, and reports whether
// the scan has reached the end of the queue.
func (s *skipState) record(skipped []SkippedJob, claimedCount int, now time.Time) bool {
	if len(s.held) == 0 {
		s.startedAt, s.releaseAt = now, now.Add(prefetchTimeout)
	}
	s.held = append(s.held, skipped...)
	switch {
	case len(s.held) > 0 && claimedCount == 0, len(s.held) >= maxSkippedJobs:
		s.nextScanAt = now.Add(min(max(10*now.Sub(s.startedAt), minScanInterval), maxScanInterval))
		return true
	case len(skipped) == 0:
		s.expectedCount = 0
	case len(skipped) == claimedCount:
		s.expectedCount, s.releaseAt = max(s.expectedCount-len(skipped), len(skipped)), now.Add(prefetchTimeout)
	default:
		s.expectedCount = max(s.expectedCount-len(skipped), 0)
	}
	return false
}

func (s *skipState) countUnsupported() (count int) {
	for _, j := range s.held {
		if j.IsUnsupported() {
			count++
		}
	}
	return count
}

func (s *skipState) releaseAll() {
	if len(s.held) > 0 {
		releaseJobs(s.held)
		s.held, s.expectedCount = nil, len(s.held)
	}
}

func releaseJobs(jobs []SkippedJob) {
	for _, j := range jobs {
		j.Release()
	}
}
