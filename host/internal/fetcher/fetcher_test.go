package fetcher

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
)

const (
	slotCount = 4
	jobTime   = 100 * time.Millisecond
	leaseTime = 10 * time.Second
)

// fakePool runs every job for jobTime.
type fakePool struct {
	t       *testing.T
	wakeup  notify.Signal
	monitor health.Monitor
	budget  Budget
	queues  []*Queue
	running atomic.Int64
	jobs    sync.WaitGroup

	stopsWhenEmpty bool
}

func newFakePool(t *testing.T) *fakePool {
	p := &fakePool{t: t, wakeup: notify.NewSignal(), monitor: health.Monitor{Emit: func(event.Event) {}}}
	t.Cleanup(p.jobs.Wait)
	return p
}

func (p *fakePool) Load() pool.Load {
	running := int(p.running.Load())
	return pool.Load{Slots: slotCount, Free: max(slotCount-running, 0), Waiting: max(running-slotCount, 0), PerTask: time.Second}
}

func (*fakePool) ReleaseWaiting(time.Duration) {}

func (p *fakePool) addQueue(cfg config.Queue, jobCount int) *fakeConsumer {
	c := &fakeConsumer{pool: p, store: fakelink.NewQueue(p.t, jobCount)}
	c.link.Latency, cfg.Lease = time.Millisecond, leaseTime
	c.link.OnClaim = func(adapters.Claim) { c.claimCount.Add(1) }
	p.queues = append(p.queues, &Queue{Config: &cfg, Store: c.link.Wrap(c.store), Backend: p.monitor.Backend(cfg.Backend), Consumer: c})
	return c
}

func (p *fakePool) startFetcher() {
	fakelink.RunInBackground(p.t, func(ctx context.Context) {
		Run(ctx, ctx, Options{Pool: p, Queues: p.queues, Wakeup: p.wakeup, Budget: &p.budget, StopsWhenEmpty: p.stopsWhenEmpty})
	})
}

// fakeConsumer skips the jobs whose ids are below skipBelow.
type fakeConsumer struct {
	pool                      *fakePool
	store                     adapters.Queue
	link                      fakelink.Link
	skipBelow, startableCount int
	paused                    atomic.Bool
	startedCount, claimCount  atomic.Int64
}

func (c *fakeConsumer) IsPaused() bool      { return c.paused.Load() }
func (*fakeConsumer) IsBackedUp() bool      { return false }
func (c *fakeConsumer) CountStartable() int { return c.startableCount }

func (c *fakeConsumer) Admit(_ context.Context, claimed Claimed) (admission Admission) {
	for _, d := range claimed.Deliveries {
		leased := fakeJob{c.store, d.Receipt}
		if index, _ := strconv.Atoi(d.ID); index < c.skipBelow {
			admission.Skipped = append(admission.Skipped, leased)
			continue
		}
		admission.StartedCount++
		c.startedCount.Add(1)
		c.pool.running.Add(1)
		c.pool.jobs.Go(func() {
			time.Sleep(jobTime)
			leased.settle(adapters.Delete)
			c.pool.running.Add(-1)
			c.pool.wakeup.Notify()
		})
	}
	return admission
}

type fakeJob struct {
	store   adapters.Queue
	receipt adapters.Receipt
}

func (j fakeJob) Release()          { j.settle(adapters.Release) }
func (fakeJob) IsUnsupported() bool { return true }

func (j fakeJob) settle(action adapters.Action) {
	_, _ = j.store.Settle(context.Background(), []adapters.Change{{Receipt: j.receipt, Action: action}})
}

func expectBetween(t *testing.T, name string, counter *atomic.Int64, low, high int64) {
	t.Helper()
	if count := counter.Load(); count < low || count > high {
		t.Errorf("%s: got %d, expected %d to %d", name, count, low, high)
	}
}

func TestQueuesAreServedByPriorityAndThenByWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFakePool(t)
		low := p.addQueue(config.Queue{Priority: -1, Weight: 1}, 1000)
		light, heavy := p.addQueue(config.Queue{Weight: 1}, 1000), p.addQueue(config.Queue{Weight: 3}, 1000)
		p.startFetcher()
		time.Sleep(100 * jobTime)
		expectBetween(t, "low priority", &low.startedCount, 0, 0)
		expectBetween(t, "weight 1", &light.startedCount, 95, 105)
		expectBetween(t, "weight 3", &heavy.startedCount, 285, 305)
	})
}

func TestAFailingBackendDoesNotSlowAnother(t *testing.T) {
	for _, mode := range []fakelink.Mode{fakelink.Refusing, fakelink.Silent} {
		synctest.Test(t, func(t *testing.T) {
			p := newFakePool(t)
			failing := p.addQueue(config.Queue{Backend: "a", Priority: 1, Weight: 1}, 1000)
			healthy := p.addQueue(config.Queue{Backend: "b", Weight: 1}, 1000)
			failing.link.SetMode(mode)
			p.startFetcher()
			time.Sleep(100 * jobTime)
			expectBetween(t, "jobs of the healthy backend", &healthy.startedCount, 380, 400)
		})
	}
}

func TestAfterALongOutageClaimsWaitForResultsToBeSettled(t *testing.T) {
	for _, mode := range []fakelink.Mode{fakelink.Refusing, fakelink.Silent} {
		synctest.Test(t, func(t *testing.T) {
			p := newFakePool(t)
			c := p.addQueue(config.Queue{Weight: 1}, 1000)
			p.startFetcher()
			time.Sleep(time.Second)
			c.link.SetMode(mode)
			time.Sleep(2 * leaseTime)
			c.claimCount.Store(0)
			c.link.SetMode(fakelink.Up)
			time.Sleep(health.SettleGrace - time.Millisecond)
			expectBetween(t, "claims in the grace period", &c.claimCount, 0, 0)
			time.Sleep(time.Second)
			expectBetween(t, "claims after it", &c.claimCount, 1, 100)
		})
	}
}

func TestAnIdleQueueIsPolledRarelyAndAPushIsClaimedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFakePool(t)
		c := p.addQueue(config.Queue{Weight: 1}, 0)
		p.startFetcher()
		time.Sleep(10500 * time.Millisecond)
		expectBetween(t, "claims", &c.claimCount, 10, 12)
		if _, err := c.store.Push(t.Context(), []adapters.Push{{ID: "0"}}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * time.Millisecond)
		expectBetween(t, "jobs", &c.startedCount, 1, 1)
	})
}

func TestPauseAndBudgetStopClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFakePool(t)
		c := p.addQueue(config.Queue{Weight: 1}, 100)
		c.paused.Store(true)
		p.budget.SetLimit(7, func() {})
		p.startFetcher()
		time.Sleep(time.Minute)
		expectBetween(t, "claims while paused", &c.claimCount, 0, 0)
		c.paused.Store(false)
		p.wakeup.Notify()
		time.Sleep(10 * jobTime)
		expectBetween(t, "jobs", &c.startedCount, 7, 7)
	})
}

func TestTheLongPollsOfADrainDoNotStarveAnotherQueueOfBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFakePool(t)
		empty, full := p.addQueue(config.Queue{Weight: 1}, 0), p.addQueue(config.Queue{Weight: 1}, 100)
		empty.link.Latency = time.Second
		empty.link.AdjustLimits = func(limits *adapters.Limits) { limits.Approximate, limits.LongPoll = true, time.Minute }
		p.stopsWhenEmpty = true
		p.budget.SetLimit(1, func() {})
		p.startFetcher()
		time.Sleep(3 * time.Second)
		expectBetween(t, "jobs", &full.startedCount, 1, 1)
	})
}

func TestJobsBehindSkippedOnesRunAtFullSpeedAndTheSkippedStayReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const skippedCount, runnableCount = 1500, 1400
		p := newFakePool(t)
		c := p.addQueue(config.Queue{Weight: 1}, skippedCount+runnableCount)
		c.skipBelow = skippedCount
		p.startFetcher()
		time.Sleep(runnableCount / slotCount * jobTime * 11 / 10)
		expectBetween(t, "jobs", &c.startedCount, runnableCount, runnableCount)

		var readySamples atomic.Int64
		c.claimCount.Store(0)
		for range 100 {
			time.Sleep(97 * time.Millisecond)
			if counts := fakelink.Count(t, c.store); counts.Ready == skippedCount && counts.OldestWait > 30*time.Second {
				readySamples.Add(1)
			}
		}
		expectBetween(t, "samples in which all are ready", &readySamples, 90, 100)
		expectBetween(t, "claims in ten seconds", &c.claimCount, 1, 150)
		if progress := p.queues[0].GetProgress(); progress.UnsupportedCount != skippedCount {
			t.Errorf("progress is %+v", progress)
		}
	})
}
