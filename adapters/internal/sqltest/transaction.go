package sqltest

import (
	"errors"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/job"
)

// Begin starts a transaction of the application's, and returns how to end it.
type Begin func(t *testing.T) (tx adapters.Transaction, commit, rollback func() error)

func (g Target) begin(t *testing.T) (adapters.Transaction, func() error, func() error) {
	tx, err := g.DB.BeginTx(t.Context(), nil)
	Check(t, err)
	return g.Tx(tx), tx.Commit, tx.Rollback
}

// Transactions checks pushes inside the application's transactions.
func (g Target) Transactions(t *testing.T, begin Begin) {
	prefix := Prefix()
	q := Queue(t, g.Open(t, prefix))

	// The first use of the store is in a transaction that is rolled back.
	tx, _, rollback := begin(t)
	Check(t, whole(tx.Push(t.Context(), q, []adapters.Push{{ID: "a", Unique: "key"}})))
	Check(t, rollback())
	wantCounts(t, q, adapters.Counts{})

	Push(t, q, adapters.Push{ID: "a", Unique: "key"})
	Claim(t, q, 1)
	await := Watch(t, Queue(t, g.Open(t, prefix)))
	tx, commit, _ := begin(t)
	errs, err := tx.Push(t.Context(), q, []adapters.Push{
		{ID: "a"}, {ID: "b", Unique: "key"}, {ID: "b", Body: make([]byte, 1<<20)}, {ID: `c"\?`, Body: []byte("\x00'\\"), Priority: -1},
	})
	Check(t, err)
	var unique *adapters.UniqueError
	if !errors.Is(errs.At(0), adapters.ErrDuplicate) || !errors.As(errs.At(1), &unique) || unique.Holder != "a" || errs.At(2) != nil || errs.At(3) != nil {
		t.Fatalf("outcomes are %v", errs)
	}
	other, err := memory.Driver().Open(adapters.Options{URL: "memory:", Prefix: prefix})
	Check(t, err)
	defer other.Close()
	if _, err := tx.Push(t.Context(), Queue(t, other), Jobs(1)); err == nil {
		t.Error("pushed to a queue in memory")
	}
	wantCounts(t, q, adapters.Counts{Running: 1})
	Check(t, commit())
	await()
	if d := Claim(t, q, 5); len(d) != 1 || d[0].ID != `c"\?` || string(d[0].Body) != "\x00'\\" {
		t.Errorf("claimed %+v", d)
	}
	wantCounts(t, q, adapters.Counts{Running: 3})
}

// OpenTransactionBlocksNobody is for databases with more than one writer.
func (g Target) OpenTransactionBlocksNobody(t *testing.T) {
	q := Queue(t, g.Open(t, Prefix()))
	tx, commit, _ := g.begin(t)
	// Such jobs have a row in every table.
	spread := func(n int) []adapters.Push {
		jobs := Jobs(n)
		for i := range jobs {
			jobs[i].Unique, jobs[i].Body = jobs[i].ID, make([]byte, 9000)
		}
		return jobs
	}
	Check(t, whole(tx.Push(t.Context(), q, spread(3))))
	for i := range 50 {
		Push(t, q, append(Jobs(i), spread(i)...)...)
		Check(t, whole(q.Settle(t.Context(), changes(Claim(t, q, 100), adapters.Done))))
		page, err := q.List(t.Context(), adapters.Query{State: job.Done, Limit: 100, Bare: true})
		Check(t, err)
		var deletions []adapters.Change
		for _, r := range page.Records {
			deletions = append(deletions, adapters.Change{Receipt: r.Receipt, Action: adapters.Delete})
		}
		Check(t, whole(q.Settle(t.Context(), deletions)))
		Push(t, q, Jobs(i)...)
		Check(t, whole(q.Settle(t.Context(), changes(Claim(t, q, 100), adapters.Delete))))
	}
	wantCounts(t, q, adapters.Counts{})
	Check(t, commit())
	wantCounts(t, q, adapters.Counts{Ready: 3})
}
