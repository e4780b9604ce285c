package sqs

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func extendLease(t *testing.T, q *brokertest.Queue, d adapters.Delivery, lease time.Duration) {
	t.Helper()
	if errs, err := q.Extend(t.Context(), []adapters.Extension{{Receipt: d.Receipt}}, lease); errs != nil || err != nil {
		t.Fatalf("Extend by %s returned %v, %v", lease, errs, err)
	}
}

func TestExtendRequestsWhatRemainsOfTwelveHours(t *testing.T) {
	options := parallel(t)
	var requestedSeconds atomic.Int64
	proxy := startProxy(t, &options, proxyOptions{FailEntry: func(_ *sqsRequest, e *sqsEntry) *sqsError {
		if e.VisibilityTimeout != nil {
			requestedSeconds.Store(int64(*e.VisibilityTimeout))
		}
		return nil
	}})
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{})
	d := q.Next()
	extendLease(t, q, d, maxLease)
	if requested := time.Duration(requestedSeconds.Load()) * time.Second; requested < maxLease-5*time.Minute {
		t.Errorf("the requested visibility timeout is %s", requested)
	}
	extendLease(t, q, d, maxLease)
	if count := proxy.CountRequests("ChangeMessageVisibilityBatch"); count != 1 {
		t.Errorf("%d requests were made, expected none once the lease has reached its ceiling", count)
	}
	q.Change(d.Receipt, adapters.Delete, nil)
}

func TestLeaseBreaksAtItsCeiling(t *testing.T) {
	const scaledMaxLease = 8 * time.Second
	options := parallel(t)
	startProxy(t, &options, proxyOptions{MaxVisibility: scaledMaxLease})
	q := brokertest.Open(t, newDriver(func(b *backend) { b.maxLease = scaledMaxLease }), options, plain)
	q.Add(job.Job{})
	start := time.Now()
	d := q.Try(adapters.Claim{Max: 1, Lease: scaledMaxLease})[0]
	extendLease(t, q, d, scaledMaxLease)
	poll.Until(t, "the lease is broken", func() bool { return d.Broken.Err() != nil })
	if elapsed := time.Since(start); elapsed < scaledMaxLease/2 {
		t.Errorf("the lease broke after %s", elapsed)
	}
}

func TestLeaseCeilingPrecedesTheServersLimit(t *testing.T) {
	b, now := &backend{maxLease: maxLease}, time.Now()
	distinct := map[*leaseCeiling]bool{}
	// Concurrent long polls return in another order than they were requested in.
	for _, seconds := range []time.Duration{0, 1, 59, 61, 60, 100, 3600} {
		requestedAt := now.Add(seconds * time.Second)
		ceiling := b.getLeaseCeiling(requestedAt)
		distinct[ceiling] = true
		if margin := requestedAt.Add(maxLease).Sub(ceiling.at); margin < time.Minute || margin > 2*time.Minute {
			t.Errorf("at %d s the ceiling is %s before the limit, expected 1m to 2m", seconds, margin)
		}
	}
	if len(distinct) != 4 {
		t.Errorf("%d ceilings were created, expected 4", len(distinct))
	}
}
