package mysql_test

import (
	"database/sql"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqltest"
	"github.com/hostler-dev/hostler/adapters/mysql"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func start(t testing.TB, flags ...string) (sqltest.Target, *testserver.Server) {
	server := testserver.For(t, testserver.MySQL(flags...))
	db, err := sql.Open("mysql", "root@tcp("+server.Addr()+")/hostler?multiStatements=true")
	sqltest.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return sqltest.Target{Driver: mysql.Driver(), URL: server.URL, DB: db, Tx: mysql.Tx, OpenDatabase: mysql.OpenDatabase}, server
}

func TestServer(t *testing.T) {
	t.Parallel()
	target, server := start(t)
	sqltest.Run(t, func(*testing.T) sqltest.Target { return target })
	t.Run("OpenTransactionBlocksNobody", target.OpenTransactionBlocksNobody)
	t.Run("RefusalsNameTheHolder", target.RefusalsNameTheHolder)
	t.Run("FrozenProcessReleasesLocks", target.FrozenProcessReleasesLocks)
	t.Run("CallerTransactionHasNoTimeout", target.CallerTransactionHasNoTimeout)
	t.Run("MigrationSurvivesInterruption", target.MigrationSurvivesInterruption)
	t.Run("RecoversFromDroppedBytes", func(t *testing.T) { target.RecoversFromDroppedBytes(t, server) })
	t.Run("SlowStatementIsNotAborted", func(t *testing.T) { target.SlowStatementIsNotAborted(t, "SELECT SLEEP(5)") })
	t.Run("DefaultsAreSafe", func(t *testing.T) { target.WantRisks(t) })

	t.Run("FirstUseAfterTheCallerHasRead", func(t *testing.T) {
		target.Exec(t, "CREATE TABLE orders (id INTEGER)")
		tx, err := target.DB.BeginTx(t.Context(), nil)
		sqltest.Check(t, err)
		var orders int
		sqltest.Check(t, tx.QueryRow("SELECT COUNT(*) FROM orders").Scan(&orders))
		q := sqltest.Queue(t, target.Open(t, "late"))
		_, err = mysql.Tx(tx).Push(t.Context(), q, sqltest.Jobs(1))
		sqltest.Check(t, err)
		sqltest.Check(t, tx.Commit())
		if got := sqltest.Claim(t, q, 5); len(got) != 1 {
			t.Errorf("claimed %d jobs, want 1", len(got))
		}
	})

	t.Run("UpToDateStoreNeedsNoDDLRights", func(t *testing.T) {
		sqltest.Check(t, target.Open(t, "limited").Migrate(t.Context()))
		target.Exec(t, "CREATE USER worker IDENTIFIED BY 'p@ss'; GRANT SELECT, INSERT, UPDATE, DELETE ON hostler.* TO worker")
		worker := target
		worker.URL = "mysql://worker:p%40ss@/hostler?socket=" + server.Dir + "/socket"
		sqltest.Exercise(t, worker.Open(t, "limited"))
		if err := worker.Open(t, "missing").Migrate(t.Context()); err == nil {
			t.Error("the user can create tables after all")
		}
	})
}

func TestCrash(t *testing.T) {
	t.Parallel()
	target, server := start(t)
	target.SurvivesCrash(t, server)
}

func TestUnusualSettings(t *testing.T) {
	t.Parallel()
	target, server := start(t, "--innodb-flush-log-at-trx-commit=2", "--max-allowed-packet=1M", "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES")
	target.WantRisks(t, "innodb_flush_log_at_trx_commit")

	q, jobs := sqltest.Queue(t, target.Open(t, "small")), sqltest.Jobs(1000)
	for i := range jobs {
		jobs[i].Body = []byte(strings.Repeat("'", 2000))
	}
	jobs[1].Body, jobs[2].Body = make([]byte, 1<<20), make([]byte, 1<<20-4096)
	validator := q.(adapters.PushValidator)
	validated, err := validator.ValidatePush(t.Context(), jobs)
	sqltest.Check(t, err)
	errs, err := q.Push(t.Context(), jobs)
	sqltest.Check(t, err)
	var field *job.FieldError
	if !errors.As(errs.At(1), &field) || !strings.Contains(field.Problem, "max_allowed_packet") {
		t.Errorf("a job too large for a packet gave %v", errs.At(1))
	}
	if got := sqltest.Claim(t, q, adapters.MaxBatch); len(got) != len(jobs)-1 {
		t.Errorf("claimed %d jobs, want %d", len(got), len(jobs)-1)
	}
	if !reflect.DeepEqual(validated, errs) {
		t.Errorf("ValidatePush returned %v, expected the errors of Push", validated)
	}
	server.Kill()
	if validated, err = validator.ValidatePush(t.Context(), jobs); err != nil || !reflect.DeepEqual(validated, errs) {
		t.Errorf("ValidatePush did not use the cached limit: %v", err)
	}
}

func TestBadURLs(t *testing.T) {
	sqltest.WantRefusals(t, mysql.Driver(), map[string]string{
		"mysql://u:secret@127.0.0.1":                               "no database",
		"mysql://u:secret@/d":                                      "no host",
		"mysql://u:secret@tcp(127.0.0.1:3306)/d":                   "malformed",
		"mysql://u:secret@127.0.0.1/d?tls=maybe":                   "tls",
		"mysql://u:secret@127.0.0.1/d?tls=false&tls_ca=a.pem":      "tls_ca",
		"mysql://u:secret@127.0.0.1/d?parsTime=true&ssl-mod=x":     `"parsTime" (did you mean "parseTime"?), "ssl-mod"`,
		"mysql://u:secret@127.0.0.1/d?ssl-mode=maybe":              "ssl-mode must be one of",
		"mysql://u:secret@127.0.0.1/d?ssl-mode=REQUIRED&tls=false": "ssl-mode needs TLS",
		"mysql://u:secret@127.0.0.1/d?ssl-key=a.pem":               "set together",
		`mysql://u:secret@127.0.0.1/d?ssl={"ca":"secret"}`:         "rejectUnauthorized",
		"mysql://u:secret@127.0.0.1/d?sslidentity=a.p12":           "sslidentity is not supported",
		"mysql://u:secret@127.0.0.1/d?pool=5&connection_limit=1":   "connection_limit conflicts with pool",
		"mysql://u:secret@127.0.0.1/d?connection_limit=0":          "connection_limit must be an integer",
	})
}

func BenchmarkPush(b *testing.B) {
	target, _ := start(b)
	target.BenchmarkPush(b)
}

func BenchmarkDrain(b *testing.B) {
	target, _ := start(b)
	target.BenchmarkDrain(b)
}
