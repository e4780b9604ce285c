// Package sqltest holds the tests and benchmarks that the SQL adapters share.
package sqltest

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/adaptertest"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// Target is a database to test.
type Target struct {
	Driver adapters.Driver
	URL    string
	// DB reaches the same database as an application would. It takes several statements at once.
	DB *sql.DB
	Tx func(*sql.Tx) adapters.Transaction
	// OpenDatabase returns the parts from which Driver makes a backend.
	OpenDatabase func(adapters.Options) (sqlstore.Database, *sqlstore.Dialect, error)
}

// Run runs adaptertest and the tests that only SQL stores need.
func Run(t *testing.T, target func(*testing.T) Target) {
	for name, test := range map[string]func(Target, *testing.T){
		"PrintedSchemaIsEnough":           Target.printedSchemaIsEnough,
		"NewerFormatIsRefused":            Target.newerFormatIsRefused,
		"HostsMigrateTogether":            Target.hostsMigrateTogether,
		"ConcurrentUpgradesApplyOnce":     Target.testConcurrentUpgrades,
		"PrintedScriptUpgradesAnyFormat":  Target.testPrintedUpgrade,
		"ManualMigrateRejectsOlderFormat": Target.testManualMigrateWithOlderFormat,
		"MigrationOutlivesCallTimeout":    Target.testMigrationOutlivesCallTimeout,
		"RunningProcessDetectsMigration":  Target.testRunningProcessDetectsMigration,
		"PrefixesDifferInCase":            Target.prefixesDifferInCase,
		"ConsumersRunEachJobOnce":         Target.consumersRunEachJobOnce,
		"ProducersAndConsumersMeet":       Target.producersAndConsumersMeet,
		"LongDrainKeepsOrder":             Target.longDrainKeepsOrder,
		"HerdMovesInBatches":              Target.herdMovesInBatches,
		"OldestWaitSpansAllPriorities":    Target.oldestWaitSpansAllPriorities,
		"NothingIsLeftBehind":             Target.nothingIsLeftBehind,
		"LargestBodyOfZeroesIsKeptWhole":  Target.largestBodyOfZeroesIsKeptWhole,
		"Transaction":                     func(g Target, t *testing.T) { g.Transactions(t, g.begin) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(target(t), t)
		})
	}
	t.Run("Conformance", func(t *testing.T) {
		// Each check has a target of its own. In one SQLite file, every new table would
		// have every connection parse all the others again.
		var mu sync.Mutex
		targets := map[*testing.T]Target{}
		adaptertest.Run(t, func(t *testing.T, prefix string) adapters.Backend {
			mu.Lock()
			defer mu.Unlock()
			g, ok := targets[t]
			if !ok {
				g = target(t)
				targets[t] = g
			}
			b, err := g.Driver.Open(adapters.Options{URL: g.URL, Prefix: prefix})
			Check(t, err)
			return b
		})
	})
}

var prefixes atomic.Int64

// Prefix returns one that has no tables yet.
func Prefix() string { return fmt.Sprintf("sql%d", prefixes.Add(1)) }

// Open returns a backend that lasts as long as the test.
func (g Target) Open(t testing.TB, prefix string) adapters.Backend {
	return g.OpenWith(t, adapters.Options{Prefix: prefix})
}

// OpenWith is Open with options other than the URL.
func (g Target) OpenWith(t testing.TB, options adapters.Options) adapters.Backend {
	t.Helper()
	options.URL = g.URL
	b, err := g.Driver.Open(options)
	Check(t, err)
	t.Cleanup(func() { Check(t, b.Close()) })
	return b
}

// Exec runs statements as the application.
func (g Target) Exec(t testing.TB, statements string) {
	t.Helper()
	_, err := g.DB.Exec(statements)
	Check(t, err)
}

func (g Target) number(t testing.TB, query string) (n int) {
	t.Helper()
	Check(t, g.DB.QueryRow(query).Scan(&n))
	return n
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Queue returns the queue that the tests use.
func Queue(t testing.TB, b adapters.Backend) adapters.Queue {
	t.Helper()
	q, err := b.Queue(adapters.QueueOptions{Name: "q"})
	Check(t, err)
	return q
}

// Jobs returns n new jobs of 100 bytes.
func Jobs(n int) []adapters.Push {
	jobs, body := make([]adapters.Push, n), []byte(strings.Repeat("x", 100))
	for i := range jobs {
		jobs[i] = adapters.Push{ID: job.NewID(), Body: body}
	}
	return jobs
}

// Push stores all of jobs.
func Push(t testing.TB, q adapters.Queue, jobs ...adapters.Push) {
	t.Helper()
	for len(jobs) > 0 {
		n := min(len(jobs), adapters.MaxBatch)
		Check(t, whole(q.Push(t.Context(), jobs[:n])))
		jobs = jobs[n:]
	}
}

// Claim leases up to n jobs for longer than any test takes.
func Claim(t testing.TB, q adapters.Queue, n int) []adapters.Delivery {
	t.Helper()
	batch, err := q.Claim(t.Context(), adapters.Claim{Max: n, Lease: time.Hour})
	Check(t, err)
	return batch.Deliveries
}

// whole makes an error of the failure of any item.
func whole(errs adapters.Errors, err error) error {
	if err == nil && errs != nil {
		return fmt.Errorf("items failed: %v", errs)
	}
	return err
}

func changes(deliveries []adapters.Delivery, action adapters.Action) []adapters.Change {
	all := make([]adapters.Change, len(deliveries))
	for i, d := range deliveries {
		all[i] = adapters.Change{Receipt: d.Receipt, Action: action}
	}
	return all
}

func wantCounts(t testing.TB, q adapters.Queue, want adapters.Counts) {
	t.Helper()
	got, err := q.Count(t.Context())
	Check(t, err)
	if got.OldestWait, got.Watchers = 0, 0; got != want {
		t.Fatalf("counts are %+v, want %+v", got, want)
	}
}

// Watch watches q, and returns a function that waits until a wake leads to a job.
func Watch(t testing.TB, q adapters.Queue) (await func()) {
	woken := notify.NewSignal()
	go q.Watch(t.Context(), woken.Notify)
	<-woken // Watch begins with a wake
	return func() {
		t.Helper()
		for timeout := time.After(poll.Timeout); ; {
			select {
			case <-woken:
			case <-timeout:
				t.Fatal("no wake led to a job")
			}
			if len(Claim(t, q, 1)) > 0 {
				return
			}
		}
	}
}

// WantRisks checks that Ping reports exactly these settings.
func (g Target) WantRisks(t *testing.T, settings ...string) {
	t.Helper()
	health, err := g.Open(t, Prefix()).Ping(t.Context())
	Check(t, err)
	if len(health.Risks) != len(settings) {
		t.Fatalf("risks are %q, want one for each of %q", health.Risks, settings)
	}
	for i, setting := range settings {
		if !strings.HasPrefix(health.Risks[i], setting) {
			t.Errorf("risk %q is not about %s", health.Risks[i], setting)
		}
	}
}

// WantRefusals checks that each URL is refused with an error that holds the given
// text, and not the password "secret".
func WantRefusals(t *testing.T, driver adapters.Driver, urls map[string]string) {
	t.Helper()
	for url, want := range urls {
		_, err := driver.Open(adapters.Options{URL: url, Prefix: "p"})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: error is %v, want one about %q", url, err, want)
		}
	}
}

// ExpectPingError checks that Ping, on an empty store, fails with an error that contains expected.
func (g Target) ExpectPingError(t *testing.T, expected string) {
	t.Helper()
	if _, err := g.Open(t, Prefix()).Ping(t.Context()); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("Ping returned %v, expected an error about %q", err, expected)
	}
}
