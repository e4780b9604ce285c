package adaptertest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func shuffle(pushes []adapters.Push) {
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(pushes), func(i, j int) { pushes[i], pushes[j] = pushes[j], pushes[i] })
}

func ids[T adapters.Push | adapters.Delivery | adapters.Record](items []T, id func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = id(item)
	}
	return names
}

func pushIDs(pushes []adapters.Push) []string {
	return ids(pushes, func(p adapters.Push) string { return p.ID })
}

func deliveryIDs(deliveries []adapters.Delivery) []string {
	return ids(deliveries, func(d adapters.Delivery) string { return d.ID })
}

func recordIDs(records []adapters.Record) []string {
	return ids(records, func(r adapters.Record) string { return r.ID })
}

func reversed(names []string) []string {
	names = slices.Clone(names)
	slices.Reverse(names)
	return names
}

func (f *fixture) lists(state job.State) bool {
	return state == job.Dead || state == job.Done && f.limits.Keep || !state.Final() && f.limits.Browse
}

func (f *fixture) page(q adapters.Query) adapters.Page {
	f.Helper()
	q.Limit = cmp.Or(q.Limit, adapters.MaxBatch)
	page, err := f.queue.List(f.ctx, q)
	f.want(err == nil, "List(%+v): %v", q, err)
	f.want(len(page.Records) <= q.Limit, "List gave %d records, past Limit %d", len(page.Records), q.Limit)
	f.want(!strings.ContainsFunc(page.Cursor, func(r rune) bool { return r < ' ' || r > '~' }),
		"cursor %q is not printable ASCII", page.Cursor)
	for _, r := range page.Records {
		f.want(q.State == "" || r.State == q.State, "a list of %s jobs has %q, which is %s", q.State, r.ID, r.State)
	}
	return page
}

// walk shows each page to visit, while its receipts hold, until visit returns false.
func (f *fixture) walk(q adapters.Query, visit func([]adapters.Record) bool) {
	f.Helper()
	const endless = 5000
	for range endless {
		page := f.page(q)
		if !visit(page.Records) || page.Cursor == "" {
			return
		}
		q.Cursor = page.Cursor
	}
	f.Fatalf("the listing did not end within %d pages", endless)
}

func (f *fixture) list(q adapters.Query) (all []adapters.Record) {
	f.Helper()
	f.walk(q, func(records []adapters.Record) bool {
		all = append(all, records...)
		return true
	})
	return all
}

// record looks up a job that must be in the given state.
func (f *fixture) record(state job.State, id string) adapters.Record {
	f.Helper()
	var found []adapters.Record
	f.walk(adapters.Query{State: state, ID: id}, func(records []adapters.Record) bool {
		found = records
		return len(found) == 0
	})
	f.want(len(found) == 1 && found[0].ID == id, "looked for %s job %q and got %q", state, id, recordIDs(found))
	return found[0]
}

func (f *fixture) count() adapters.Counts {
	f.Helper()
	counts, err := f.queue.Count(f.ctx)
	f.want(err == nil, "Count: %v", err)
	return counts
}

// wantCounts compares the five states. Only a server that cannot list its jobs may
// lag, or not know.
func (f *fixture) wantCounts(want adapters.Counts) {
	f.Helper()
	if !f.limits.Keep {
		want.Done = 0
	}
	var got adapters.Counts
	same := func(got, want int64) bool { return got == want || got == adapters.Unknown && !f.limits.Browse }
	agree := func() bool {
		got = f.count()
		return same(got.Ready, want.Ready) && same(got.Delayed, want.Delayed) && same(got.Running, want.Running) &&
			same(got.Done, want.Done) && same(got.Dead, want.Dead)
	}
	if agree() {
		return
	}
	f.Logf("counts are %+v, want %+v", got, want)
	f.want(!f.limits.Browse, "the counts are wrong")
	f.eventually("the counts to be right", agree)
}
