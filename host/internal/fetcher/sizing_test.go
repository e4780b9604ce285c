package fetcher

import (
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/pool"
)

func TestComputeClaimSize(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		load     pool.Load
		expected int
	}{
		"nothing known yet":        {pool.Load{Slots: 8, Free: 8}, 8},
		"no worker can start":      {pool.Load{PerTask: ms}, 0},
		"slow jobs, all busy":      {pool.Load{Slots: 8, PerTask: 100 * ms}, 0},
		"slow jobs, one free":      {pool.Load{Slots: 8, Free: 1, PerTask: 100 * ms}, 1},
		"slow jobs, one waiting":   {pool.Load{Slots: 8, Free: 1, Waiting: 1, PerTask: 100 * ms}, 0},
		"quick jobs":               {pool.Load{Slots: 8, Waiting: 60, PerTask: ms}, 100},
		"quick jobs, over half":    {pool.Load{Slots: 8, Waiting: 81, PerTask: ms}, 0},
		"instant jobs":             {pool.Load{Slots: 8, PerTask: time.Microsecond}, adapters.MaxBatch},
		"quick jobs that are huge": {pool.Load{Slots: 8, Waiting: 2, WaitingBytes: maxPrefetchBytes, PerTask: ms}, 0},
	} {
		if got := computeClaimSize(test.load, 20*ms); got != test.expected {
			t.Errorf("%s: got %d, expected %d", name, got, test.expected)
		}
	}
}

func TestSelectQueue(t *testing.T) {
	newQueue := func(priority, weight int, virtualTime float64) *Queue {
		return &Queue{Config: &config.Queue{Priority: priority, Weight: weight}, virtualTime: virtualTime}
	}
	for name, test := range map[string]struct {
		queues                        []*Queue
		expectedIndex, expectedWeight int
	}{
		"priority comes first":      {[]*Queue{newQueue(0, 9, 0), newQueue(1, 2, 50), newQueue(0, 9, 0)}, 1, 2},
		"then the furthest behind":  {[]*Queue{newQueue(1, 1, 7), newQueue(0, 5, 0), newQueue(1, 3, 6)}, 2, 4},
		"then the order of writing": {[]*Queue{newQueue(0, 1, 0), newQueue(0, 1, 0)}, 0, 2},
	} {
		if got, weight := selectQueue(test.queues); got != test.queues[test.expectedIndex] || weight != test.expectedWeight {
			t.Errorf("%s: got %+v with a total weight of %d", name, got.Config, weight)
		}
	}
}

type fullLimiter struct{ Limiter }

func TestPlanClaim(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		queue                       *Queue
		expectedSize, expectedExtra int
	}{
		"its share":                {&Queue{}, 100, 0},
		"no prefetch with a limit": {&Queue{Limiter: fullLimiter{}}, 4, 0},
		"after rejected jobs":      {&Queue{rejectedCount: 300}, 600, 0},
		"past skipped jobs":        {&Queue{skips: skipState{expectedCount: 70}}, 100, 70},
		"between scans":            {&Queue{Consumer: &fakeConsumer{startableCount: 2}, skips: skipState{expectedCount: 70, nextScanAt: now.Add(1)}}, 2, 0},
	} {
		if got := test.queue.planClaim(100, 4, now); got.size != test.expectedSize || got.extraCount != test.expectedExtra {
			t.Errorf("%s: got %d and %d more", name, got.size, got.extraCount)
		}
	}
}
