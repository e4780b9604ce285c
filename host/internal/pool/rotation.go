package pool

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dustin/go-humanize"
)

// reason is why a worker was stopped, as its event gives it.
type reason string

const (
	reasonMaxJobs   reason = "max_jobs"
	reasonMaxAge    reason = "max_age"
	reasonMaxIdle   reason = "max_idle"
	reasonMaxMemory reason = "max_memory"
	reasonRetired   reason = "retired" // at the plugin's request
	reasonDrain     reason = "drain"

	reasonCrash      reason = "crash"
	reasonTimeout    reason = "timeout"
	reasonAborted    reason = "aborted"
	reasonKillMemory reason = "kill_memory"
	reasonLease      reason = "lease"
	reasonProtocol   reason = "protocol"
	reasonStalled    reason = "stalled"
)

// minMemoryInterval is the shortest time between two readings of a worker's memory.
const minMemoryInterval = 10 * time.Millisecond

// LowerRandomly takes up to a tenth off a rotation limit, so that processes that started
// together do not stop together. random is in [0, 1).
func LowerRandomly[T int | time.Duration](limit T, random float64) T {
	return limit - T(float64(limit/10)*random)
}

// planRotation sets the max_age deadline, and starts the replacement lead before it.
func (w *worker) planRotation(lead time.Duration) {
	if maxAge := LowerRandomly(w.pool.executor.Rotate.MaxAge, rand.Float64()); maxAge > 0 {
		w.maxAgeAt = w.startedAt + int64(maxAge)
		w.replaceAt = w.maxAgeAt - int64(min(lead, maxAge/2))
		w.wakeBy(w.replaceAt)
	}
}

func (w *worker) checkRotation(now int64) {
	w.nearMaxAge = isDue(w.replaceAt, now)
	if isDue(w.maxAgeAt, now) {
		w.retire(reasonMaxAge)
	}
	if isDue(w.maxIdleAt, now) {
		w.retire(reasonMaxIdle)
	}
}

func (w *worker) startIdleTimer(now int64) {
	if maxIdle := w.pool.executor.Rotate.MaxIdle; maxIdle > 0 && w.maxIdleAt == 0 {
		w.maxIdleAt = now + int64(maxIdle)
		w.wakeBy(w.maxIdleAt)
	}
}

func (w *worker) handleWorkStarted(now int64) {
	w.maxIdleAt = 0
	if w.process.KillMemory > 0 && w.checkKillMemoryAt == 0 {
		w.checkKillMemoryAt = now + int64(minMemoryInterval)
		w.wakeBy(w.checkKillMemoryAt)
	}
}

// handleWorkFinished runs before the worker can be assigned more tasks.
func (w *worker) handleWorkFinished(now int64) {
	w.checkRotation(now)
	if w.pool.executor.Rotate.MaxMemory > 0 {
		w.checkMaxMemoryAt = w.maxMemoryReadAt + int64(minMemoryInterval)
		w.checkMaxMemory(now)
		w.wakeBy(w.checkMaxMemoryAt)
	}
}

// checkMaxMemory reads the memory only between jobs, unless jobs run concurrently.
func (w *worker) checkMaxMemory(now int64) {
	if !isDue(w.checkMaxMemoryAt, now) {
		return
	}
	if w.checkMaxMemoryAt = 0; w.concurrent || !w.isBusy() {
		w.maxMemoryReadAt = now
		if limit := w.pool.executor.Rotate.MaxMemory; w.process.Memory(limit) > limit {
			w.retire(reasonMaxMemory)
		}
	}
}

func (w *worker) checkMemory(now int64) {
	w.checkMaxMemory(now)
	if !isDue(w.checkKillMemoryAt, now) {
		return
	}
	limit := w.process.KillMemory
	used := w.process.Memory(limit)
	if w.checkKillMemoryAt = 0; used > limit {
		w.kill(reasonKillMemory, fmt.Sprintf("plugin was killed for using %s of memory; kill_memory is %s",
			humanize.IBytes(uint64(used)), humanize.IBytes(uint64(limit))))
	} else if w.isBusy() {
		w.checkKillMemoryAt = now + int64(computeMemoryInterval(used, limit))
	}
}

// computeMemoryInterval returns how long a process tree may go unmeasured, given that
// a program can allocate some gigabytes a second.
func computeMemoryInterval(used, limit int64) time.Duration {
	const bytesPerMillisecond, maxMilliseconds = 4 << 20, 250
	return max(minMemoryInterval, time.Duration(min((limit-used)/bytesPerMillisecond, maxMilliseconds))*time.Millisecond)
}
