package broker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const arrivalDelay = 500 * time.Millisecond

// runWithDetachedPoll calls test once a claim has returned a job from Main, and so has
// left its long poll of Retry outstanding for 1.5 s.
func runWithDetachedPoll(t *testing.T, test func(*testing.T, *fakeQueue)) {
	synctest.Test(t, func(t *testing.T) {
		q, start := openFakeQueue(t, false), time.Now()
		q.storeJobs(q.main, arrivalDelay, "first")
		q.settleJob(q.expectClaim("first", time.Hour, fakeLongPoll), adapters.Delete, 0)
		if elapsed := time.Since(start); elapsed != arrivalDelay {
			t.Fatalf("the claim took %s, expected %s", elapsed, arrivalDelay)
		}
		test(t, q)
	})
}

func TestNextClaimAdoptsADetachedPoll(t *testing.T) {
	runWithDetachedPoll(t, func(t *testing.T, q *fakeQueue) {
		receiveCount := q.retry.countReceives()
		for range 10 {
			q.storeJobs(q.main, 50*time.Millisecond, "new")
			q.settleJob(q.expectClaim("new", time.Hour, fakeLongPoll), adapters.Delete, 0)
		}
		q.storeJobs(q.retry, arrivalDelay, "retried")
		d := q.expectClaim("retried", 2*time.Hour, fakeLongPoll)
		if count := q.retry.countReceives() - receiveCount; count != 0 {
			t.Errorf("Retry got %d more receives, expected none", count)
		}
		if granted := time.Until(q.retry.messages[0].visibleAt); d.Lease != 2*time.Hour || granted != d.Lease {
			t.Errorf("the lease is reported as %s and granted for %s, expected 2h", d.Lease, granted)
		}
	})
}

func TestAdoptedPollIsRepeatedIfItEndsEmpty(t *testing.T) {
	runWithDetachedPoll(t, func(_ *testing.T, q *fakeQueue) {
		q.storeJobs(q.retry, fakeLongPoll-100*time.Millisecond, "retried")
		q.expectClaim("retried", time.Hour, fakeLongPoll)
	})
}

func TestDetachedPollReleasesItsJobsBeforeCloseReturns(t *testing.T) {
	runWithDetachedPoll(t, func(t *testing.T, q *fakeQueue) {
		q.storeJobs(q.retry, arrivalDelay, "retried")
		start := time.Now()
		q.check(nil, q.Close())
		if elapsed := time.Since(start); elapsed != arrivalDelay {
			t.Errorf("Close took %s, expected %s", elapsed, arrivalDelay)
		}
		if d := q.expectClaim("retried", time.Hour, 0); d.Lapses != 0 {
			t.Errorf("Lapses is %d, expected 0", d.Lapses)
		}
	})
}

func TestCancelledClaimReleasesTheJobsOfBothPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := openFakeQueue(t, false)
		q.storeJobs(q.main, arrivalDelay, "new")
		q.storeJobs(q.retry, 2*arrivalDelay, "retried")
		ctx, cancel := context.WithTimeout(t.Context(), arrivalDelay/2)
		defer cancel()
		if batch, err := q.Claim(ctx, adapters.Claim{Max: 2, Lease: time.Hour, Wait: fakeLongPoll}); err == nil || len(batch.Deliveries) > 0 {
			t.Fatalf("the claim returned %d jobs and %v", len(batch.Deliveries), err)
		}
		q.expectClaim("new", time.Hour, 0)
		q.expectClaim("retried", time.Hour, 0)
	})
}

func TestIdleRetryChannelIsPolledOnceASecondWhileMainHasJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := openFakeQueue(t, false)
		for i := range 10 {
			q.storeJobs(q.main, 0, "new")
			q.settleJob(q.expectClaim("new", time.Hour, 0), adapters.Delete, 0)
			if time.Sleep(retryIdleInterval / 10); i == 0 {
				q.storeJobs(q.retry, 0, "retried")
			}
		}
		if count := q.retry.countReceives(); count != 1 {
			t.Errorf("Retry got %d receives, expected 1", count)
		}
		q.storeJobs(q.main, 0, "new")
		q.expectClaim("retried", time.Hour, 0)
	})
}

func TestCancelledClaimOutlastsAThrottledRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := openFakeQueue(t, false)
		q.storeJobs(q.main, arrivalDelay, "new")
		q.retry.sendLatency = 2 * tidyTime
		ctx, cancel := context.WithTimeout(t.Context(), arrivalDelay/2)
		defer cancel()
		if _, err := q.Claim(ctx, adapters.Claim{Max: 1, Lease: time.Hour, Wait: fakeLongPoll}); err == nil {
			t.Fatal("the cancelled claim succeeded")
		}
		q.expectClaim("new", time.Hour, 0)
	})
}
