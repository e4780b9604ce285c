package host

import (
	"context"
	"math/rand/v2"
	"runtime/metrics"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/dispatch"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/clock"
)

const rotationInterval = 250 * time.Millisecond

func (h *Host) limitJobs(rotate config.Rotate) {
	jobs, reason := pool.LowerRandomly(rotate.MaxJobs, rand.Float64()), "max_jobs"
	if h.options.Once {
		jobs, reason = 1, "once"
	}
	h.shared.Budget.SetLimit(jobs, func() { h.stop(&stopReason{word: reason}) })
}

// usage is what a host's rotation is judged by, apart from its count of jobs.
type usage struct {
	age, idle time.Duration
	memory    int64
}

// retireReason returns the limit that has been reached, or "".
func retireReason(limits config.Rotate, u usage) string {
	switch {
	case limits.MaxMemory > 0 && u.memory > limits.MaxMemory:
		return "max_memory"
	case limits.MaxAge > 0 && u.age >= limits.MaxAge:
		return "max_age"
	case limits.MaxIdle > 0 && u.idle >= limits.MaxIdle:
		return "max_idle"
	}
	return ""
}

func (h *Host) watchRotation() {
	random, activity := rand.Float64(), activityTracker{lastActiveAt: time.Now()}
	for wait := rotationInterval; clock.Sleep(h.stopping, wait); {
		activity.update(&h.shared)
		limits := h.current.Load().config.Host.Rotate
		limits.MaxAge = pool.LowerRandomly(limits.MaxAge, random)
		if wait = rotationInterval; limits == (config.Rotate{}) {
			wait *= 8 // only a reload can bring any
			continue
		}
		u := usage{age: time.Since(h.started), idle: time.Since(activity.lastActiveAt), memory: ownMemory()}
		if reason := retireReason(limits, u); reason != "" {
			h.stop(&stopReason{word: reason})
		}
	}
}

// ownMemory is what the Go runtime holds from the system.
func ownMemory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// activityTracker notes when a host was last seen with jobs.
type activityTracker struct {
	admittedCount int64
	lastActiveAt  time.Time
}

// update reports whether the host has had a job since the last call.
func (a *activityTracker) update(shared *dispatch.Shared) bool {
	admittedCount := shared.Admitted.Load()
	if admittedCount == a.admittedCount && shared.CountJobs() == 0 {
		return false
	}
	a.admittedCount, a.lastActiveAt = admittedCount, time.Now()
	return true
}

var drainPoll = backoff.Policy{Initial: 5 * time.Millisecond, Max: 500 * time.Millisecond}

// stopWhenDrained polls often while the host has jobs of its own, which costs no I/O, and
// less often the longer the backends have shown others.
func (h *Host) stopWhenDrained() {
	activity := activityTracker{lastActiveAt: time.Now()}
	for attempt := 1; clock.Sleep(h.stopping, drainPoll.Delay(attempt)); attempt++ {
		if activity.update(&h.shared) {
			attempt = 0
			continue
		}
		ctx, cancel := context.WithTimeout(h.stopping, health.CallTimeout)
		if h.current.Load().dispatcher.IsDrained(ctx, activity.lastActiveAt) {
			h.stop(&stopReason{word: "drained"})
		}
		cancel()
	}
}
