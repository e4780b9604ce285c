package beanstalkd

import (
	"slices"
	"sync"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/job"
)

// bury makes n jobs dead.
func bury(t *testing.T, q *brokertest.Queue, n int) {
	q.Add(make([]job.Job, n)...)
	for n > 0 {
		var changes []adapters.Change
		for _, d := range q.Try(adapters.Claim{Max: adapters.MaxBatch}) {
			changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Dead})
		}
		if errs, err := q.Settle(t.Context(), changes); errs != nil || err != nil {
			t.Fatal(errs, err)
		}
		n -= len(changes)
	}
}

// walk lists every dead job once, and applies action to the first of each page unless it is 0.
func walk(t *testing.T, q *brokertest.Queue, action adapters.Action) (ids []string, pages int) {
	for query := (adapters.Query{State: job.Dead, Limit: 700}); ; {
		page, err := q.List(t.Context(), query)
		if err != nil {
			t.Error(err)
			return nil, 0
		}
		for _, r := range page.Records {
			ids = append(ids, r.ID)
		}
		if len(page.Records) > 0 && action != 0 {
			q.Change(page.Records[0].Receipt, action, nil)
			pages++
		}
		if query.Cursor = page.Cursor; page.Cursor == "" {
			break
		}
	}
	if slices.Sort(ids); len(slices.Compact(slices.Clone(ids))) != len(ids) {
		t.Error("a job was listed twice")
	}
	return ids, pages
}

func TestBrowsesMoreDeadJobsThanFitInMemory(t *testing.T) {
	_, options := start(t)
	const n = 5000
	q, other := brokertest.Open(t, Driver(), options, plain), brokertest.Open(t, Driver(), options, plain)
	bury(t, q, n)
	ids, revived := walk(t, q, adapters.Retry)
	if c := q.Counts(); len(ids) != n || c.Ready != int64(revived) || c.Dead != int64(n-revived) {
		t.Fatalf("listed %d and revived %d, and the counts are %+v", len(ids), revived, c)
	}
	if _, err := q.List(t.Context(), adapters.Query{State: job.Dead, Limit: 1}); err != nil {
		t.Fatal(err)
	}
	q.Backend.Close() // in the middle of a walk
	ids, _ = walk(t, other, 0)
	if len(ids) != n-revived {
		t.Fatalf("listed %d of %d", len(ids), n-revived)
	}
	other.Change(other.Dead(ids[len(ids)-1]).Receipt, adapters.Delete, nil)
}

func TestListingsAtTheSameTimeAreEachComplete(t *testing.T) {
	_, options := start(t)
	const n = 200
	bury(t, brokertest.Open(t, Driver(), options, plain), n)
	var listing sync.WaitGroup
	for range 3 {
		q := brokertest.Open(t, Driver(), options, plain)
		listing.Go(func() {
			if ids, _ := walk(t, q, 0); len(ids) != n {
				t.Errorf("listed %d of %d", len(ids), n)
			}
		})
	}
	listing.Wait()
}
