// Package faults_test works a seeded mix of jobs on real hosts while it kills,
// freezes and cuts them off, and then checks the promises against what happened.
// scripts/faults and scripts/soak run the long forms.
package faults_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

var (
	long       = flag.Bool("long", false, "make the long run")
	backendSet = flag.String("backends", "sqlite,redis,mysql,postgres,beanstalkd,file,sqs", "the backends of the long run")
	jobCount   = flag.Int("jobs", 0, "jobs on each backend (default 105000; fewer on file and sqs)")
	faultCount = flag.Int("faults", 0, "faults on each backend (default 200; fewer on file and sqs)")
	kindSet    = flag.String("kinds", "", "the faults of the recovery trial, such as \"kill host,outage\" (default all)")
	seed       = flag.Uint64("seed", 1, "decides the jobs and the faults")
)

func TestMain(m *testing.M) { harness.Main(m) }

// store is a backend, and what docs/backends.md says that it promises.
type store struct {
	name string
	// It has either a server or a url.
	server *testserver.Spec
	url    string
	// broker: it cannot fence, a crash can double a job, and its state is in SQLite.
	broker bool
	// handBackCopies: even a job that has never run can be doubled.
	handBackCopies bool
	// tears: its server can die between a job's header and its body, and come back with zeroes for the body.
	tears bool
	// forgets: its server cannot be restarted.
	forgets bool
	// jobs and faults are the size of its long run.
	jobs, faults int
	// slow: its server handles only a few calls a second, so timed trials give it fewer and longer jobs.
	slow bool
}

// sharesLock reports whether a frozen host can hold up all the others.
func (s store) sharesLock() bool { return s.server == nil || s.broker }

func stores() []store {
	// Some pushes meet an outage, and at least 100,000 are to be accepted.
	const jobs, faults = 105_000, 200
	return []store{
		{name: "sqlite", url: "sqlite:jobs.db", jobs: jobs, faults: faults},
		{name: "redis", server: new(testserver.Redis("--appendonly", "yes", "--appendfsync", "always")), jobs: jobs, faults: faults},
		{name: "mysql", server: new(testserver.MySQL()), jobs: jobs, faults: faults},
		{name: "postgres", server: new(testserver.Postgres()), jobs: jobs, faults: faults},
		{name: "beanstalkd", server: new(testserver.Beanstalkd("-b", ".")), broker: true, tears: true, jobs: jobs, faults: faults},
		{name: "file", url: "file:spool", jobs: 20_000, faults: 60},
		// moto slows with the depth of a queue. At 1,000 jobs, a claim takes it longer than a lease.
		{name: "sqs", server: new(testserver.SQS()), broker: true, handBackCopies: true, forgets: true, slow: true, jobs: 300, faults: 30},
	}
}

func storeNamed(t *testing.T, name string) store {
	all := stores()
	i := slices.IndexFunc(all, func(s store) bool { return s.name == name })
	if i < 0 {
		t.Fatalf("there is no backend named %q", name)
	}
	return all[i]
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	for _, name := range []string{"sqlite", "redis"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := storeNamed(t, name)
			kinds := s.faultKinds()
			t.Log(runAndCheck(t, trial{store: s, seed: *seed, jobs: 2000, faults: len(kinds), kinds: kinds}))
		})
	}
}

// forEachLongRunBackend runs test on each backend of -backends, if -long is set.
func forEachLongRunBackend(t *testing.T, test func(*testing.T, store)) {
	if !*long {
		t.Skip("scripts/faults runs it")
	}
	for name := range strings.SplitSeq(*backendSet, ",") {
		t.Run(name, func(t *testing.T) { test(t, storeNamed(t, name)) })
	}
}

// The backends run one after another, since each run uses all the CPU that it can get.
func TestLongRun(t *testing.T) {
	forEachLongRunBackend(t, func(t *testing.T, s store) {
		tr := trial{store: s, seed: *seed, jobs: cmp.Or(*jobCount, s.jobs), faults: cmp.Or(*faultCount, s.faults), kinds: s.faultKinds()}
		fmt.Println("safety  ", runAndCheck(t, tr))
	})
}

// The backends run in parallel, since these jobs only sleep.
func TestLongRecovery(t *testing.T) {
	forEachLongRunBackend(t, func(t *testing.T, s store) {
		t.Parallel()
		kinds := s.listRecoveryFaultKinds()
		if *kindSet != "" {
			kinds = slices.DeleteFunc(kinds, func(k faultKind) bool { return !slices.Contains(strings.Split(*kindSet, ","), string(k)) })
		}
		fmt.Println("recovery", runAndCheck(t, trial{store: s, seed: *seed, faults: len(kinds), kinds: kinds, recovery: true}))
	})
}

// runAndCheck runs a trial, fails the test on any violation, and returns its figures
// with the number of violations of each check.
func runAndCheck(t *testing.T, tr trial) string {
	h := tr.run(t)
	v := check(h)
	summary := fmt.Sprintf("%-10s seed=%d %s", tr.store.name, tr.seed, v.figures(h))
	for _, name := range slices.Sorted(maps.Keys(v.violations)) {
		const shown = 8
		violations := v.violations[name]
		t.Errorf("%s: %d violations, such as\n%s", name, len(violations), strings.Join(violations[:min(len(violations), shown)], "\n"))
		summary += fmt.Sprintf("\n    %6d violations of %q", len(violations), name)
	}
	if 3*v.checkedObservations < 2*len(h.observations) {
		t.Errorf("only %d of %d observations could be checked: the machine stalled, or the producer kept no backlog", v.checkedObservations, len(h.observations))
	}
	if t.Failed() {
		t.Logf("the faults of seed %d:\n%s", tr.seed, h.timeline())
	}
	return summary
}
