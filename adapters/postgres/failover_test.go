package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqltest"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestReadOnlyServer(t *testing.T) {
	t.Parallel()
	target, server := start(t, testserver.Postgres())
	sqltest.Check(t, target.Open(t, "p").Migrate(t.Context()))

	// A session keeps this setting, as a connection to a standby keeps its server.
	target.Exec(t, "ALTER DATABASE postgres SET default_transaction_read_only = on")
	target.ExpectPingError(t, "default_transaction_read_only")
	q := sqltest.Queue(t, target.Open(t, "p"))
	if _, err := q.Push(t.Context(), sqltest.Jobs(1)); err == nil || !strings.Contains(err.Error(), "25006") {
		t.Fatalf("Push returned %v, expected SQLSTATE 25006", err)
	}
	target.Exec(t, "ALTER DATABASE postgres RESET default_transaction_read_only")
	sqltest.Push(t, q, sqltest.Jobs(1)...)

	server.Stop()
	sqltest.Check(t, os.WriteFile(filepath.Join(server.Dir, "data", "standby.signal"), nil, 0o644))
	sqltest.Check(t, server.Start())
	target.ExpectPingError(t, "standby")
}

// Logical replication copies rows, but leaves the sequence at its start.
func testRepeatedSeq(t *testing.T, target sqltest.Target) {
	b := target.Open(t, "repeated")
	q := sqltest.Queue(t, b)
	other, err := b.Queue(adapters.QueueOptions{Name: "other"})
	sqltest.Check(t, err)
	for _, push := range []struct {
		queue adapters.Queue
		id    string
	}{{q, "a"}, {q, "b"}, {q, "c"}, {other, "a"}} {
		sqltest.Push(t, push.queue, adapters.Push{ID: push.id})
		target.Exec(t, "ALTER TABLE repeated_jobs ALTER seq RESTART")
	}
	var changes []adapters.Change
	for _, d := range sqltest.Claim(t, q, 3) {
		changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Dead, Status: []byte("status of " + d.ID)})
	}
	if errs, err := q.Settle(t.Context(), changes); errs != nil || err != nil {
		t.Fatal(errs, err)
	}
	for _, isReversed := range []bool{false, true} {
		var listed []string
		for query := (adapters.Query{State: job.Dead, Limit: 1, Reverse: isReversed}); ; {
			page, err := q.List(t.Context(), query)
			sqltest.Check(t, err)
			for _, r := range page.Records {
				listed = append(listed, fmt.Sprintf("%s: %s", r.ID, r.Status))
			}
			if query.Cursor = page.Cursor; page.Cursor == "" {
				break
			}
		}
		if slices.Sort(listed); !slices.Equal(listed, []string{"a: status of a", "b: status of b", "c: status of c"}) {
			t.Errorf("the dead jobs are %q", listed)
		}
	}
	if claimed := sqltest.Claim(t, other, 3); len(claimed) != 1 || claimed[0].Status != nil {
		t.Errorf("the other queue delivered %+v", claimed)
	}
}
