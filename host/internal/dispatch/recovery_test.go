package dispatch

import (
	"context"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
	"github.com/hostler-dev/hostler/job"
)

var inQueueA, inQueueB = job.Job{Queue: "a"}, job.Job{Queue: "b"}

// killHosts starts and kills count hosts in turn, each while it runs whatever it claims.
func (c *cluster) killHosts(count int) {
	for range count {
		h := c.startHost()
		time.Sleep(time.Second)
		h.kill()
		time.Sleep(leaseTime)
	}
}

func TestAfterOneKillEveryJobRunsAgainAtOnce(t *testing.T) {
	for _, isBroker := range []bool{false, true} {
		runCluster(t, 1000, func(_ *testing.T, c *cluster) {
			c.isBroker = isBroker
			c.addJobs(1000, inQueueA, behavior{Duration: 2 * time.Second})
			c.addJobs(1, inQueueB, behavior{Duration: 10 * time.Minute})
			c.killHosts(1)
			c.startHost()
			time.Sleep(time.Second)
			c.expectProgress("after the lease", "a", 1001, 0)
			time.Sleep(2 * time.Second)
			c.expectProgress("after their run time", "a", 1, 1000)
		})
	}
}

func TestIsolationBeginsAtTheSecondLossAndDoubles(t *testing.T) {
	runCluster(t, 100, func(_ *testing.T, c *cluster) {
		const duration = 10 * time.Second
		c.addJobs(63, inQueueA, behavior{Duration: duration})
		c.killHosts(2)
		c.startHost()
		time.Sleep(duration / 2)
		for size := 1; size <= 32; size *= 2 {
			c.expectProgress("a round", "a", size, size-1)
			time.Sleep(duration)
		}
		c.expectProgress("in the end", "a", 0, 63)
	})
}

func TestIsolatedJobsWaitAsReadyAndDelayNoOtherJob(t *testing.T) {
	runCluster(t, 10, func(t *testing.T, c *cluster) {
		c.addJobs(10, inQueueA, behavior{Duration: time.Hour})
		c.addJobs(1, inQueueB, behavior{Duration: 2 * time.Second})
		c.killHosts(2)
		c.startHost()
		time.Sleep(3100 * time.Millisecond)
		c.expectProgress("the other executor has its own window", "b", 1, 1)
		if counts := c.getCounts("a"); counts.Ready != 9 || counts.OldestWait < 2*leaseTime {
			t.Errorf("the counts are %+v", counts)
		}

		c.addJobs(90, inQueueA, behavior{Duration: time.Second})
		time.Sleep(11 * time.Second)
		c.expectProgress("the jobs behind them use the nine free slots", "a", 1, 90)

		if err := c.Pause(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		c.startHost()
		time.Sleep(5 * time.Second)
		c.expectProgress("while paused", "a", 1, 90)
		if err := c.Resume(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		c.expectProgress("another host takes one", "a", 2, 90)
	})
}

func TestIsolatedJobsAndThoseBehindThemShareTheConcurrencyLimit(t *testing.T) {
	runCluster(t, 50, func(_ *testing.T, c *cluster) {
		c.addJobs(50, inQueueA, behavior{Duration: time.Hour})
		c.killHosts(2)
		c.config.Queues[0].Concurrency = 3
		c.addJobs(20, inQueueA, behavior{Duration: 10 * time.Second})
		c.startHost()
		time.Sleep(5 * time.Second)
		for round := range 10 {
			c.expectProgress("a round", "a", 3, 2*round)
			time.Sleep(10 * time.Second)
		}
	})
}

func TestAJobThatKillsItsHostIsTheOnlyOneToDie(t *testing.T) {
	for _, test := range []struct {
		maxLost, before, after int
		delay                  time.Duration
		isBroker               bool
	}{
		{5, 0, 100, 0, false}, {5, 50, 50, 300 * time.Millisecond, false}, {5, 100, 0, time.Second, false},
		{2, 5, 5, 0, false}, {3, 5, 5, 0, false}, {5, 0, 100, 0, true}, {5, 100, 0, 0, true},
	} {
		runCluster(t, 1000, func(t *testing.T, c *cluster) {
			c.isBroker, c.config.Queues[0].MaxLost, c.config.Queues[1].MaxLost = test.isBroker, test.maxLost, test.maxLost
			healthy := behavior{Duration: 2 * time.Second}
			c.addJobs(test.before, inQueueA, healthy)
			killer := c.addJobs(1, inQueueA, behavior{Duration: test.delay, KillsHost: true})[0]
			c.addJobs(test.after, inQueueA, healthy)
			c.addJobs(2, inQueueB, behavior{Duration: 40 * time.Second})

			killCount := 0
			for h, deadline := c.startHost(), time.Now().Add(time.Hour); ; time.Sleep(time.Second) {
				a, b := c.getCounts("a"), c.getCounts("b")
				if a.Ready+a.Delayed+a.Running+b.Ready+b.Delayed+b.Running == 0 || time.Now().After(deadline) {
					break
				}
				if h.killed.Err() != nil {
					h, killCount = c.startHost(), killCount+1
				}
			}
			info := c.getJob(killer)
			if deadCount := c.getCounts("a").Dead + c.getCounts("b").Dead; deadCount != 1 || info.State != job.Dead || killCount != test.maxLost {
				t.Errorf("%+v: %d jobs are dead after %d kills; the killer is %s", test, deadCount, killCount, info.State)
			}
		})
	}
}

func TestASharedCrashReturnsJobsToTheQueueAndIsChargedToItsCause(t *testing.T) {
	runCluster(t, 500, func(t *testing.T, c *cluster) {
		c.addJobs(500, inQueueA, behavior{Duration: 10 * time.Second})
		h := c.startHost()
		time.Sleep(time.Second)
		h.pools[0].stopAll(pool.Crashed)
		time.Sleep(time.Second)
		c.expectProgress("after one crash", "a", 500, 0)
		time.Sleep(10 * time.Second)

		c.addJobs(99, inQueueA, behavior{Duration: time.Second})
		culprit := c.addJobs(1, inQueueA, behavior{Duration: 100 * time.Millisecond, CrashesProcess: true})[0]
		time.Sleep(2 * time.Minute)
		c.expectProgress("in the end", "a", 0, 599)
		if info := c.getJob(culprit); info.State != job.Dead || info.Status.LastError().Cause != job.CauseCrash || info.Status.Attempts != 2 {
			t.Errorf("the culprit is %s with %+v", info.State, info.Status)
		}
	})
}

func TestOutagesDoNotCountTowardMaxLost(t *testing.T) {
	for outage, expectedRuns := range map[time.Duration]int{21 * time.Second: 1, 2 * leaseTime: 7} {
		runCluster(t, 1, func(t *testing.T, c *cluster) {
			c.config.Queues[0].MaxLost = 1
			id := c.addJobs(1, inQueueA, behavior{Duration: 10 * time.Minute})[0]
			hosts := []*fakeHost{c.startHost(), c.startHost()}
			for range 6 {
				time.Sleep(7 * time.Second)
				setModes(hosts, fakelink.Refusing)
				time.Sleep(outage)
				setModes(hosts, fakelink.Up)
			}
			time.Sleep(11 * time.Minute)
			if c.expectProgress("in the end", "a", 0, 1); c.runCounts[id] != expectedRuns {
				t.Errorf("outages of %s: %d runs, expected %d", outage, c.runCounts[id], expectedRuns)
			}
		})
	}
}

func setModes(hosts []*fakeHost, mode fakelink.Mode) {
	for _, h := range hosts {
		h.link.SetMode(mode)
	}
}

func TestALeaseThatExpiredInAnOutageIsNotCountedByAnotherHost(t *testing.T) {
	runCluster(t, 1, func(_ *testing.T, c *cluster) {
		c.config.Queues[0].MaxLost = 1
		c.addJobs(1, inQueueA, behavior{Duration: time.Minute})
		first := c.startHost()
		time.Sleep(time.Second)
		second := c.startHost()
		time.Sleep(time.Second)
		first.kill()
		second.link.SetMode(fakelink.Refusing)
		time.Sleep(2 * leaseTime)
		second.link.SetMode(fakelink.Up)
		time.Sleep(time.Minute + 5*time.Second)
		c.expectProgress("in the end", "a", 0, 1)
	})
}

func TestResultsFromAnOutageAreSettledBeforeAnyHostClaims(t *testing.T) {
	for round := range 10 {
		runCluster(t, 20, func(t *testing.T, c *cluster) {
			c.addJobs(40, inQueueA, behavior{Duration: 5 * time.Second})
			hosts := []*fakeHost{c.startHost(), c.startHost(), c.startHost()}
			time.Sleep(time.Second)
			setModes(hosts, []fakelink.Mode{fakelink.Refusing, fakelink.Silent}[round%2])
			time.Sleep(2*leaseTime + time.Duration(round)*130*time.Millisecond)
			setModes(hosts, fakelink.Up)
			time.Sleep(time.Minute)
			c.expectProgress("in the end", "a", 0, 40)
			for id, count := range c.runCounts {
				if count != 1 {
					t.Fatalf("round %d: job %s ran %d times", round, id, count)
				}
			}
		})
	}
}

func TestAHostThatStopsWhenEmptyIsNotDrainedWhileClaimsFail(t *testing.T) {
	runCluster(t, 1, func(t *testing.T, c *cluster) {
		h := c.startHost()
		time.Sleep(100 * time.Millisecond)
		wasDrained := h.IsDrained(context.Background(), time.Now())
		h.link.SetMode(fakelink.Refusing)
		time.Sleep(2 * time.Second)
		h.link.SetMode(fakelink.Up)
		if !wasDrained || h.IsDrained(context.Background(), time.Now()) {
			t.Errorf("drained before the failure: %t", wasDrained)
		}
	})
}
