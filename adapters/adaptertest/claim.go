package adaptertest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var claimChecks = checks{
	"OldestIsClaimedFirst":            oldestFirst,
	"NewestIsClaimedFirstUnderLIFO":   newestFirst,
	"HighestPriorityIsClaimedFirst":   priorityFirst,
	"JobsAreClaimedAsTheyBecameDue":   dueOrder,
	"DelayedJobWaits":                 delayedJobWaits,
	"EmptyClaimSaysWhenToComeBack":    nextIsTold,
	"ClaimStopsPastMaxBytes":          claimBytes,
	"ClaimersNeverShareAJob":          claimersNeverShare,
	"ClaimAfterChosenGetsTheNextJobs": claimAfterChosen,
	"LongPollGetsALaterJob":           longPoll,
	"CancelledLongPollLeasesNothing":  cancelledLongPoll,
	"DeliveryDescribesItselfAndLease": deliveryDescribed,
}

func oldestFirst(f *fixture) {
	f.needs(f.limits.Ordered)
	pushes, other := f.jobs(30), f.other()
	f.push(pushes[:12]...)
	other.push(pushes[12])
	f.push(pushes[13:]...)
	got := slices.Concat(f.claim(1), other.claim(14), f.claim(15))
	f.wantIDs(deliveryIDs(got), pushIDs(pushes), true)
}

func newestFirst(f *fixture) {
	f.needs(f.limits.LIFO)
	pushes := f.jobs(24)
	f.push(pushes[:12]...)
	f.push(pushes[12:]...)
	got := slices.Concat(f.claimAll(adapters.Claim{Max: 5, LIFO: true}), f.claimAll(adapters.Claim{Max: 19, LIFO: true}))
	f.wantIDs(deliveryIDs(got), reversed(pushIDs(pushes)), true)
}

func priorityFirst(f *fixture) {
	f.needs(f.limits.Priority)
	for _, lifo := range []bool{false, f.limits.LIFO} {
		var pushes []adapters.Push
		for _, priority := range []int{0, -job.MaxPriority, 2, job.MaxPriority, -1, 10, 0, 2, -1, 10} {
			pushes = append(pushes, f.encode(job.Job{Priority: priority}))
		}
		f.push(pushes...)
		if lifo {
			slices.Reverse(pushes)
		}
		slices.SortStableFunc(pushes, func(a, b adapters.Push) int { return b.Priority - a.Priority })
		got := slices.Concat(f.claimAll(adapters.Claim{Max: 4, LIFO: lifo}), f.claimAll(adapters.Claim{Max: 6, LIFO: lifo}))
		priorities := map[string]int{}
		for _, p := range pushes {
			priorities[p.ID] = p.Priority
		}
		f.want(slices.IsSortedFunc(got, func(a, b adapters.Delivery) int { return priorities[b.ID] - priorities[a.ID] }),
			"claimed %q, whose priorities are %v", deliveryIDs(got), priorities)
		f.wantIDs(deliveryIDs(got), pushIDs(pushes), f.limits.Ordered)

		// A job keeps its priority through a retry.
		f.settleAll(got[1:], adapters.Delete)
		f.push(f.encode(job.Job{Priority: job.MaxPriority - 1}))
		f.settleAll(got[:1], adapters.Retry)
		rest := f.claim(2)
		f.want(rest[0].ID == got[0].ID, "a retried job lost its priority")
		f.settleAll(rest, adapters.Delete)
	}
}

func dueOrder(f *fixture) {
	f.needs(f.limits.Ordered && f.limits.Delay && f.limits.Browse)
	f.push(f.encode(job.Job{ID: "third", Delay: 2 * f.short()}), f.encode(job.Job{ID: "second", Delay: f.short()}), f.encode(job.Job{ID: "first"}))
	time.Sleep(2*f.short() + f.limits.Precision + 2*rounding)
	// A time that has passed does not jump the queue.
	f.push(f.encode(job.Job{ID: "fourth"}), f.encode(job.Job{ID: "fifth", At: time.Now().Add(-time.Hour)}))
	want := []string{"first", "second", "third", "fourth", "fifth"}
	f.wantCounts(adapters.Counts{Ready: 5})
	f.wantIDs(recordIDs(f.list(adapters.Query{State: job.Ready, Limit: 2})), want, true)
	f.wantIDs(recordIDs(f.list(adapters.Query{State: job.Delayed})), nil, true)
	f.wantIDs(deliveryIDs(f.claim(5)), want, true)
}

func delayedJobWaits(f *fixture) {
	f.needs(f.limits.Delay)
	// A part of the server's precision must be rounded up.
	delay := f.short() * 5 / 4
	due := time.Now().Add(delay)
	f.push(
		f.encode(job.Job{ID: "delay", Delay: delay}), f.encode(job.Job{ID: "at", At: due}),
		f.encode(job.Job{ID: "years", Delay: job.MaxDuration}), f.encode(job.Job{ID: "tomorrow", At: due.Add(24 * time.Hour)}),
	)
	var got []adapters.Delivery
	for len(got) < 2 {
		got = append(got, f.await(adapters.Claim{Max: 4})...)
		f.wantNotBefore("a delayed job was claimed", due)
	}
	f.wantIDs(deliveryIDs(got), []string{"delay", "at"}, false)
	f.wantNoneReady()
	f.wantClaims(f.push(f.encode(job.Job{At: time.Now().Add(-time.Hour)})), nil)
}

func nextIsTold(f *fixture) {
	start := time.Now()
	wantNext := func(d time.Duration) {
		f.Helper()
		batch := f.tryClaim(adapters.Claim{Max: 1})
		f.want(len(batch.Deliveries) == 0, "claimed %q, want nothing", deliveryIDs(batch.Deliveries))
		f.wantAt("Now", batch.Now, start, 0)
		if batch.Next != 0 {
			f.want(d != 0, "Next is %s in an empty queue", batch.Next)
			slack := rounding + f.limits.Precision
			f.want(batch.Next <= d+slack && batch.Next >= d-time.Since(start)-slack, "Next is %s, want about %s", batch.Next, d)
		}
	}
	wantNext(0)
	d := f.running(job.Job{})
	wantNext(d.Lease)
	f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Retry, Delay: long / 2})
	wantNext(long / 2)
}

func claimBytes(f *fixture) {
	var pushes []adapters.Push
	for range 6 {
		pushes = append(pushes, f.encode(job.Job{Payload: noise(1000)}))
	}
	f.push(pushes...)
	got := f.claimSome(adapters.Claim{Max: 6, MaxBytes: 1})
	f.want(len(got) == 1, "claimed %d jobs with room for one byte, want 1", len(got))
	more := f.claimSome(adapters.Claim{Max: 6, MaxBytes: 2500})
	f.want(len(more) <= 3, "claimed %d jobs of 1000 bytes with room for 2500, want at most 3", len(more))
	// What did not fit is neither leased nor counted as a lapse.
	got = slices.Concat(got, more, f.claim(5-len(more)))
	f.wantIDs(deliveryIDs(got), pushIDs(pushes), f.limits.Ordered)
	for _, d := range got {
		f.want(d.Lapses == 0, "a job that did not fit has %d lapses", d.Lapses)
	}
}

func claimAfterChosen(f *fixture) {
	pushes := f.push(f.jobs(20)...)
	var next adapters.Batch
	var second errgroup.Group
	first := f.claimSome(adapters.Claim{Max: 10, Chosen: sync.OnceFunc(func() {
		second.Go(func() (err error) {
			next, err = f.queue.Claim(f.ctx, adapters.Claim{Max: 10, Lease: f.longLease()})
			return err
		})
	})})
	f.ok(second.Wait())
	f.needs(!next.Now.IsZero())
	got := slices.Concat(first, next.Deliveries)
	f.want(len(first) == 10 && len(got) > 10, "claimed %d jobs and then %d, want 10 and then some", len(first), len(next.Deliveries))
	f.wantIDs(deliveryIDs(got), pushIDs(pushes[:len(got)]), f.limits.Ordered)
	f.settleAll(got, adapters.Delete)
}

func claimersNeverShare(f *fixture) {
	const claimers = 6
	n := 600
	if !f.limits.Browse {
		n = 60
	}
	pushes := f.jobs(n)
	queues := []adapters.Queue{f.queue, f.other().queue}
	ctx, cancel := context.WithTimeout(f.ctx, 3*patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for i, queue := range queues {
		group.Go(func() error {
			for batch := range slices.Chunk(pushes[i*n/2:(i+1)*n/2], 30) {
				if err := firstError(queue.Push(ctx, batch)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var total atomic.Int64
	claimed := make([][]string, claimers)
	for i := range claimers {
		group.Go(func() error {
			for queue := queues[i%2]; total.Load() < int64(n); {
				batch, err := queue.Claim(ctx, adapters.Claim{Max: 1 + 3*i, Lease: f.longLease()})
				if err != nil {
					return err
				}
				if len(batch.Deliveries) == 0 {
					time.Sleep(pause)
					continue
				}
				claimed[i] = append(claimed[i], deliveryIDs(batch.Deliveries)...)
				total.Add(int64(len(batch.Deliveries)))
				if err := firstError(queue.Settle(ctx, changes(batch.Deliveries, adapters.Delete))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.ok(group.Wait())
	f.wantIDs(slices.Concat(claimed...), pushIDs(pushes), false)
	f.wantCounts(adapters.Counts{})
}

func longPoll(f *fixture) {
	if f.limits.LongPoll == 0 {
		ctx, cancel := context.WithTimeout(f.ctx, 2*patience)
		defer cancel()
		_, err := f.queue.Claim(ctx, adapters.Claim{Max: 1, Lease: f.longLease(), Wait: long})
		f.want(err == nil, "Claim must not wait where LongPoll is 0: %v", err)
		return
	}
	pushes, other := f.jobs(1), f.other()
	var pusher errgroup.Group
	defer func() { f.ok(pusher.Wait()) }()
	pusher.Go(func() error {
		time.Sleep(f.short() / 4)
		return firstError(other.queue.Push(f.ctx, pushes))
	})
	f.wantJob(f.await(adapters.Claim{Max: 5, Wait: f.limits.LongPoll})[0], pushes[0], nil)
}

func cancelledLongPoll(f *fixture) {
	f.needs(f.limits.LongPoll > 0)
	f.wantNoneReady()
	ctx, cancel := context.WithTimeout(f.ctx, f.short()/4)
	defer cancel()
	// The claim may report the context's error, or an empty batch.
	_, _ = f.queue.Claim(ctx, adapters.Claim{Max: 1, Lease: f.longLease(), Wait: min(f.limits.LongPoll, 2*time.Second)})
	other := f.other()
	d := other.wantClaims(other.push(f.jobs(1)...), nil)[0]
	f.want(d.Lapses == 0, "the job was left leased by a cancelled claim")
}

func deliveryDescribed(f *fixture) {
	start := time.Now()
	d := f.running(job.Job{})
	f.want(d.Lapses == 0, "a new job has %d lapses", d.Lapses)
	f.want(d.Lease > 0, "Lease is %s", d.Lease)
	f.want(d.Broken == nil || d.Broken.Err() == nil, "a new lease is broken")
	if !d.Due.IsZero() || f.limits.Browse {
		f.wantAt("Due", d.Due, start, 0)
	}
	f.wantNoneReady()
	f.other().wantNoneReady()
}
