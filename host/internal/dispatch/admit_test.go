package dispatch

import (
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/job"
)

func TestIsExpired(t *testing.T) {
	now := time.Now()
	past := job.Body{Expires: now.Add(-time.Hour)}
	for name, test := range map[string]struct {
		body          job.Body
		status        job.Status
		expiredLeases int
		expected      bool
	}{
		"no deadline":           {},
		"before the deadline":   {body: job.Body{Expires: now.Add(time.Second)}},
		"never started":         {body: past, expected: true},
		"started in time":       {body: past, status: job.Status{Started: now.Add(-2 * time.Hour)}},
		"lost with its host":    {body: past, expiredLeases: 1},
		"retried before expiry": {body: past, status: job.Status{Revived: now.Add(-2 * time.Hour)}, expected: true},
		"retried after expiry":  {body: past, status: job.Status{Revived: now.Add(-time.Minute)}},
	} {
		if got := isExpired(&test.body, &test.status, test.expiredLeases, now); got != test.expected {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAJobThatStartedBeforeItExpiredContinuesAndCountsItsInterruptions(t *testing.T) {
	runCluster(t, 1, func(t *testing.T, c *cluster) {
		template := job.Job{Queue: "a", ExpiresIn: 3 * time.Second, Keep: time.Hour}
		ids := c.addJobs(2, template, behavior{Duration: 10 * time.Second, FailsOnce: true})
		h := c.startHost()
		for range 3 {
			time.Sleep(5 * time.Second)
			h.pools[0].stopAll(pool.Interrupted)
		}
		time.Sleep(time.Minute)
		if info := c.getJob(ids[0]); info.State != job.Done || info.Status.Attempts != 2 || info.Status.Interruptions != 3 {
			t.Errorf("the job that started in time is %s with %+v", info.State, info.Status)
		}
		if info := c.getJob(ids[1]); info.Status.LastError().Cause != job.CauseExpired {
			t.Errorf("the job that did not is %s with %+v", info.State, info.Status)
		}
	})
}

func TestAJobThatNeedsANewerHostIsLeftUnchargedAndBlocksNothing(t *testing.T) {
	for _, isBroker := range []bool{false, true} {
		runCluster(t, 1, func(t *testing.T, c *cluster) {
			c.isBroker = isBroker
			body := job.NewBody(inQueueA, time.Now())
			body.RequiredFeatures = []string{"teleport"}
			data, _ := body.Encode(nil)
			adapter, _, _ := c.store.Queue("a")
			if _, err := adapter.Push(t.Context(), []adapters.Push{{ID: body.ID, Body: data}}); err != nil {
				t.Fatal(err)
			}
			c.addJobs(5, inQueueA, behavior{Duration: time.Second})
			h := c.startHost()
			time.Sleep(5500 * time.Millisecond)
			c.expectProgress("the jobs behind it", "a", 0, 5)

			time.Sleep(time.Minute)
			for deadline := time.Now().Add(time.Second); !h.IsDrained(t.Context(), time.Now()); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("the job keeps the host from being drained")
				}
			}
			if info := c.getJob(body.ID); info.State.Final() || info.Status.Attempts+info.Status.Lost+len(info.Status.Errors) > 0 {
				t.Errorf("the job is %s with %+v", info.State, info.Status)
			}
		})
	}
}
