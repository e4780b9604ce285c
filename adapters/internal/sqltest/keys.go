package sqltest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
)

// RefusalsNameTheHolder is for databases with more than one writer, where a key can
// change hands between the statements of a push.
func (g Target) RefusalsNameTheHolder(t *testing.T) {
	t.Run("the holder ends meanwhile", g.holderEndsDuringPush)
	t.Run("the holder is newer than the caller's snapshot", g.holderIsNewerThanSnapshot)
}

func (g Target) holderEndsDuringPush(t *testing.T) {
	const rounds = 150
	q := Queue(t, g.Open(t, Prefix()))
	for i := range rounds {
		key := fmt.Sprint("key-", i)
		Push(t, q, adapters.Push{ID: key, Unique: key})
	}
	holders := Claim(t, q, rounds)
	for _, holder := range holders {
		var group errgroup.Group
		group.Go(func() error {
			return whole(q.Settle(t.Context(), changes([]adapters.Delivery{holder}, adapters.Delete)))
		})
		for stored := false; !stored; {
			errs, err := q.Push(t.Context(), []adapters.Push{{ID: "after-" + holder.ID, Unique: holder.ID, Delay: time.Hour}})
			Check(t, err)
			if stored = errs.At(0) == nil; !stored {
				wantHolder(t, errs.At(0), holder.ID)
			}
		}
		Check(t, group.Wait())
	}
	wantCounts(t, q, adapters.Counts{Delayed: rounds})
}

func (g Target) holderIsNewerThanSnapshot(t *testing.T) {
	q := Queue(t, g.Open(t, Prefix()))
	tx, _, rollback := g.begin(t)
	defer func() { Check(t, rollback()) }()
	// The first refusal reads a table, which fixes what MySQL shows the transaction.
	for _, name := range []string{"first", "second"} {
		Push(t, q, adapters.Push{ID: name, Unique: name})
		errs, err := tx.Push(t.Context(), q, []adapters.Push{{ID: "after-" + name, Unique: name}})
		Check(t, err)
		wantHolder(t, errs.At(0), name)
	}
}

func wantHolder(t *testing.T, err error, id string) {
	t.Helper()
	if unique, ok := errors.AsType[*adapters.UniqueError](err); !ok || unique.Holder != id {
		t.Fatalf("got %#v, want a refusal that names %q", err, id)
	}
}
