package e2e_test

import (
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/mysql"
	"github.com/hostler-dev/hostler/adapters/postgres"
	"github.com/hostler-dev/hostler/adapters/sqlite"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

func TestJobsCommitAndRollBackWithTheCallersRows(t *testing.T) {
	wrappers := map[string]func(*sql.Tx) adapters.Transaction{"sqlite": sqlite.Tx, "postgres": postgres.Tx, "mysql": mysql.Tx}
	harness.On(t, []harness.Backend{harness.SQLite, harness.Postgres, harness.MySQL}, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{More: signing})
		db, orders := openSQL(t, client.Backend{URL: b.URL(t), Dir: f.Dir}), harness.NewPrefix()+"_orders"
		_, err := db.ExecContext(t.Context(), "CREATE TABLE "+orders+" (id INTEGER)")
		f.Must(err)
		order := func(jobs ...job.Job) (*sql.Tx, []client.Enqueued, error) {
			tx, err := db.BeginTx(t.Context(), nil)
			f.Must(err)
			_, err = tx.ExecContext(t.Context(), "INSERT INTO "+orders+" VALUES (1)")
			f.Must(err)
			results, err := f.EnqueueIn(t.Context(), wrappers[b.Name](tx), jobs...)
			return tx, results, err
		}
		receipt := job.Job{Queue: harness.Queue, ID: "receipt", Unique: "order-1", Payload: []byte("\x00'\\")}

		tx, results, err := order(receipt, job.Job{Queue: harness.Queue, Priority: job.MaxPriority + 1})
		if field, ok := errors.AsType[*job.FieldError](err); !ok || field.Field != "priority" || results[0].Err != nil {
			t.Fatalf("got %v and %+v", err, results)
		}
		f.Must(tx.Rollback())
		want(t, "jobs after the rollback", f.Counts(harness.Queue).Ready, 0)

		tx, results, err = order(receipt, job.Job{Queue: harness.Queue, Unique: "order-1"}, job.Job{Queue: harness.Queue, Delay: time.Hour})
		f.Must(err)
		want(t, "the job whose id and key were rolled back", results[0], client.Enqueued{ID: "receipt"})
		want(t, "the job with the same key", results[1], client.Enqueued{ID: "receipt", Duplicate: true})
		want(t, "jobs before the commit", f.Counts(harness.Queue).Ready, 0)
		f.Must(tx.Commit())

		// The host runs only what is signed.
		f.Drain()
		want(t, "runs", len(f.Runs()), 1)
		want(t, "what the plugin saw", f.AwaitRun("receipt", 1).Sum, sum(receipt.Payload))
		f.AwaitState(harness.Queue, results[2].ID, job.Delayed)
		var rows int
		f.Must(db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+orders).Scan(&rows))
		want(t, "orders", rows, 1)
	})
}
