package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqltest"
	"github.com/hostler-dev/hostler/adapters/sqlite"
)

func newTarget(t testing.TB) (sqltest.Target, string) {
	path := filepath.Join(t.TempDir(), "jobs.db")
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(120000)")
	sqltest.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return sqltest.Target{Driver: sqlite.Driver(), URL: "sqlite:" + path, DB: db, Tx: sqlite.Tx, OpenDatabase: sqlite.OpenDatabase}, path
}

func TestShared(t *testing.T) {
	t.Parallel()
	sqltest.Run(t, func(t *testing.T) sqltest.Target {
		target, _ := newTarget(t)
		return target
	})
}

func TestMigrationSurvivesInterruption(t *testing.T) {
	target, _ := newTarget(t)
	target.MigrationSurvivesInterruption(t)
}

func TestBadURLs(t *testing.T) {
	sqltest.WantRefusals(t, sqlite.Driver(), map[string]string{
		"sqlite:": "no path", "sqlite::memory:": "must name a file", "sqlite:a.db?mode=ro": `"mode"`,
	})
}

func TestFilesAreMadeOnFirstUseAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "what? #1")
	b := sqltest.Target{Driver: sqlite.Driver(), URL: "sqlite:new/100%25 full.db"}.OpenWith(t, adapters.Options{Prefix: "p", Dir: dir})
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("Open made the folder")
	}
	sqltest.Exercise(t, b)
	for _, name := range []string{"", "100%25 full.db", "100%25 full.db-wal", "100%25 full.db-shm"} {
		info, err := os.Stat(filepath.Join(dir, "new", name))
		sqltest.Check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%q has mode %s", name, info.Mode())
		}
	}
}

func TestUnusableFileIsLeftAlone(t *testing.T) {
	target, path := newTarget(t)
	target.Exec(t, "CREATE TABLE p_format (version INTEGER); INSERT INTO p_format VALUES (2)")
	newer, err := os.ReadFile(path)
	sqltest.Check(t, err)
	for want, content := range map[string][]byte{"upgrade Hostler": newer, "not a database": bytes.Repeat([]byte("notes\n"), 1000)} {
		sqltest.Check(t, os.WriteFile(path, content, 0o600))
		if err := target.Open(t, "p").Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestTransactionOnAnotherFileIsRefused(t *testing.T) {
	ours, _ := newTarget(t)
	theirs, _ := newTarget(t)
	q := sqltest.Queue(t, ours.Open(t, "p"))
	sqltest.Push(t, q, sqltest.Jobs(1)...)
	tx, err := theirs.DB.BeginTx(t.Context(), nil)
	sqltest.Check(t, err)
	if _, err := sqlite.Tx(tx).Push(t.Context(), q, sqltest.Jobs(1)); err == nil || !strings.Contains(err.Error(), "but the queue is in") {
		t.Errorf("error is %v", err)
	}
}

func TestFirstUseWhileTheCallerHoldsTheLock(t *testing.T) {
	target, _ := newTarget(t)
	q := sqltest.Queue(t, target.Open(t, "p"))
	tx, err := target.DB.BeginTx(t.Context(), nil)
	sqltest.Check(t, err)
	_, err = tx.Exec("CREATE TABLE orders (id INTEGER)")
	sqltest.Check(t, err)
	_, err = sqlite.Tx(tx).Push(t.Context(), q, sqltest.Jobs(1))
	sqltest.Check(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := q.Push(ctx, sqltest.Jobs(1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a push that waits for the lock gave %v", err)
	}
	sqltest.Check(t, tx.Commit())
	if got := sqltest.Claim(t, q, 5); len(got) != 1 {
		t.Errorf("claimed %d jobs, want 1", len(got))
	}
}

func TestBulkWriterDoesNotStarveRenewals(t *testing.T) {
	target, _ := newTarget(t)
	q, bulk := sqltest.Queue(t, target.Open(t, "p")), sqltest.Queue(t, target.Open(t, "p"))
	sqltest.Push(t, q, sqltest.Jobs(1)...)
	lease := []adapters.Extension{{Receipt: sqltest.Claim(t, q, 1)[0].Receipt}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// With several pushers, the next transaction is always waiting.
	wrote := make(chan struct{})
	for range 4 {
		go func() {
			for ctx.Err() == nil {
				_, _ = bulk.Push(ctx, sqltest.Jobs(20))
				select {
				case wrote <- struct{}{}:
				default:
				}
			}
		}()
	}
	for range 10 {
		<-wrote
		if errs, err := q.Extend(ctx, lease, time.Minute); errs != nil || err != nil {
			t.Fatal(errs, err)
		}
	}
}

func BenchmarkPush(b *testing.B) {
	target, _ := newTarget(b)
	target.BenchmarkPush(b)
}

func BenchmarkDrain(b *testing.B) {
	target, _ := newTarget(b)
	target.BenchmarkDrain(b)
}
