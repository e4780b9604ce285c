package adaptertest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// outcomes checks a batch's results: each item's error must match the one in its
// place in wants, and be nil past the end of wants.
func (f *fixture) outcomes(call string, n int, errs adapters.Errors, err error, wants []error) {
	f.Helper()
	f.want(err == nil, "%s: %v", call, err)
	f.want(errs == nil || len(errs) == n, "%s gave %d outcomes for %d items", call, len(errs), n)
	f.want(errs == nil || errors.Join(errs...) != nil, "%s: Errors must be nil if every item succeeded", call)
	for i := range n {
		var want error
		if i < len(wants) {
			want = wants[i]
		}
		f.want(matches(errs.At(i), want), "%s, item %d: got error %v, want %v", call, i, errs.At(i), want)
	}
}

func matches(got, want error) bool {
	if wanted, ok := errors.AsType[*adapters.UniqueError](want); ok {
		unique, ok := errors.AsType[*adapters.UniqueError](got)
		return ok && (unique.Holder == "" || unique.Holder == wanted.Holder)
	}
	return errors.Is(got, want)
}

func heldBy(id string) error { return &adapters.UniqueError{Holder: id} }

func (f *fixture) pushGives(pushes []adapters.Push, wants ...error) {
	f.Helper()
	errs, err := f.queue.Push(f.ctx, pushes)
	f.outcomes("Push", len(pushes), errs, err, wants)
}

func (f *fixture) push(pushes ...adapters.Push) []adapters.Push {
	f.Helper()
	f.pushGives(pushes)
	return pushes
}

func (f *fixture) settleGives(changes []adapters.Change, wants ...error) {
	f.Helper()
	errs, err := f.queue.Settle(f.ctx, changes)
	f.outcomes("Settle", len(changes), errs, err, wants)
}

func (f *fixture) settle(changes ...adapters.Change) {
	f.Helper()
	f.settleGives(changes)
}

func (f *fixture) extendGives(e adapters.Extension, lease time.Duration, want error) {
	f.Helper()
	errs, err := f.queue.Extend(f.ctx, []adapters.Extension{e}, lease)
	f.outcomes("Extend", 1, errs, err, []error{want})
}

// change is an action with a delay that outlasts the check, unless it is a Retry.
func change(r adapters.Receipt, action adapters.Action) adapters.Change {
	c := adapters.Change{Receipt: r, Action: action, Status: status(1)}
	if action == adapters.Done {
		c.Delay = long
	}
	return c
}

func changes(deliveries []adapters.Delivery, action adapters.Action) []adapters.Change {
	all := make([]adapters.Change, len(deliveries))
	for i, d := range deliveries {
		all[i] = change(d.Receipt, action)
	}
	return all
}

func (f *fixture) settleAll(deliveries []adapters.Delivery, action adapters.Action) {
	f.Helper()
	f.settle(changes(deliveries, action)...)
}

// firstError is the error of a call, or else of one of its items.
func firstError(errs adapters.Errors, err error) error { return cmp.Or(err, cmp.Or(errs...)) }

// tryClaim makes one call, with a long lease unless c has one.
func (f *fixture) tryClaim(c adapters.Claim) adapters.Batch {
	f.Helper()
	c.Lease = cmp.Or(c.Lease, f.longLease())
	batch, err := f.queue.Claim(f.ctx, c)
	f.want(err == nil, "Claim: %v", err)
	f.want(len(batch.Deliveries) <= c.Max, "Claim gave %d jobs, past Max %d", len(batch.Deliveries), c.Max)
	return batch
}

// await claims until it gets something.
func (f *fixture) await(c adapters.Claim) (got []adapters.Delivery) {
	f.Helper()
	f.eventually("a job to claim", func() bool {
		got = f.tryClaim(c).Deliveries
		return len(got) > 0
	})
	return got
}

// claimSome claims from a queue that has ready jobs. A server that cannot list its
// jobs is allowed to need a few tries.
func (f *fixture) claimSome(c adapters.Claim) []adapters.Delivery {
	f.Helper()
	if !f.limits.Browse {
		return f.await(c)
	}
	got := f.tryClaim(c).Deliveries
	f.want(len(got) > 0, "Claim gave nothing, though a job is ready")
	return got
}

// claimAll claims until it has c.Max jobs.
func (f *fixture) claimAll(c adapters.Claim) (all []adapters.Delivery) {
	f.Helper()
	for c.Max > 0 {
		got := f.claimSome(c)
		all, c.Max = append(all, got...), c.Max-len(got)
	}
	return all
}

func (f *fixture) claim(n int) []adapters.Delivery {
	f.Helper()
	return f.claimAll(adapters.Claim{Max: n})
}

// running pushes a job into a queue with none ready, and claims it.
func (f *fixture) running(j job.Job) adapters.Delivery {
	f.Helper()
	p := f.push(f.encode(j))[0]
	d := f.claim(1)[0]
	f.wantJob(d, p, nil)
	return d
}

func (f *fixture) wantJob(d adapters.Delivery, p adapters.Push, status []byte) {
	f.Helper()
	f.want(d.ID == p.ID, "claimed job %q, want %q", d.ID, p.ID)
	f.wantBytes("body", d.Body, p.Body)
	f.wantBytes("status", d.Status, status)
}

func (f *fixture) wantBytes(what string, got, want []byte) {
	f.Helper()
	f.want(bytes.Equal(got, want), "%s is %.80q (%d bytes), want %.80q (%d bytes)", what, got, len(got), want, len(want))
}

func (f *fixture) wantNoneReady() {
	f.Helper()
	got := f.tryClaim(adapters.Claim{Max: 10}).Deliveries
	f.want(len(got) == 0, "claimed %q, want nothing", deliveryIDs(got))
}

// wantIDs compares two lists, whose order counts only if ordered is set.
func (f *fixture) wantIDs(got, want []string, ordered bool) {
	f.Helper()
	if !ordered {
		got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	}
	f.want(slices.Equal(got, want), "got jobs  %q\nwant jobs %q", got, want)
}

func (f *fixture) wantNotBefore(what string, earliest time.Time) {
	f.Helper()
	early := time.Until(earliest)
	f.want(early <= rounding, "%s %s early", what, early)
}

// wantAt checks that a stored time is d after some instant from start to the present.
func (f *fixture) wantAt(what string, got, start time.Time, d time.Duration) {
	f.Helper()
	slack := rounding + f.limits.Precision
	earliest, latest := start.Add(d-slack), time.Now().Add(d+slack)
	f.want(!got.Before(earliest) && !got.After(latest), "%s is %s, want from %s to %s", what, got, earliest, latest)
}
