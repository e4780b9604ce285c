package postgres_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqltest"
	"github.com/hostler-dev/hostler/adapters/postgres"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

var tables = []string{"jobs", "bodies", "keys", "counts", "state", "format"}

func start(t testing.TB, spec testserver.Spec) (sqltest.Target, *testserver.Server) {
	server := testserver.For(t, spec)
	db, err := sql.Open("pgx", server.URL+"&default_query_exec_mode=exec")
	sqltest.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return sqltest.Target{Driver: postgres.Driver(), URL: server.URL, DB: db, Tx: postgres.Tx, OpenDatabase: postgres.OpenDatabase}, server
}

func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	sqltest.Check(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return conn
}

func TestServer(t *testing.T) {
	t.Parallel()
	target, server := start(t, testserver.Postgres())
	sqltest.Run(t, func(*testing.T) sqltest.Target { return target })
	t.Run("OpenTransactionBlocksNobody", target.OpenTransactionBlocksNobody)
	t.Run("RefusalsNameTheHolder", target.RefusalsNameTheHolder)
	t.Run("FrozenProcessReleasesLocks", target.FrozenProcessReleasesLocks)
	t.Run("CallerTransactionHasNoTimeout", target.CallerTransactionHasNoTimeout)
	t.Run("MigrationSurvivesInterruption", target.MigrationSurvivesInterruption)
	t.Run("RecoversFromDroppedBytes", func(t *testing.T) { target.RecoversFromDroppedBytes(t, server) })
	t.Run("SlowStatementIsNotAborted", func(t *testing.T) { target.SlowStatementIsNotAborted(t, "SELECT pg_sleep(5)") })
	t.Run("SearchPath", func(t *testing.T) { testSearchPath(t, target) })
	t.Run("RepeatedSeq", func(t *testing.T) { testRepeatedSeq(t, target) })
	t.Run("DefaultsAreSafe", func(t *testing.T) { target.WantRisks(t) })

	t.Run("PgxTransaction", func(t *testing.T) {
		target.Transactions(t, func(t *testing.T) (adapters.Transaction, func() error, func() error) {
			tx, err := connect(t, server.URL).Begin(t.Context())
			sqltest.Check(t, err)
			return postgres.PgxTx(tx), func() error { return tx.Commit(t.Context()) }, func() error { return tx.Rollback(t.Context()) }
		})
	})

	t.Run("UpToDateStoreNeedsNoDDLRights", func(t *testing.T) {
		sqltest.Check(t, target.Open(t, "limited").Migrate(t.Context()))
		target.Exec(t, "CREATE ROLE worker LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
		for _, table := range tables {
			target.Exec(t, "GRANT SELECT, INSERT, UPDATE, DELETE ON limited_"+table+" TO worker")
		}
		worker := target
		worker.URL = strings.Replace(target.URL, "postgres@", "worker@", 1)
		sqltest.Exercise(t, worker.Open(t, "limited"))
		if err := worker.Open(t, "missing").Migrate(t.Context()); err == nil {
			t.Error("the role can create tables after all")
		}
	})

	// The server refuses to change the rows of a published table that has no replica identity.
	t.Run("TablesCanBePublished", func(t *testing.T) {
		b := target.Open(t, "published")
		sqltest.Check(t, b.Migrate(t.Context()))
		target.Exec(t, "CREATE PUBLICATION everything FOR TABLE published_"+strings.Join(tables, ", published_"))
		sqltest.Exercise(t, b)
	})

	t.Run("ProducerNotifiesBeforeItExits", func(t *testing.T) {
		conn, b := connect(t, server.URL), target.Open(t, "notifying")
		_, err := conn.Exec(t.Context(), "LISTEN notifying_wake")
		sqltest.Check(t, err)
		sqltest.Push(t, sqltest.Queue(t, b), sqltest.Jobs(1)...)
		sqltest.Check(t, b.Close())
		notification, err := conn.WaitForNotification(t.Context())
		if err != nil || notification.Payload != "q" {
			t.Fatal(notification, err)
		}
	})

	t.Run("NotificationWakes", func(t *testing.T) {
		// No job is pushed, so the poll has no reason to wake.
		wakes := make(chan struct{}, 10_000)
		go sqltest.Queue(t, target.Open(t, "listening")).Watch(t.Context(), func() { wakes <- struct{}{} })
		<-wakes
		poll.Until(t, "a notification wakes the watcher", func() bool {
			target.Exec(t, "NOTIFY listening_wake, 'q'")
			select {
			case <-wakes:
				return true
			case <-time.After(10 * time.Millisecond):
				return false
			}
		})
	})
}

func TestBehindTransactionPooler(t *testing.T) {
	t.Parallel()
	_, server := start(t, testserver.Postgres())
	target, _ := start(t, testserver.PgBouncer(server))
	sqltest.Run(t, func(*testing.T) sqltest.Target { return target })
	t.Run("FrozenProcessReleasesLocks", target.FrozenProcessReleasesLocks)
	t.Run("SlowStatementIsNotAborted", func(t *testing.T) { target.SlowStatementIsNotAborted(t, "SELECT pg_sleep(5)") })
	t.Run("SearchPath", func(t *testing.T) { testSearchPath(t, target) })
}

func TestCrash(t *testing.T) {
	t.Parallel()
	target, server := start(t, testserver.Postgres())
	target.SurvivesCrash(t, server)
}

func TestUnsafeSettingsAreReported(t *testing.T) {
	t.Parallel()
	target, _ := start(t, testserver.Postgres("fsync=off", "synchronous_commit=off", "full_page_writes=off"))
	target.WantRisks(t, "fsync", "synchronous_commit", "full_page_writes")
}

func TestBadURLs(t *testing.T) {
	sqltest.WantRefusals(t, postgres.Driver(), map[string]string{
		"postgres://u:secret@127.0.0.1/d?sslmod=disable":                   `"sslmode"`,
		"postgres://u:secret@127.0.0.1/d?sslmode=maybe":                    "sslmode",
		"postgres://u@127.0.0.1/d?password=secret&pool_max_conns=0":        "pool_max_conns",
		"postgres://u:secret@127.0.0.1/d?connect_timeout=soon":             "connect_timeout",
		"postgres://u:secret@127.0.0.1/d?shema=a&keepalive=1":              `"keepalive" (did you mean "keepalives"?), "shema"`,
		"postgres://u:secret@127.0.0.1/d?gssencmode=require":               "GSSAPI",
		"postgres://u:secret@127.0.0.1/d?sslcrl=a.pem":                     "sslcrl is not supported",
		"postgres://u:secret@127.0.0.1/d?replication=database":             "replication",
		"postgres://u:secret@127.0.0.1/d?hostaddr=name":                    "hostaddr",
		"postgres://u:secret@127.0.0.1/d?search_path=a%20b":                "search_path",
		"postgres://u:secret,a/x@127.0.0.1/d":                              "malformed",
		"postgres://u:secret/x@127.0.0.1/d":                                "malformed",
		"postgres://u@127.0.0.1:99999/d?sslpassword=secret&sslmode=prefer": "port",
	})
}

func TestOpenReadsNoCertificates(t *testing.T) {
	port, err := testserver.FreePort()
	sqltest.Check(t, err)
	url := fmt.Sprintf("postgres://127.0.0.1:%d/d?sslmode=verify-full&sslrootcert=missing.pem", port)
	b := sqltest.Target{Driver: postgres.Driver(), URL: url}.OpenWith(t, adapters.Options{Prefix: "p", Dir: t.TempDir()})
	if _, err := b.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "missing.pem") {
		t.Errorf("error is %v", err)
	}
}

func BenchmarkPush(b *testing.B) {
	target, _ := start(b, testserver.Postgres())
	target.BenchmarkPush(b)
}

func BenchmarkDrain(b *testing.B) {
	target, _ := start(b, testserver.Postgres())
	target.BenchmarkDrain(b)
}
