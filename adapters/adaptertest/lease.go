package adaptertest

import (
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var leaseChecks = checks{
	"LapsesAreCountedUntilSettled":   lapsesCounted,
	"ExtendedLeaseOutlastsItsFirst":  extendOutlasts,
	"LapsedReceiptChangesNothing":    lapsedReceipt,
	"LapseWaitsForAClaim":            lapseWaitsForClaim,
	"ExtendShowsProgress":            extendShowsProgress,
	"JobOfAClosedBackendIsRecovered": closedBackend,
}

// claimBriefly waits for a job and takes it with the shortest lease. It returns
// the earliest time at which that may lapse.
func (f *fixture) claimBriefly() (d adapters.Delivery, ends time.Time) {
	f.Helper()
	f.eventually("a job to claim", func() bool {
		start := time.Now()
		got := f.tryClaim(adapters.Claim{Max: 1, Lease: f.shortLease()}).Deliveries
		if len(got) > 0 {
			d, ends = got[0], start.Add(got[0].Lease)
		}
		return len(got) > 0
	})
	return d, ends
}

func lapsesCounted(f *fixture) {
	p, other := f.push(f.jobs(1)...)[0], f.other()
	f.settleAll(f.claim(1), adapters.Retry)
	d, ends := f.claimBriefly()
	for lapses := 1; lapses <= 2; lapses++ {
		earliest := ends
		d, ends = other.claimBriefly()
		f.wantNotBefore("a lease lapsed", earliest)
		f.wantJob(d, p, status(1))
		f.want(d.Lapses == lapses, "Lapses is %d, want %d", d.Lapses, lapses)
		if d.Lease > 2*f.shortLease() {
			break // the server's own lease is too long to wait for twice
		}
	}
	other.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Release, Status: status(2)})
	d = f.claim(1)[0]
	f.wantJob(d, p, status(2))
	f.want(d.Lapses == 0, "Lapses is %d after a release, want 0", d.Lapses)
}

func extendOutlasts(f *fixture) {
	f.push(f.jobs(1)...)
	other := f.other()
	other.wantCounts(adapters.Counts{Ready: 1})
	// The lease leaves time to renew it on a server that acts on a lapse by itself.
	lease := f.shortLease()
	if !f.limits.Browse {
		lease *= 3
	}
	d := f.claimSome(adapters.Claim{Max: 1, Lease: lease})[0]
	for end := time.Now().Add(d.Lease + f.short()); time.Now().Before(end); time.Sleep(d.Lease / 5) {
		f.extendGives(adapters.Extension{Receipt: d.Receipt}, f.longLease(), nil)
		other.wantNoneReady()
	}
	f.settle(change(d.Receipt, adapters.Delete))
	f.wantCounts(adapters.Counts{})
}

func lapsedReceipt(f *fixture) {
	f.needs(f.limits.Fenced)
	p := f.push(f.jobs(1)...)[0]
	old, _ := f.claimBriefly()
	// The same handle takes the job again, so only the receipt tells the two apart.
	current := f.await(adapters.Claim{Max: 1})[0]
	f.wantStale(old.Receipt)
	f.wantCounts(adapters.Counts{Running: 1})
	f.settle(change(current.Receipt, adapters.Retry))
	f.wantJob(f.claim(1)[0], p, status(1))
}

func (f *fixture) wantStale(r adapters.Receipt) {
	f.Helper()
	f.extendGives(adapters.Extension{Receipt: r, Status: status(99)}, f.longLease(), adapters.ErrStale)
	for action := adapters.Delete; action <= adapters.Dead; action++ {
		f.settleGives([]adapters.Change{{Receipt: r, Action: action, Status: status(99)}}, adapters.ErrStale)
	}
}

func lapseWaitsForClaim(f *fixture) {
	f.needs(f.limits.Browse)
	f.push(f.jobs(2)...)
	got := f.claimAll(adapters.Claim{Max: 2, Lease: f.shortLease()})
	time.Sleep(got[1].Lease + f.short()/2)
	f.wantCounts(adapters.Counts{Running: 2})
	f.extendGives(adapters.Extension{Receipt: got[0].Receipt}, f.longLease(), nil)
	f.settle(change(got[1].Receipt, adapters.Delete))
	f.wantNoneReady()
}

func extendShowsProgress(f *fixture) {
	f.needs(f.limits.Browse)
	p := f.push(f.jobs(1)...)[0]
	f.claimBriefly()
	d := f.await(adapters.Claim{Max: 1})[0]
	start := time.Now()
	f.extendGives(adapters.Extension{Receipt: d.Receipt, Status: status(5)}, f.longLease()/2, nil)
	f.extendGives(adapters.Extension{Receipt: d.Receipt}, f.longLease()/2, nil)
	r := f.record(job.Running, d.ID)
	f.wantBytes("a running job's status", r.Status, status(5))
	f.wantAt("the lease's end", r.At, start, f.longLease()/2)

	f.extendGives(adapters.Extension{Receipt: d.Receipt}, f.shortLease(), nil)
	d = f.await(adapters.Claim{Max: 1})[0]
	f.wantJob(d, p, status(5))
	f.want(d.Lapses == 2, "Lapses is %d after a renewal between two lapses, want 2", d.Lapses)
}

func closedBackend(f *fixture) {
	other := f.other()
	p := other.push(f.jobs(1)...)[0]
	other.claimBriefly()
	f.ok(other.backend.Close())
	f.wantJob(f.await(adapters.Claim{Max: 1})[0], p, nil)
}
