package faults_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const (
	seats     = 3
	producers = 2
)

// trial is one run of the harness. The seed fixes the jobs and the faults; the
// instant at which each lands is up to the machine.
type trial struct {
	store        store
	seed         uint64
	jobs, faults int
	kinds        []faultKind
	// program, if set, is run in place of hostler.
	program string
	// recovery injects the faults one at a time under a steady load, and observes the fleet after each.
	recovery bool
}

// seat is the place of one host, and of those that replace it. It has one fault at a
// time, since nothing is promised of a host and a shim that fail together.
type seat struct {
	host *harness.Host
	name string
	url  string
	// address is where the seat's hosts serve /readyz.
	address string
	// started is set once the host handles signals, and leaving while it drains.
	started, leaving bool
	trouble          atomic.Pointer[trouble]

	fault *fault
	over  func() bool
}

// arena is a trial under way. It belongs to the test's goroutine.
type arena struct {
	trial
	t      *testing.T
	fleet  *harness.Fleet
	client *client.Client
	server *testserver.Server
	// temp is the hosts' TMPDIR.
	temp                 string
	seats                [seats]seat
	launched, generation int
	// defaultMaxLost leaves max_lost unset in the configuration.
	defaultMaxLost bool
	// hostKills holds a fault for each host that a job killed.
	hostKills []*fault
}

func (tr trial) run(t *testing.T) *history {
	random := rand.New(rand.NewPCG(tr.seed, 0))
	a := newArena(t, tr)
	h := &history{store: tr.store, start: time.Now()}
	stalls := watchForStalls(t, a.fleet.Path("probe"))
	if tr.recovery {
		a.injectSequentialFaults(random, h)
	} else {
		a.injectOverlappingFaults(random, h)
	}

	h.unfinished = a.awaitQuiet()
	h.took = time.Since(h.start)
	h.leftovers = a.leftoversWhileIdle()
	for i := range a.seats {
		a.seats[i].host.Stop()
	}
	h.faults = slices.Concat(h.faults, a.hostKills, stalls())
	h.runs, h.records = a.fleet.Runs(), a.records()
	h.leftovers = append(h.leftovers, a.leftoversAtTheEnd()...)
	return h
}

// injectOverlappingFaults keeps up to one fault on each seat, and adds the jobs and the faults to h.
func (a *arena) injectOverlappingFaults(random *rand.Rand, h *history) {
	orders, followUps := workload(random, a.jobs, a.store.broker)
	faults := planFaults(random, a.kinds, a.faults)
	h.orders, h.faults = slices.Concat(orders, followUps), faults

	// Each fault gets its share of the jobs, so that it finds hosts at work.
	rounds := len(faults) + 1
	pushing, ctx := errgroup.WithContext(a.t.Context())
	var inFlight atomic.Int32
	for round := range rounds {
		var f *fault
		if round < len(faults) {
			f = faults[round]
		}
		a.await("a producer and a host are free", func() bool {
			return inFlight.Load() < producers && (f == nil || a.seats[f.seat].started && a.seats[f.seat].fault == nil)
		})
		inFlight.Add(1)
		pushing.Go(func() error {
			defer inFlight.Add(-1)
			return produce(ctx, a.client, orders[round*len(orders)/rounds:(round+1)*len(orders)/rounds])
		})
		if f != nil {
			s := &a.seats[f.seat]
			s.fault, s.over = f, a.inject(f, s)
		}
	}
	a.waitForFaultsToEnd()
	a.fleet.Must(pushing.Wait())
}

// waitForFaultsToEnd returns once no seat has a fault and every host has started.
func (a *arena) waitForFaultsToEnd() {
	a.await("the faults are over", func() bool {
		for i := range a.seats {
			if a.seats[i].fault != nil || !a.seats[i].started {
				return false
			}
		}
		return true
	})
}

func newArena(t *testing.T, tr trial) *arena {
	a := &arena{trial: tr, t: t, temp: shortTempDir(t)}
	url := tr.store.url
	if tr.store.server != nil {
		a.server = testserver.For(t, *tr.store.server)
		url = a.server.URL
		for i := range a.seats {
			s := &a.seats[i]
			s.url = testserver.StartProxy(t, a.server, func() (_, reply testserver.Filter) { return s.passRequest, s.passReply }).URL
		}
	}
	backend := harness.At(tr.store.name, url)
	backend.WithState = tr.store.broker
	a.fleet = harness.NewFleet(t, backend, a.setup())
	a.fleet.Program, a.client = cmp.Or(tr.program, a.fleet.Program), a.fleet.Client
	a.fleet.Must(a.client.Migrate(t.Context()))
	for i := range a.seats {
		port, err := testserver.FreePort()
		a.fleet.Must(err)
		a.seats[i].address = fmt.Sprint("127.0.0.1:", port)
		a.launch(&a.seats[i])
	}
	return a
}

// shortTempDir is short enough for a host to keep its sockets there.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "hostler-faults-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (a *arena) launch(s *seat) {
	a.launched++
	s.name, s.started, s.leaving = strconv.Itoa(a.launched), false, false
	a.fleet.Env = []string{"TMPDIR=" + a.temp, script.HostVariable + "=" + s.name, harness.URLVariable + "=" + s.url, listenVariable + "=" + s.address}
	s.host = a.fleet.Launch()
}

// await ends the faults that are due, until done reports true.
func (a *arena) await(what string, done func() bool) {
	a.t.Helper()
	for deadline := time.Now().Add(2 * poll.Timeout); ; time.Sleep(10 * time.Millisecond) {
		for i := range a.seats {
			s := &a.seats[i]
			if s.fault != nil && s.over() {
				s.fault.to, s.fault = time.Now(), nil
			}
			if !s.leaving && s.host.Exited() {
				a.replaceKilledHost(s)
			}
			s.started = s.started || strings.Contains(s.host.Log(), "host started")
		}
		if done() {
			return
		}
		if time.Now().After(deadline) {
			a.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// replaceKilledHost restarts a host that a job has killed. Any other exit fails the test.
func (a *arena) replaceKilledHost(s *seat) {
	runs := a.fleet.Runs()
	i := slices.IndexFunc(runs, func(run harness.Run) bool { return run.Queue == hostKillerQueue && run.Host == s.name })
	if code := s.host.Wait(); i < 0 || code != -1 {
		a.t.Fatalf("host %s (pid %d) exited unexpectedly with code %d", s.name, s.host.PID, code)
	}
	a.hostKills = append(a.hostKills, &fault{kind: killHost, host: s.name, from: runs[i].At, to: time.Now()})
	a.launch(s)
}

// awaitQuiet waits until the queues are empty, for as long as they keep shrinking.
// It returns how many jobs are stuck.
func (a *arena) awaitQuiet() int {
	least, progress := -1, time.Now()
	// A job can pass from one queue to another between two counts, so it looks twice.
	for empty := 0; empty < 2; time.Sleep(200 * time.Millisecond) {
		all, err := a.client.AllStats(a.t.Context())
		left := 0
		for _, stats := range all {
			left += int(stats.Ready + stats.Delayed + stats.Running)
		}
		if empty++; err != nil || left > 0 {
			empty = 0
		}
		if err == nil && (least < 0 || left < least) {
			least, progress = left, time.Now()
		}
		if time.Since(progress) > poll.Timeout {
			a.fleet.Must(err)
			return left
		}
	}
	return 0
}

// records returns every finished job that is stored.
func (a *arena) records() (records []job.Info) {
	for _, queue := range a.client.QueueNames() {
		for _, state := range []job.State{job.Done, job.Dead} {
			for info, err := range a.client.Jobs(a.t.Context(), client.Query{Queue: queue, State: state}) {
				a.fleet.Must(err)
				records = append(records, info)
			}
		}
	}
	return records
}

// watchForStalls notes each time that the machine is too slow to wake a sleeper and
// sync a byte. It knows nothing of Hostler, so it cannot excuse a slow host.
func watchForStalls(t *testing.T, path string) (stop func() []*fault) {
	probe, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	found := make(chan []*fault, 1)
	go func() {
		defer probe.Close()
		var stalls []*fault
		for last := time.Now(); ctx.Err() == nil; {
			time.Sleep(50 * time.Millisecond)
			_, _ = probe.WriteAt([]byte{1}, 0)
			_ = probe.Sync()
			now := time.Now()
			if now.Sub(last) >= harmless {
				stalls = append(stalls, &fault{kind: stall, from: last, to: now})
			}
			last = now
		}
		found <- stalls
	}()
	return func() []*fault {
		cancel()
		return <-found
	}
}
