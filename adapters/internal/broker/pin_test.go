package broker

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// openWithRetriedJob returns a FIFO queue whose job "a" awaits a retry, ahead of "b".
func openWithRetriedJob(t *testing.T, delay time.Duration) *fakeQueue {
	q := openFakeQueue(t, true)
	q.storeJobs(q.main, 0, "a", "b")
	q.settleJob(q.expectClaim("a", time.Minute, 0), adapters.Retry, delay)
	return q
}

// runToCompletion claims jobs as a host does until the queue is empty, and returns how
// often each ran. A run of "a" takes runTime, and must overlap no other run of "a".
func runToCompletion(q *fakeQueue, lease, runTime time.Duration) map[string]int {
	runCounts := map[string]int{}
	var running []adapters.Delivery
	var renewAt, finishAt time.Time
	for ; len(q.main.messages)+len(q.retry.messages) > 0; time.Sleep(time.Minute) {
		batch, err := q.Claim(q.t.Context(), adapters.Claim{Max: 10, Lease: lease})
		q.check(nil, err)
		for _, d := range batch.Deliveries {
			if runCounts[d.ID]++; d.ID != "a" {
				q.settleJob(d, adapters.Delete, 0)
			} else if running = append(running, d); len(running) > 1 {
				q.t.Fatal("the original and its copy run concurrently")
			} else {
				renewAt, finishAt = time.Now().Add(d.Lease/3), time.Now().Add(runTime)
			}
		}
		switch {
		case len(running) == 0:
		case !time.Now().Before(finishAt):
			q.settleJob(running[0], adapters.Delete, 0)
			running = nil
		case !time.Now().Before(renewAt):
			q.check(q.Extend(q.t.Context(), []adapters.Extension{{Receipt: running[0].Receipt}}, lease))
			renewAt = time.Now().Add(running[0].Lease / 3)
		}
	}
	return runCounts
}

func TestRetriedFIFOJobRunsOnceWheneverItsPinEnds(t *testing.T) {
	type scenario struct{ delay, downtime, lease, runTime time.Duration }
	scenarios := []scenario{
		{0, fakeMaxLease + time.Minute, 5 * time.Minute, 5 * time.Minute},
		{0, fakeMaxLease - time.Second, 5 * time.Minute, 5 * time.Minute},
		{0, fakeMaxLease - 2*time.Minute, 5 * time.Minute, 5 * time.Minute},
		{10 * time.Hour, 13 * time.Hour, 5 * time.Minute, 0},
		{12 * time.Hour, 0, 5 * time.Minute, time.Hour},
		{0, 10 * time.Hour, 5 * time.Minute, 3 * time.Hour},
		{0, 10 * time.Hour, fakeMaxLease, 3 * time.Hour},
	}
	random := rand.New(rand.NewPCG(1, 2))
	pickDuration := func(limit time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(limit))).Round(time.Second)
	}
	for range 30 {
		scenarios = append(scenarios, scenario{
			pickDuration(13 * time.Hour), pickDuration(14 * time.Hour), 5*time.Minute + pickDuration(4*time.Hour), pickDuration(4 * time.Hour),
		})
	}
	for _, s := range scenarios {
		t.Run(fmt.Sprint(s.delay, s.downtime, s.lease, s.runTime), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := openWithRetriedJob(t, s.delay)
				time.Sleep(s.downtime)
				if runCounts := runToCompletion(q, s.lease, s.runTime); runCounts["a"] != 1 || runCounts["b"] != 1 {
					t.Errorf("the run counts are %v, expected 1 each", runCounts)
				}
			})
		})
	}
}

func TestCopySurvivesACrashAfterItsOriginalWasDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := openWithRetriedJob(t, 0)
		time.Sleep(fakeMaxLease - 35*time.Minute)
		d := q.expectClaim("a", 15*time.Minute, 0)
		time.Sleep(10 * time.Minute)
		q.check(q.Extend(t.Context(), []adapters.Extension{{Receipt: d.Receipt}}, 15*time.Minute))
		q.settleJob(q.expectClaim("b", time.Minute, 0), adapters.Delete, 0)
		time.Sleep(time.Hour)
		if d = q.expectClaim("a", time.Minute, 0); d.Lapses != 1 {
			t.Errorf("Lapses is %d, expected 1", d.Lapses)
		}
	})
}
