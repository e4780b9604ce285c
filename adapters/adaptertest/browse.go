package adaptertest

import (
	"errors"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var browseChecks = checks{
	"UnlistableStatesAreUnsupported": unlistable,
	"RecordsShowStateAndTime":        recordsDescribed,
	"ListsAreOrdered":                listsOrdered,
	"PagesShowEachJobOnce":           pagesShowOnce,
	"PagingSurvivesSettling":         pagingWhileSettling,
	"BeforeAndAfterBoundAList":       beforeAndAfter,
	"PageStopsPastMaxBatchBytes":     pageBytes,
	"MalformedCursorIsAnError":       malformedCursor,
	"OldestWaitIsOfAnyPriority":      oldestWait,
}

// bury makes n dead jobs in one call, so that many have the same time.
func (f *fixture) bury(n int) []string {
	f.Helper()
	pushes := f.push(f.jobs(n)...)
	f.settleAll(f.claim(n), adapters.Dead)
	return pushIDs(pushes)
}

func unlistable(f *fixture) {
	all := true
	for _, state := range job.States() {
		page, err := f.queue.List(f.ctx, adapters.Query{State: state, Limit: 10})
		if f.lists(state) {
			f.want(err == nil && len(page.Records) == 0, "List of %s jobs in an empty queue: %+v, %v", state, page, err)
		} else {
			all = false
			f.want(errors.Is(err, errors.ErrUnsupported), "List of %s jobs: got error %v, want ErrUnsupported", state, err)
		}
	}
	id := f.bury(1)[0]
	f.wantIDs(recordIDs(f.list(adapters.Query{ID: id})), []string{id}, true)
	f.wantIDs(recordIDs(f.list(adapters.Query{ID: "missing", State: job.Dead})), nil, true)
	page, err := f.queue.List(f.ctx, adapters.Query{ID: "missing", Limit: 1})
	if all {
		f.want(err == nil && len(page.Records) == 0 && page.Cursor == "", "List of a missing id: %+v, %v", page, err)
	} else {
		f.want(errors.Is(err, errors.ErrUnsupported), "List of a missing id: got error %v, want ErrUnsupported", err)
	}
}

func recordsDescribed(f *fixture) {
	start := time.Now()
	bodies := map[job.State][]byte{}
	for _, step := range []struct {
		state job.State
		adapters.Change
	}{
		{job.Dead, adapters.Change{Action: adapters.Dead}},
		{job.Done, adapters.Change{Action: adapters.Done, Delay: 2 * long}},
		{job.Delayed, adapters.Change{Action: adapters.Retry, Delay: 3 * long}},
		{job.Running, adapters.Change{Action: adapters.Retry}},
		{job.Ready, adapters.Change{Action: adapters.Retry}},
	} {
		d := f.running(job.Job{ID: string(step.state)})
		bodies[step.state], step.Receipt, step.Status = d.Body, d.Receipt, status(1)
		f.settle(step.Change)
		if step.state == job.Running {
			f.claim(1)
		}
	}
	offsets := map[job.State]time.Duration{job.Done: 2 * long, job.Delayed: 3 * long, job.Running: f.longLease()}
	for _, state := range slices.DeleteFunc(job.States(), func(s job.State) bool { return !f.lists(s) }) {
		for _, q := range []adapters.Query{{State: state}, {ID: string(state)}, {State: state, ID: string(state)}} {
			got := f.list(q)
			f.wantIDs(recordIDs(got), []string{string(state)}, true)
			f.want(got[0].State == state, "the %s job is listed as %s", state, got[0].State)
			f.wantBytes("body", got[0].Body, bodies[state])
			f.wantBytes("status", got[0].Status, status(1))
			f.wantAt("At of the "+string(state)+" job", got[0].At, start, offsets[state])
		}
		if state != job.Dead {
			f.wantIDs(recordIDs(f.list(adapters.Query{State: state, ID: "dead"})), nil, true)
		}
	}
	f.wantAt("Now", f.page(adapters.Query{State: job.Dead}).Now, start, 0)
}

func listsOrdered(f *fixture) {
	f.needs(f.limits.Browse && f.limits.Ordered && f.limits.Priority && f.limits.Delay)
	wantOrder := func(state job.State, want ...string) {
		f.Helper()
		for _, limit := range []int{1, 3, 100} {
			f.wantIDs(recordIDs(f.list(adapters.Query{State: state, Limit: limit})), want, true)
			f.wantIDs(recordIDs(f.list(adapters.Query{State: state, Limit: limit, Reverse: true, Bare: true})), reversed(want), true)
		}
	}
	f.push(
		f.encode(job.Job{ID: "d", Priority: -5}), f.encode(job.Job{ID: "z"}), f.encode(job.Job{ID: "m", Priority: 7}), f.encode(job.Job{ID: "a"}),
		f.encode(job.Job{ID: "late", Delay: 3 * long, Priority: 9}), f.encode(job.Job{ID: "soon", Delay: long}), f.encode(job.Job{ID: "mid", Delay: 2 * long}),
	)
	wantOrder(job.Ready, "m", "z", "a", "d")
	wantOrder(job.Delayed, "soon", "mid", "late")
	var got []adapters.Delivery
	for i := range time.Duration(4) {
		got = append(got, f.claimAll(adapters.Claim{Max: 1, Lease: f.longLease() / (i + 1)})...)
	}
	wantOrder(job.Running, "d", "a", "z", "m")
	for _, i := range []int{2, 0, 3, 1} {
		tick()
		f.settleAll(got[i:i+1], adapters.Dead)
	}
	wantOrder(job.Dead, "a", "m", "d", "z")
}

func pagesShowOnce(f *fixture) {
	want := f.bury(14)
	for _, q := range []adapters.Query{{Limit: 7}, {Limit: 3, Reverse: true}, {Limit: 13, Bare: true}} {
		q.State = job.Dead
		f.wantIDs(recordIDs(f.list(q)), want, false)
	}
}

func pagingWhileSettling(f *fixture) {
	walk := func(q adapters.Query, want []string) {
		f.Helper()
		var seen, kept []string
		q.Limit = 4
		f.walk(q, func(records []adapters.Record) bool {
			for i, r := range records {
				seen = append(seen, r.ID)
				// The record that the cursor was made from is among those that go.
				if i == 0 && len(records) > 1 {
					kept = append(kept, r.ID)
				} else {
					f.settle(change(r.Receipt, adapters.Delete))
				}
			}
			return true
		})
		f.wantIDs(seen, want, false)
		f.wantIDs(recordIDs(f.list(q)), kept, false)
	}
	walk(adapters.Query{State: job.Dead}, f.bury(15))
	if f.limits.Browse {
		walk(adapters.Query{State: job.Ready}, pushIDs(f.push(f.jobs(15)...)))
		f = f.with(adapters.QueueOptions{Name: freshName()})
		walk(adapters.Query{State: job.Dead, Reverse: true}, f.bury(15))
	}
}

func beforeAndAfter(f *fixture) {
	var dead []adapters.Record
	for range 4 {
		tick()
		dead = append(dead, f.record(job.Dead, f.bury(1)[0]))
	}
	for _, q := range []adapters.Query{
		{Before: dead[1].At}, {After: dead[1].At}, {After: dead[0].At, Before: dead[2].At}, {After: dead[3].At},
	} {
		var want []string
		for _, r := range dead {
			if r.At.After(q.After) && (q.Before.IsZero() || !r.At.After(q.Before)) {
				want = append(want, r.ID)
			}
		}
		q.State, q.Limit = job.Dead, 1
		f.wantIDs(recordIDs(f.list(q)), want, f.limits.Browse)
		q.Reverse = true
		f.wantIDs(recordIDs(f.list(q)), reversed(want), f.limits.Browse)
	}
}

func pageBytes(f *fixture) {
	const size = adapters.MaxBatchBytes/2 + 1
	f.needs(f.limits.Browse && (f.limits.MaxPayload == 0 || f.limits.MaxPayload >= size))
	payload := make([]byte, size)
	var want []string
	for range 3 {
		want = append(want, f.push(f.encode(job.Job{Payload: payload}))[0].ID)
	}
	var seen []string
	f.walk(adapters.Query{State: job.Ready}, func(records []adapters.Record) bool {
		f.want(len(records) <= 2, "a page went on past MaxBatchBytes")
		seen = append(seen, recordIDs(records)...)
		return true
	})
	f.wantIDs(seen, want, false)
	f.want(len(f.claimSome(adapters.Claim{Max: 3})) <= 2, "a claim went on past MaxBatchBytes")
}

func malformedCursor(f *fixture) {
	f.bury(1)
	_, err := f.queue.List(f.ctx, adapters.Query{State: job.Dead, Limit: 1, Cursor: "not a cursor!"})
	f.want(err != nil, "List took a malformed cursor")
}

func oldestWait(f *fixture) {
	wait := f.count().OldestWait
	f.want(wait == 0 || wait == adapters.Unknown, "OldestWait is %s in an empty queue", wait)
	f.needs(f.limits.Browse && f.limits.Priority)
	start := time.Now()
	f.push(f.encode(job.Job{}))
	pushed := time.Now()
	time.Sleep(f.short())
	f.push(f.encode(job.Job{Priority: 1}), f.encode(job.Job{Priority: -1}))
	least := time.Since(pushed) - rounding - f.limits.Precision
	wait = f.count().OldestWait
	most := time.Since(start) + rounding + f.limits.Precision
	f.want(wait >= least && wait <= most, "OldestWait is %s, want from %s to %s", wait, least, most)
}
