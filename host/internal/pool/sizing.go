package pool

import (
	"math"
	"time"
)

const (
	// windowDuration is how much work a window should hold, so jobs of over half of it are sent singly.
	windowDuration = 2 * time.Millisecond
	// windowDeadline is the longest that a quick job waits behind a slow one. It allows
	// for a process waiting to be scheduled on a busy machine.
	windowDeadline = 10 * time.Millisecond
	// A larger window saves nothing more, and has more to send again.
	maxWindowJobs  = 512
	maxWindowBytes = 1 << 20

	unlimited = math.MaxInt
)

// timings holds moving averages over the pool's tasks and processes. Zero is unknown.
type timings struct {
	// perTask is the time for which a task holds its slot.
	perTask time.Duration
	// windowTask sizes windows. It falls fast and rises slowly, since load and the odd slow
	// job only ever add time, and requeueing makes an oversized window cheap.
	windowTask time.Duration
	// start is how long a plugin takes to start.
	start time.Duration
}

func (t *timings) observeWindowTask(sample time.Duration) {
	if sample < t.windowTask {
		t.windowTask = updateEWMA(sample, t.windowTask, 4)
	} else {
		t.windowTask = updateEWMA(t.windowTask, min(sample, 2*windowDeadline), 8)
	}
}

// updateEWMA moves mean toward sample by one part in divisor.
func updateEWMA(mean, sample, divisor time.Duration) time.Duration {
	if mean == 0 {
		return max(1, sample)
	}
	return max(1, mean+(sample-mean)/divisor)
}

func (t *timings) getWindowSize() int {
	if t.windowTask == 0 {
		return 1
	}
	return int(min(max(windowDuration/t.windowTask, 1), maxWindowJobs))
}

// getReplacementLead returns how long before a worker's rotation to start its replacement.
func (t *timings) getReplacementLead() time.Duration { return 2 * t.start }

// isReplacementDue reports whether a worker will have run its remainingJobs by the time
// that another could be ready.
func (t *timings) isReplacementDue(remainingJobs, jobsPerProcess int) bool {
	return remainingJobs == 0 || t.perTask > 0 && remainingJobs/jobsPerProcess < int(t.getReplacementLead()/t.perTask)
}

// demand decides how many processes to start.
type demand struct {
	// needed is how many more workers the waiting tasks could use now.
	needed, replacements int
	// active counts the ready workers that have not been replaced, and total all ready ones.
	starting, active, total int
	// limit bounds the active workers.
	limit int
}

func (d demand) countVacancies() int { return max(0, d.limit-d.active-d.starting) }

// countStarts allows one replaced process for each active one, and one more for the pool.
func (d demand) countStarts() int {
	return max(0, min(max(d.needed-d.starting, d.replacements), d.countVacancies(), 2*d.limit+1-d.total-d.starting))
}

func divideUp(dividend, divisor int) int { return (dividend + divisor - 1) / divisor }
