package sqltest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

// currentFormat is the format of the product, and futureMigrations lead two past it.
// Their backfills give a different result if they are skipped, repeated or reordered.
var (
	currentFormat    = len(sqlstore.Migrations())
	futureMigrations = append(sqlstore.Migrations(), sqlstore.Migration{
		Description: "add a weight",
		Columns:     []sqlstore.AddedColumn{{Table: "{jobs}", Name: "weight", Definition: "BIGINT NOT NULL DEFAULT 0"}},
		Indexes:     []sqlstore.Index{{Name: "{jobs_weight}", Table: "{jobs}", Columns: "weight"}},
		Backfill:    []string{"UPDATE {jobs} SET weight = weight + 1 WHERE size > 0", "UPDATE {jobs} SET weight = weight + size WHERE size > 0"},
	}, sqlstore.Migration{
		Description: "add labels",
		Tables:      []sqlstore.Table{{Name: "{labels}", Columns: "id {name} NOT NULL PRIMARY KEY", Options: "{options}"}},
		Columns:     []sqlstore.AddedColumn{{Table: "{jobs}", Name: "label", Definition: "VARCHAR(8) NOT NULL DEFAULT 'none'"}},
		Backfill:    []string{"UPDATE {jobs} SET weight = weight * 2 WHERE label = 'none'", "INSERT INTO {labels} (id) SELECT id FROM {jobs} WHERE size > 0"},
	})
)

const seededJobCount = 3

// seedStore returns the options of a new store of the current format that holds jobs.
func (g Target) seedStore(t *testing.T) adapters.Options {
	options := adapters.Options{Prefix: Prefix()}
	b := g.OpenWith(t, options)
	Push(t, Queue(t, b), Jobs(seededJobCount)...)
	Check(t, b.Close())
	return options
}

// checkUpgraded checks that each future migration was applied once to jobCount jobs.
func (g Target) checkUpgraded(t *testing.T, options adapters.Options, jobCount int) {
	t.Helper()
	for query, expected := range map[string]int{
		"SELECT COUNT(*) FROM %s_jobs WHERE weight = 2 * (size + 1)": jobCount,
		"SELECT COUNT(*) FROM %s_labels":                             jobCount,
		"SELECT COUNT(*) FROM %s_format":                             len(futureMigrations),
	} {
		if actual := g.number(t, fmt.Sprintf(query, options.Prefix)); actual != expected {
			t.Fatalf("%s returned %d, expected %d", query, actual, expected)
		}
	}
	if _, err := g.DB.Exec(fmt.Sprintf("CREATE INDEX %[1]s_jobs_weight ON %[1]s_jobs (weight)", options.Prefix)); err == nil {
		t.Fatal("the index on weight was missing")
	}
	options.ManualMigrate = true
	b := g.openStore(t, options, futureMigrations, nil)
	if claimed := len(Claim(t, Queue(t, b), 100)); claimed != jobCount {
		t.Fatalf("claimed %d jobs, expected %d", claimed, jobCount)
	}
	Check(t, b.Close())
}

// MigrationSurvivesInterruption drops the connection after each statement in turn.
func (g Target) MigrationSurvivesInterruption(t *testing.T) {
	t.Parallel()
	errKilled := errors.New("killed")
	// migrateUntil reports whether the migration ended within writeLimit statements that
	// are not queries. An interruption after a query leaves what one before it does.
	migrateUntil := func(options adapters.Options, migrations []sqlstore.Migration, writeLimit int) bool {
		b := g.openStore(t, options, migrations, func(statement *sqlstore.Statement) error {
			if writeLimit == 0 {
				return errKilled
			}
			if statement.Row == nil {
				writeLimit--
			}
			return nil
		})
		err := b.Migrate(t.Context())
		if !errors.Is(err, errKilled) {
			Check(t, err)
		}
		Check(t, b.Close())
		return err == nil
	}
	for limit, isComplete := 1, false; !isComplete; limit++ {
		options := adapters.Options{Prefix: Prefix()}
		isComplete = migrateUntil(options, sqlstore.Migrations(), limit)
		b := g.OpenWith(t, options)
		Exercise(t, b)
		Check(t, b.Close())
	}
	for limit, isComplete := 1, false; !isComplete; limit++ {
		options := g.seedStore(t)
		isComplete = migrateUntil(options, futureMigrations, limit)
		migrateUntil(options, futureMigrations, -1)
		g.checkUpgraded(t, options, seededJobCount)
	}
}

func (g Target) testConcurrentUpgrades(t *testing.T) {
	for jobCount, options := range map[int]adapters.Options{0: {Prefix: Prefix()}, seededJobCount: g.seedStore(t)} {
		var group errgroup.Group
		for range 8 {
			b := g.openStore(t, options, futureMigrations, nil)
			group.Go(func() error { return b.Migrate(t.Context()) })
		}
		Check(t, group.Wait())
		g.checkUpgraded(t, options, jobCount)
	}
}

// applyScript runs one statement at a time on one connection, as a database's shell does.
// The only error that it ignores is one that a comment on the statement allows.
func (g Target) applyScript(t *testing.T, script string) {
	conn, err := g.DB.Conn(t.Context())
	Check(t, err)
	defer conn.Close()
	const allowed = "duplicate column name"
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		_, err := conn.ExecContext(t.Context(), statement)
		if err != nil && (!strings.Contains(statement, allowed) || !strings.Contains(err.Error(), allowed)) {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

func (g Target) testPrintedUpgrade(t *testing.T) {
	empty := adapters.Options{Prefix: Prefix()}
	script := g.openStore(t, empty, futureMigrations, nil).Schema()
	for i, m := range futureMigrations {
		if heading := fmt.Sprintf("-- migration %d: %s\n", i+1, m.Description); !strings.Contains(script, heading) {
			t.Errorf("the script lacks %q", heading)
		}
	}
	g.applyScript(t, script)
	g.checkUpgraded(t, empty, 0)
	for format := currentFormat; format <= len(futureMigrations); format++ {
		options := g.seedStore(t)
		Check(t, g.openStore(t, options, futureMigrations[:format], nil).Migrate(t.Context()))
		g.applyScript(t, g.openStore(t, options, futureMigrations, nil).Schema())
		g.checkUpgraded(t, options, seededJobCount)
	}
}

func (g Target) testManualMigrateWithOlderFormat(t *testing.T) {
	options := g.seedStore(t)
	options.ManualMigrate = true
	b := g.openStore(t, options, futureMigrations, nil)
	_, err := Queue(t, b).Push(t.Context(), Jobs(1))
	expected := fmt.Sprintf(`format %d, this Hostler needs %d, and auto_migrate is false; run "hostler migrate"`, currentFormat, len(futureMigrations))
	if !errors.Is(err, adapters.ErrFormat) || !strings.Contains(err.Error(), expected) {
		t.Fatalf("Push returned %v, expected ErrFormat with %q", err, expected)
	}
	if format := g.number(t, "SELECT MAX(version) FROM "+options.Prefix+"_format"); format != currentFormat {
		t.Fatalf("the format changed to %d", format)
	}
	Check(t, b.Migrate(t.Context()))
	g.checkUpgraded(t, options, seededJobCount)
}

func (g Target) testMigrationOutlivesCallTimeout(t *testing.T) {
	options := g.seedStore(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan struct{})
	b := g.openStore(t, options, futureMigrations, func(statement *sqlstore.Statement) error {
		if strings.HasPrefix(statement.SQL, "ALTER TABLE") {
			cancel()
			<-returned
		}
		return nil
	})
	_, err := b.Ping(ctx)
	close(returned)
	if err == nil || !strings.Contains(err.Error(), "is still running") {
		t.Fatalf("Ping returned %v", err)
	}
	poll.Until(t, "the migration ends", func() bool {
		return g.number(t, "SELECT MAX(version) FROM "+options.Prefix+"_format") == len(futureMigrations)
	})
	g.checkUpgraded(t, options, seededJobCount)
}

func (g Target) testRunningProcessDetectsMigration(t *testing.T) {
	options := g.seedStore(t)
	calls := map[string]func(adapters.Backend) error{
		"Push": func(b adapters.Backend) error { return whole(Queue(t, b).Push(t.Context(), Jobs(1))) },
		"Claim": func(b adapters.Backend) error {
			_, err := Queue(t, b).Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour})
			return err
		},
		"Count": func(b adapters.Backend) error {
			_, err := Queue(t, b).Count(t.Context())
			return err
		},
		"Transaction.Push": func(b adapters.Backend) error {
			tx, commit, _ := g.begin(t)
			return errors.Join(whole(tx.Push(t.Context(), Queue(t, b), Jobs(1))), commit())
		},
	}
	backends := map[string]adapters.Backend{}
	for name := range calls {
		backends[name] = g.OpenWith(t, options)
		wantCounts(t, Queue(t, backends[name]), adapters.Counts{Ready: seededJobCount})
	}
	Check(t, g.openStore(t, options, futureMigrations, nil).Migrate(t.Context()))
	time.Sleep(time.Second) // the longest interval between format checks
	for name, call := range calls {
		for range 2 {
			if err := call(backends[name]); !errors.Is(err, adapters.ErrFormat) {
				t.Errorf("%s returned %v, expected ErrFormat", name, err)
			}
		}
	}
	if count := g.number(t, "SELECT COUNT(*) FROM "+options.Prefix+"_jobs"); count != seededJobCount {
		t.Errorf("the store has %d jobs, expected %d", count, seededJobCount)
	}
	g.checkUpgraded(t, options, seededJobCount)
}
