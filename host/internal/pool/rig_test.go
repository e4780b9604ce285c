package pool

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	launch.Init(builtins)
	// Most of these tests wait, so more may run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hostler-dev/hostler/host/internal/launch.reapAdopted"))
}

// rig is a pool with a folder for its plugins, and a record of its events.
type rig struct {
	*Pool
	t   testing.TB
	dir string
	ids atomic.Int64

	eventsMu sync.Mutex
	events   []event.Event
}

// newRig makes a pool of one actor, or whatever adjust makes of that, and drains it in the end.
func newRig(t testing.TB, adjust func(*config.Executor)) *rig {
	t.Helper()
	launcher := launch.New(nil)
	launcher.HandshakeTimeout = patience
	executor := config.Executor{
		Name: "test", Plugin: "actor", Builtin: true, Dir: t.TempDir(), Workers: 1,
		PassEnv: []string{"PATH"}, Env: map[string]string{"GORACE": "atexit_sleep_ms=0"},
		Timeout: time.Hour, KillGrace: 200 * time.Millisecond,
	}
	if adjust != nil {
		adjust(&executor)
	}
	r := &rig{t: t, dir: executor.Dir}
	r.Pool = New(Options{Executor: executor, Launcher: launcher, OnEvent: func(e event.Event) {
		r.eventsMu.Lock()
		defer r.eventsMu.Unlock()
		r.events = append(r.events, e)
	}})
	t.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.Drain(ended)
		launcher.Close()
		if started, stopped := len(r.seen(event.WorkerStarted)), len(r.seen(event.WorkerStopped)); started != stopped {
			t.Errorf("%d workers started and %d stopped", started, stopped)
		}
	})
	return r
}

// startRig is newRig with its first worker started.
func startRig(t testing.TB, adjust func(*config.Executor)) *rig {
	t.Helper()
	r := newRig(t, adjust)
	if err := r.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r
}

func workers(n int) func(*config.Executor) { return func(e *config.Executor) { e.Workers = n } }

// probe is a task and its owner, which checks the Owner contract.
type probe struct {
	Task
	t             testing.TB
	started, done chan struct{}
	notes         []*protocol.Note
	outcome       Outcome
	killAt        atomic.Int64
	// resubmitTo, if set, gets the task again when it ends as Crashed, as from a queue.
	resubmitTo *Pool
}

func (p *probe) KillTime() int64 { return p.killAt.Load() }

func (p *probe) Started() {
	p.expectUnfinished()
	close(p.started)
}

func (p *probe) Noted(note *protocol.Note) {
	p.expectUnfinished()
	p.notes = append(p.notes, note)
}

func (p *probe) Finished(outcome Outcome) {
	if outcome.Ending == Crashed && p.resubmitTo != nil {
		p.resubmitTo.Submit([]*Task{&p.Task})
		return
	}
	p.outcome = outcome
	close(p.done)
}

func (p *probe) expectUnfinished() {
	if p.finished() {
		p.t.Errorf("job %s was heard of after it had finished", p.Job.Id)
	}
}

func (p *probe) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *probe) await(what string, signal <-chan struct{}) {
	p.t.Helper()
	select {
	case <-signal:
	case <-time.After(patience):
		p.t.Fatalf("job %s (%s) never %s", p.Job.Id, p.Job.Kind, what)
	}
}

func (p *probe) awaitStart() *probe {
	p.t.Helper()
	p.await("started", p.started)
	return p
}

func (p *probe) ends(want Ending) Outcome {
	p.t.Helper()
	p.await("finished", p.done)
	if p.outcome.Ending != want {
		p.t.Fatalf("job %s (%s) ended as %+v, want ending %d", p.Job.Id, p.Job.Kind, p.outcome, want)
	}
	return p.outcome
}

// succeeds returns the number that the job answered with: for most, its process.
func (p *probe) succeeds() int {
	p.t.Helper()
	result := p.ends(Answered).Result
	if result.Outcome != protocol.Outcome_OUTCOME_DONE {
		p.t.Fatalf("job %s (%s) answered %v", p.Job.Id, p.Job.Kind, result)
	}
	number, _ := strconv.Atoi(string(result.Output))
	return number
}

func (p *probe) fails(cause job.Cause, words string) {
	p.t.Helper()
	if outcome := p.ends(Failed); outcome.Cause != cause || !strings.Contains(outcome.Message, words) {
		p.t.Fatalf("job %s failed with %s: %q, want %s: %q", p.Job.Id, outcome.Cause, outcome.Message, cause, words)
	}
}

func (p *probe) within(timeout time.Duration) *probe {
	p.Job.Timeout = int64(timeout)
	return p
}

func (r *rig) task(kind, payload string) *probe {
	p := &probe{t: r.t, started: make(chan struct{}), done: make(chan struct{})}
	p.Job, p.Owner = &protocol.Job{Id: fmt.Sprint(r.ids.Add(1)), Kind: kind, Payload: []byte(payload)}, p
	return p
}

func (r *rig) tasks(n int, kind, payload string) (probes []*probe) {
	for range n {
		probes = append(probes, r.task(kind, payload))
	}
	return probes
}

func (r *rig) submit(probes ...*probe) []*probe {
	tasks := make([]*Task, len(probes))
	for i, p := range probes {
		tasks[i] = &p.Task
	}
	r.Submit(tasks)
	return probes
}

func (r *rig) resubmitOnCrash(probes []*probe) []*probe {
	for _, p := range probes {
		p.resubmitTo = r.Pool
	}
	return probes
}

func (r *rig) run(kind, payload string) *probe { return r.submit(r.task(kind, payload))[0] }

// allSucceed returns how many of the jobs each process ran.
func (r *rig) allSucceed(probes []*probe) map[int]int {
	r.t.Helper()
	processes := map[int]int{}
	for _, p := range probes {
		processes[p.succeeds()]++
	}
	return processes
}

// oneWindow submits tasks as if the jobs before them had been very quick.
func (r *rig) oneWindow(probes ...*probe) []*probe {
	r.mu.Lock()
	r.timings.windowTask = 1
	r.mu.Unlock()
	return r.submit(probes...)
}

// occupy starts n workers and gives each a job that lasts until the file "go" appears.
func (r *rig) occupy(n int) (probes []*probe) {
	r.t.Helper()
	for range n {
		probes = append(probes, r.run("wait", "go").awaitStart())
	}
	return probes
}

func (r *rig) touch(name string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), nil, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(content)
}

func (r *rig) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

// ledger returns the processes in which each job has started.
func (r *rig) ledger() map[string][]int {
	runs := map[string][]int{}
	for line := range strings.Lines(r.read("ledger")) {
		id, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		pid, _ := strconv.Atoi(digits)
		runs[id] = append(runs[id], pid)
	}
	return runs
}

func (r *rig) ranOnce(probes ...*probe) {
	r.t.Helper()
	runs := r.ledger()
	for _, p := range probes {
		if n := len(runs[p.Job.Id]); n != 1 {
			r.t.Fatalf("job %s (%s) ran %d times", p.Job.Id, p.Job.Kind, n)
		}
	}
}

// processOf waits until the job's own code is running.
func (r *rig) processOf(p *probe) int {
	r.t.Helper()
	poll.Until(r.t, "the job runs", func() bool { return len(r.ledger()[p.Job.Id]) > 0 })
	return r.ledger()[p.Job.Id][0]
}

func (r *rig) seen(kind event.Kind) []event.Event {
	r.eventsMu.Lock()
	defer r.eventsMu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e event.Event) bool { return e.Kind != kind })
}

// stopsFor waits until a process has stopped, and checks why.
func (r *rig) stopsFor(pid int, want reason) event.Event {
	r.t.Helper()
	var found event.Event
	poll.Until(r.t, "the worker stops", func() bool {
		return slices.ContainsFunc(r.seen(event.WorkerStopped), func(e event.Event) bool {
			found = e
			return e.PID == pid
		})
	})
	if found.Reason != string(want) {
		r.t.Fatalf("the worker stopped for %q (%s), want %q", found.Reason, found.Error, want)
	}
	return found
}

func signal(t testing.TB, pid int, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

// exists is true of a zombie too.
func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func ps(pid int, field string) string {
	out, _ := exec.Command("ps", "-o", field+"=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(out))
}

func freeze(t testing.TB, pid int) {
	t.Helper()
	signal(t, pid, syscall.SIGSTOP)
	poll.Until(t, "the process is stopped", func() bool { return strings.HasPrefix(ps(pid, "stat"), "T") })
}
