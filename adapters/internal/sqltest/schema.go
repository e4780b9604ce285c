package sqltest

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
)

// Exercise writes to every table of an empty store.
func Exercise(t *testing.T, b adapters.Backend) {
	t.Helper()
	q := Queue(t, b)
	Check(t, b.Migrate(t.Context()))
	Push(t, q, adapters.Push{ID: "a", Unique: "key", Body: make([]byte, 100_000)})
	wantCounts(t, q, adapters.Counts{Ready: 1})
	Check(t, whole(q.Settle(t.Context(), changes(Claim(t, q, 1), adapters.Delete))))
	wantCounts(t, q, adapters.Counts{})
	_, err := b.State().Swap(t.Context(), adapters.Swap{Key: "k", Value: []byte("v")})
	Check(t, err)
	_, err = b.Ping(t.Context())
	Check(t, err)
}

func (g Target) printedSchemaIsEnough(t *testing.T) {
	b := g.OpenWith(t, adapters.Options{Prefix: Prefix(), ManualMigrate: true})
	if _, err := Queue(t, b).Push(t.Context(), Jobs(1)); !errors.Is(err, adapters.ErrFormat) {
		t.Fatalf("a push before the schema gave %v", err)
	}
	g.Exec(t, b.Schema())
	Push(t, Queue(t, b), Jobs(1)...)
	Check(t, whole(Queue(t, b).Settle(t.Context(), changes(Claim(t, Queue(t, b), 1), adapters.Delete))))
	g.Exec(t, b.Schema())
	Exercise(t, b)
}

func (g Target) newerFormatIsRefused(t *testing.T) {
	prefix := Prefix()
	g.Exec(t, "CREATE TABLE "+prefix+"_format (version INTEGER); INSERT INTO "+prefix+"_format VALUES (2)")
	b := g.Open(t, prefix)
	_, pushErr := Queue(t, b).Push(t.Context(), Jobs(1))
	_, pingErr := b.Ping(t.Context())
	for _, err := range []error{pushErr, pingErr, b.Migrate(t.Context())} {
		if !errors.Is(err, adapters.ErrFormat) {
			t.Errorf("error is %v, want ErrFormat", err)
		}
	}
	if _, err := g.DB.Exec("SELECT 1 FROM " + prefix + "_jobs"); err == nil || g.number(t, "SELECT SUM(version) FROM "+prefix+"_format") != 2 {
		t.Error("the store was changed")
	}
}

func (g Target) hostsMigrateTogether(t *testing.T) {
	const hosts = 8
	prefix := Prefix()
	var group errgroup.Group
	for range hosts {
		q := Queue(t, g.Open(t, prefix))
		group.Go(func() error { return whole(q.Push(t.Context(), Jobs(1))) })
	}
	Check(t, group.Wait())
	wantCounts(t, Queue(t, g.Open(t, prefix)), adapters.Counts{Ready: hosts})
}

func (g Target) prefixesDifferInCase(t *testing.T) {
	prefix := Prefix()
	Push(t, Queue(t, g.Open(t, prefix)), Jobs(1)...)
	wantCounts(t, Queue(t, g.Open(t, strings.ToUpper(prefix))), adapters.Counts{})
}
