// Package limiter enforces a queue's concurrency and rate across a fleet with no leader.
// Each host borrows permits and starts from one entry in State, by compare-and-swap.
package limiter

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/job"
)

const (
	// idleTimeout is how long a host keeps what it is not using. That saves a busy queue
	// a write for every job, and is how often a waiting host asks again.
	idleTimeout = 100 * time.Millisecond
	// shutdownTimeout bounds the last write. If that fails, the permits expire.
	shutdownTimeout = 2 * time.Second
)

// Limiter is one host's share of a queue's limits. One goroutine at a time calls Acquire
// and then Refund.
type Limiter struct {
	state       adapters.State
	backend     *health.Backend
	key, holder string
	concurrency int
	rate        config.Rate
	// ttl outlasts a lease that was renewed just after the permits were, so that a
	// frozen host's jobs are dead before its permits expire.
	ttl      time.Duration
	acquired notify.Signal

	// storeLock is held through each exchange with the store.
	storeLock *semaphore.Weighted

	mu sync.Mutex
	// usedCount counts the jobs that are running or being claimed, and peakCount is its
	// maximum since the last trim. The store granted permitCount at renewedAt.
	usedCount, peakCount, permitCount int
	renewedAt                         time.Time
	// spareStarts were granted, and may be used until spareUntil.
	spareStarts starts
	spareUntil  time.Time
}

// New returns a limiter, which needs [Limiter.Run]. backend is the one that holds state.
func New(state adapters.State, backend *health.Backend, queue *config.Queue) *Limiter {
	return &Limiter{
		state: state, backend: backend, key: "limit/" + queue.Name, holder: job.NewID(),
		concurrency: queue.Concurrency, rate: queue.Rate, ttl: queue.Lease * 3 / 2,
		acquired: notify.NewSignal(), storeLock: semaphore.NewWeighted(1),
	}
}

// Acquire lets up to count jobs start now. If none may, it returns how long to wait;
// [Limiter.Release] may end that wait sooner.
func (l *Limiter) Acquire(ctx context.Context, count int) (granted int, delay time.Duration, err error) {
	if err = l.storeLock.Acquire(ctx, 1); err != nil {
		return 0, 0, err
	}
	defer l.storeLock.Release(1)
	defer l.acquired.Notify()
	now := time.Now()
	if granted = l.acquireLocally(count, now); granted == 0 {
		if delay, err = l.synchronize(ctx, health.CallTimeout, count); err != nil {
			return 0, 0, err
		}
		if granted = l.acquireLocally(count, now); granted == 0 {
			return 0, max(delay, time.Millisecond), nil
		}
	}
	return granted, 0, nil
}

func (l *Limiter) acquireLocally(count int, now time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.concurrency > 0 {
		if count = min(count, l.permitCount-l.usedCount); now.Sub(l.renewedAt) > l.ttl/3 {
			return 0
		}
	}
	if l.rate.Count > 0 {
		if count = min(count, l.spareStarts.Count); now.After(l.spareUntil) {
			return 0
		}
	}
	l.addUsed(max(count, 0))
	return max(count, 0)
}

func (l *Limiter) addUsed(delta int) {
	l.usedCount += delta
	l.peakCount = max(l.peakCount, l.usedCount)
	if l.rate.Count > 0 {
		l.spareStarts.Count -= delta
	}
}

// Refund returns count of what the last Acquire granted, for jobs that did not start.
func (l *Limiter) Refund(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addUsed(-count)
}

// Release frees the permit of a job that has stopped running.
func (l *Limiter) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.usedCount--
}

// HasPermit reports whether an Acquire that had to wait could now succeed without the store.
func (l *Limiter) HasPermit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.permitCount > l.usedCount
}

// Run renews the permits that are in use and returns the rest, until ctx ends.
func (l *Limiter) Run(ctx context.Context) {
	health.Repeat(ctx, func() (time.Duration, error) {
		l.mu.Lock()
		idle := l.usedCount == 0 && l.permitCount == 0 && l.spareStarts.Count == 0
		l.mu.Unlock()
		if idle {
			select {
			case <-ctx.Done():
			case <-l.acquired:
			}
			return idleTimeout, nil
		}
		return idleTimeout, l.trim(ctx, min(l.ttl/4, health.CallTimeout))
	})
	l.mu.Lock()
	l.peakCount, l.spareUntil = l.usedCount, time.Time{}
	l.mu.Unlock()
	_ = l.trim(context.WithoutCancel(ctx), shutdownTimeout)
}

func (l *Limiter) trim(ctx context.Context, timeout time.Duration) (err error) {
	if err = l.storeLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.storeLock.Release(1)
	l.mu.Lock()
	isDue := l.concurrency > 0 && (l.permitCount != l.peakCount || l.permitCount > 0 && time.Since(l.renewedAt) > l.ttl/5) ||
		l.spareStarts.Count > 0 && time.Now().After(l.spareUntil)
	l.mu.Unlock()
	if isDue {
		_, err = l.synchronize(ctx, timeout, 0)
	}
	l.mu.Lock()
	l.peakCount = l.usedCount
	l.mu.Unlock()
	return err
}

// synchronize stores this host's use, and asks for requestedCount more.
func (l *Limiter) synchronize(ctx context.Context, timeout time.Duration, requestedCount int) (delay time.Duration, err error) {
	// Whatever becomes of the write, no start is refunded twice.
	l.mu.Lock()
	request := grantRequest{count: requestedCount, usedCount: l.usedCount, keepCount: max(l.peakCount, l.usedCount+requestedCount), refund: l.spareStarts}
	l.spareStarts = starts{}
	l.mu.Unlock()

	err = l.backend.Call(ctx, timeout, func(ctx context.Context) error {
		for {
			startedAt := time.Now()
			granted, stored, err := l.swapState(ctx, request)
			if err != nil {
				return err
			}
			if stored {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.permitCount, l.renewedAt, delay = granted.permitCount, startedAt, granted.delay
				l.spareStarts, l.spareUntil = granted.starts, startedAt.Add(granted.startWithin)
				return nil
			}
			clock.Sleep(ctx, rand.N(time.Since(startedAt)+1))
		}
	})
	return delay, err
}

// swapState makes one attempt, and reports false if another host wrote first.
func (l *Limiter) swapState(ctx context.Context, request grantRequest) (granted grant, stored bool, err error) {
	snapshot, err := l.state.Read(ctx, l.key)
	if err != nil {
		return granted, false, err
	}
	var state limiterState
	entry := adapters.Entry{Value: []byte("{}")}
	if len(snapshot.Entries) > 0 {
		entry = snapshot.Entries[0]
	}
	if err = json.Unmarshal(entry.Value, &state); err != nil {
		return granted, false, fmt.Errorf("state %q is damaged: %w", l.key, err)
	}
	now := snapshot.Now.UnixMilli()
	state.adjustStarts(request.refund, -request.refund.Count)
	retention := state.removeExpired(now, l.rate)
	granted = l.computeGrant(&state, now, request)
	value, err := json.Marshal(state, json.Deterministic(true))
	if err != nil || bytes.Equal(value, entry.Value) {
		return granted, err == nil, err
	}
	l.mu.Lock()
	l.permitCount = min(l.permitCount, granted.permitCount) // in case the write succeeds and its reply is lost
	l.mu.Unlock()
	versions, err := l.state.Swap(ctx, adapters.Swap{Key: l.key, Version: entry.Version, Value: value, TTL: l.ttl + retention + time.Hour})
	return granted, err == nil && versions[0] != "", err
}

type grantRequest struct {
	// count more jobs are to start beside usedCount. Up to keepCount permits are kept.
	count, usedCount, keepCount int
	refund                      starts
}

type grant struct {
	permitCount        int
	starts             starts
	startWithin, delay time.Duration
}

// computeGrant enters the request in state, as far as the limits allow.
func (l *Limiter) computeGrant(state *limiterState, now int64, request grantRequest) grant {
	granted, availableStarts := grant{delay: idleTimeout}, 0
	if l.rate.Count > 0 {
		var delay time.Duration
		if availableStarts, delay = state.countAvailableStarts(now, l.rate); availableStarts == 0 {
			// Another host may refund some before then.
			granted.delay, request.count, request.keepCount = min(delay, max(idleTimeout, l.rate.Per/rateSteps)), 0, request.usedCount
		}
	}
	if l.concurrency > 0 {
		// Running jobs count even if their permits expired in an outage.
		granted.permitCount = max(min(request.keepCount, state.countAvailablePermits(l.holder, l.concurrency)), request.usedCount)
		request.count = min(request.count, granted.permitCount-request.usedCount)
		if own := state.Permits[l.holder]; own.Count != granted.permitCount || own.Until-now < (l.ttl*9/10).Milliseconds() {
			state.setPermits(l.holder, granted.permitCount, now+l.ttl.Milliseconds())
		}
	}
	if l.rate.Count > 0 && request.count > 0 {
		// Far from the limit, starts are granted in blocks. Near it they are granted as needed
		// and must be used promptly, since the wait counts against the period.
		granted.startWithin = min(l.rate.Per/rateSteps, idleTimeout)
		if availableStarts > l.rate.Count/2 {
			request.count, granted.startWithin = max(request.count, l.rate.Count/8), min(l.rate.Per/10, idleTimeout)
		}
		granted.starts = state.addStarts(min(request.count, availableStarts), now+granted.startWithin.Milliseconds(), l.rate)
	}
	return granted
}
