package adaptertest

import (
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var settleChecks = checks{
	"EachActionInOneBatch":         eachAction,
	"ReleasedJobKeepsItsPlace":     releaseKeepsPlace,
	"RetriedJobWaits":              retryWaits,
	"StatusIsReplacedEvenByNone":   statusReplaced,
	"DoneJobIsKept":                doneIsKept,
	"SettlingSpendsTheReceipt":     receiptIsSpent,
	"ReceiptDoesNotFitALaterJob":   receiptAndReusedID,
	"OneOfManySettlersWins":        oneSettlerWins,
	"ListedReceiptsChangeAnyState": listedReceipts,
	"ClaimSpendsAListedReceipt":    claimSpendsListed,
}

func eachAction(f *fixture) {
	f.push(f.jobs(5)...)
	got := f.claim(5)
	f.wantCounts(adapters.Counts{Running: 5})
	f.settle(
		change(got[0].Receipt, adapters.Delete), change(got[1].Receipt, adapters.Release),
		adapters.Change{Receipt: got[2].Receipt, Action: adapters.Retry, Delay: long},
		change(got[3].Receipt, adapters.Done), change(got[4].Receipt, adapters.Dead),
	)
	f.other().wantCounts(adapters.Counts{Ready: 1, Delayed: 1, Done: 1, Dead: 1})
	f.wantJob(f.claim(1)[0], adapters.Push{ID: got[1].ID, Body: got[1].Body}, status(1))
	f.wantNoneReady()
	f.wantBytes("the dead job's status", f.record(job.Dead, got[4].ID).Status, status(1))
}

func releaseKeepsPlace(f *fixture) {
	f.needs(f.limits.Ordered)
	pushes := f.push(f.jobs(6)...)
	got := f.claim(4)
	tick()
	for _, i := range []int{2, 0, 3} {
		f.settle(adapters.Change{Receipt: got[i].Receipt, Action: adapters.Release})
	}
	f.settle(change(got[1].Receipt, adapters.Retry))
	want := pushIDs(pushes)
	f.wantIDs(deliveryIDs(f.claim(6)), slices.Concat(want[:1], want[2:], want[1:2]), true)
}

func retryWaits(f *fixture) {
	d := f.running(job.Job{})
	delay := f.short() * 5 / 4
	due := time.Now().Add(delay)
	f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Retry, Delay: delay, Status: status(1)})
	again := f.await(adapters.Claim{Max: 1})[0]
	f.wantNotBefore("a retried job was claimed", due)
	f.wantJob(again, adapters.Push{ID: d.ID, Body: d.Body}, status(1))
	f.want(again.Lapses == 0, "a retry counted as %d lapses", again.Lapses)
	f.settle(adapters.Change{Receipt: again.Receipt, Action: adapters.Retry, Delay: job.MaxDuration})
	f.wantNoneReady()
}

func statusReplaced(f *fixture) {
	d := f.running(job.Job{})
	for _, action := range []adapters.Action{adapters.Retry, adapters.Release} {
		for _, s := range [][]byte{status(1), nil, status(2), {}} {
			f.settle(adapters.Change{Receipt: d.Receipt, Action: action, Status: s})
			d = f.claim(1)[0]
			f.wantBytes("status", d.Status, s)
			f.want(d.Lapses == 0, "settling counted as %d lapses", d.Lapses)
		}
	}
}

func doneIsKept(f *fixture) {
	f.needs(f.limits.Keep)
	whole, bare, brief := f.running(job.Job{}), f.running(job.Job{ID: "bare"}), f.running(job.Job{})
	start := time.Now()
	f.settle(
		change(whole.Receipt, adapters.Done),
		adapters.Change{Receipt: bare.Receipt, Action: adapters.Done, Delay: long, Status: status(2), DropBody: true},
		adapters.Change{Receipt: brief.Receipt, Action: adapters.Done, Delay: time.Millisecond},
	)
	tick()
	f.wantNoneReady()
	r := f.record(job.Done, bare.ID)
	f.wantBytes("a dropped body", r.Body, nil)
	f.wantBytes("status", r.Status, status(2))

	// Retention is the caller's: it finds the jobs whose time is up and deletes them.
	expired := f.page(adapters.Query{State: job.Done, Before: start.Add(long / 2)}).Records
	f.wantIDs(recordIDs(expired), []string{brief.ID}, true)
	f.settle(change(expired[0].Receipt, adapters.Delete))
	f.wantCounts(adapters.Counts{Done: 2})

	r = f.record(job.Done, whole.ID)
	f.wantAt("a done job's At", r.At, start, long)
	f.settle(change(r.Receipt, adapters.Retry))
	f.wantJob(f.claim(1)[0], adapters.Push{ID: whole.ID, Body: whole.Body}, status(1))
}

func receiptIsSpent(f *fixture) {
	f.needs(f.limits.Fenced)
	for _, action := range []adapters.Action{adapters.Delete, adapters.Done, adapters.Dead, adapters.Release, adapters.Retry} {
		d := f.running(job.Job{})
		f.settle(change(d.Receipt, action))
		f.wantStale(d.Receipt)
		if action == adapters.Release || action == adapters.Retry {
			again := f.claim(1)[0]
			f.wantBytes("status", again.Status, status(1))
			// One stale item does not hold up the rest of its batch.
			f.settleGives(changes([]adapters.Delivery{d, again}, adapters.Delete), adapters.ErrStale)
		}
	}
	f.wantCounts(adapters.Counts{Done: 1, Dead: 1})
}

func receiptAndReusedID(f *fixture) {
	f.needs(f.limits.Fenced)
	old := f.running(job.Job{ID: "a"})
	f.settle(change(old.Receipt, adapters.Delete))
	current := f.running(job.Job{ID: "a"})
	f.wantStale(old.Receipt)
	f.settle(change(current.Receipt, adapters.Delete))
}

func oneSettlerWins(f *fixture) {
	f.needs(f.limits.Fenced)
	for range 5 {
		d := f.running(job.Job{})
		f.wantOneWinner(adapters.ErrStale, func(int) error {
			return firstError(f.queue.Settle(f.ctx, []adapters.Change{change(d.Receipt, adapters.Dead)}))
		})
	}
	f.wantCounts(adapters.Counts{Dead: 5})
}

func listedReceipts(f *fixture) {
	f.needs(f.limits.Browse && f.limits.Delay && f.limits.Keep)
	d, operator := f.running(job.Job{ID: "running"}), f.other()
	f.push(f.encode(job.Job{ID: "ready"}), f.encode(job.Job{ID: "delayed", Delay: long}), f.encode(job.Job{ID: "early", Delay: long}))
	for _, state := range []job.State{job.Running, job.Ready, job.Delayed} {
		r := operator.record(state, string(state))
		operator.settle(change(r.Receipt, adapters.Dead))
		if f.limits.Fenced {
			operator.wantStale(r.Receipt)
		}
	}
	if f.limits.Fenced {
		f.wantStale(d.Receipt)
	}
	f.wantNoneReady()
	f.wantCounts(adapters.Counts{Dead: 3, Delayed: 1})

	f.settle(
		change(f.record(job.Delayed, "early").Receipt, adapters.Retry),
		adapters.Change{Receipt: f.record(job.Dead, "ready").Receipt, Action: adapters.Retry, Delay: long},
		change(f.record(job.Dead, "running").Receipt, adapters.Done),
		adapters.Change{Receipt: f.record(job.Dead, "delayed").Receipt, Action: adapters.Dead, Status: status(8)},
	)
	f.wantCounts(adapters.Counts{Ready: 1, Delayed: 1, Done: 1, Dead: 1})
	f.wantBytes("status", f.record(job.Dead, "delayed").Status, status(8))
	for _, state := range job.States() {
		for _, r := range f.list(adapters.Query{State: state, Bare: true}) {
			f.settle(change(r.Receipt, adapters.Delete))
		}
	}
	f.wantCounts(adapters.Counts{})
	f.wantNoneReady()
}

func claimSpendsListed(f *fixture) {
	f.needs(f.limits.Browse && f.limits.Fenced)
	p := f.push(f.jobs(1)...)[0]
	listed := f.record(job.Ready, p.ID)
	d := f.claim(1)[0]
	f.wantStale(listed.Receipt)
	// The job is as it was when it was listed, but it has changed hands since.
	f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Release})
	f.wantStale(listed.Receipt)

	// Neither listing nor renewing spends a receipt.
	d = f.claim(1)[0]
	listed = f.record(job.Running, p.ID)
	f.extendGives(adapters.Extension{Receipt: d.Receipt, Status: status(1)}, f.longLease(), nil)
	f.settle(change(listed.Receipt, adapters.Dead))

	listed = f.record(job.Dead, p.ID)
	f.settle(change(listed.Receipt, adapters.Retry))
	f.settleAll(f.claim(1), adapters.Dead)
	f.wantStale(listed.Receipt)
}
