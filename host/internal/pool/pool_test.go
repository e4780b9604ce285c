package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func TestTasksRunInOrderWithIsolatedOnesFirst(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	gate := r.occupy(1)[0]
	queued := r.submit(r.tasks(2000, "quick", "")...)
	alone := r.task("quick", "")
	alone.Isolation = Isolated
	r.submit(alone)
	r.touch("go")
	pid := alone.succeeds()
	r.allSucceed(queued)

	var want strings.Builder
	for _, p := range append([]*probe{gate, alone}, queued...) {
		fmt.Fprintln(&want, p.Job.Id, pid)
	}
	if got := r.read("ledger"); got != want.String() {
		t.Errorf("the jobs ran in this order:\n%.300s", got)
	}
}

func TestWorkersStartOnDemandUpToTheLimit(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(3))
	for range 20 {
		r.run("quick", "").succeeds()
	}
	if n := len(r.seen(event.WorkerStarted)); n > 2 { // a result may beat the end of its window
		t.Errorf("%d workers were started for one job at a time", n)
	}
	running := r.occupy(3)
	extra := r.run("quick", "12345")
	load := r.Load()
	if load.PerTask = 0; load != (Load{Slots: 3, Waiting: 1, WaitingBytes: 5}) {
		t.Errorf("load is %+v", load)
	}
	infos, _ := r.Workers()
	for _, info := range infos {
		if len(info.Running) != 1 || info.Memory < 1<<20 || !exists(info.PID) || info.Running[0].Started.Before(info.Started) {
			t.Errorf("worker is %+v", info)
		}
	}
	poll.Until(t, "the time per task rises with the running ones", func() bool { return r.Load().PerTask > 300*time.Millisecond })
	r.touch("go")
	if processes := r.allSucceed(append(running, extra)); len(processes) != 3 || len(infos) != 3 {
		t.Errorf("the jobs ran in %v, of %d workers", processes, len(infos))
	}
}

func TestOnCapacityFollowsFinished(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	p, told := r.task("quick", ""), make(chan Load, 100)
	r.onCapacity = func() {
		if p.finished() {
			told <- r.Load()
		}
	}
	r.submit(p)
	for {
		select {
		case load := <-told:
			if load.Free == 1 {
				return
			}
		case <-time.After(patience):
			t.Fatal("nobody was told of the free slot")
		}
	}
}

func TestQuickJobsDoNotWaitBehindALongOne(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(4))
	long := r.task("wait", "go")
	before, after := r.tasks(5, "log", "hello"), r.tasks(200, "quick", "")
	all := r.oneWindow(slices.Concat(before, []*probe{long}, after)...)
	r.allSucceed(slices.Concat(before, after))
	for _, p := range before {
		if len(p.notes) != 1 || string(p.notes[0].GetLog()) != "hello" {
			t.Errorf("job %s left the notes %v", p.Job.Id, p.notes)
		}
	}
	if long.awaitStart().finished() {
		t.Fatalf("the long job ended as %+v", long.outcome)
	}
	r.touch("go")
	long.succeeds()
	r.ranOnce(all...)
}

func TestLargePayloadsCross(t *testing.T) {
	t.Parallel()
	for _, perProcess := range []int{1, 16} {
		r := startRig(t, func(e *config.Executor) { e.JobsPerProcess = perProcess })
		// Together they are more than a message may hold.
		large, payload := r.tasks(9, "size", ""), make([]byte, job.MaxPayload)
		for _, p := range large {
			p.Job.Payload = payload
		}
		if sizes := r.allSucceed(r.oneWindow(large...)); sizes[job.MaxPayload] != len(large) {
			t.Errorf("the plugin saw the sizes %v", sizes)
		}
	}
}

func TestAJobThatCannotBeEncodedFailsAlone(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	all := r.oneWindow(r.task("quick", ""), r.task("\xff", ""), r.task("quick", ""))
	all[1].fails(job.CauseUnreadable, "UTF-8")
	r.allSucceed([]*probe{all[0], all[2]})
}

func TestScratchFoldersAreRemoved(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	afterSuccess := string(r.run("scratch", "").ends(Answered).Result.Output)
	_, successErr := os.Stat(afterSuccess)
	r.run("scratch then exit", "").fails(job.CauseCrash, "status 1")
	_, crashErr := os.Stat(r.read("scratch"))
	if afterSuccess == "" || r.read("scratch") == "" || !errors.Is(successErr, os.ErrNotExist) || !errors.Is(crashErr, os.ErrNotExist) {
		t.Errorf("%q: %v; %q: %v", afterSuccess, successErr, r.read("scratch"), crashErr)
	}
}

func TestReleaseWaitingReleasesOnlyWhatNoWorkerIsAboutToTake(t *testing.T) {
	t.Parallel()
	r := newRig(t, workers(2))
	all := r.submit(r.tasks(5, "wait", "go")...)
	r.ReleaseWaiting(time.Hour)
	if load := r.Load(); load.Waiting+load.Slots-load.Free != 5 {
		t.Fatalf("young tasks were shed: %+v", load)
	}
	r.ReleaseWaiting(-1)
	for _, p := range all[2:] {
		p.ends(Released)
	}
	r.touch("go")
	r.allSucceed(all[:2])
}

func TestFailingStartsBackOffAndCostNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, workers(4))
	r.touch("broken")
	waiting := r.submit(r.tasks(1000, "quick", "")...)
	if err := r.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "the database is down") {
		t.Fatalf("Start returned %v", err)
	}
	for _, p := range append(waiting, r.run("quick", "")) {
		p.ends(Released)
	}
	if load := r.Load(); load != (Load{}) {
		t.Errorf("load is %+v", load)
	}
	poll.Until(t, "it has tried again", func() bool { return len(r.seen(event.WorkerStartFailed)) >= 4 })
	failures := r.seen(event.WorkerStartFailed)
	if gap := failures[3].Time.Sub(failures[0].Time); gap < 500*time.Millisecond || !strings.Contains(failures[3].Error, "database") {
		t.Errorf("four starts failed within %s, the last with %q", gap, failures[3].Error)
	}

	if err := os.Remove(filepath.Join(r.dir, "broken")); err != nil {
		t.Fatal(err)
	}
	poll.Until(t, "the pool recovers", func() bool { return r.Load().Slots == 4 })
	r.allSucceed(r.submit(r.tasks(1000, "quick", "")...))
}

func TestLiveWorkersCarryOnWhileStartsFail(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(4))
	r.touch("broken")
	all := r.submit(r.tasks(3, "wait", "go")...)
	poll.Until(t, "only the live worker counts", func() bool { return r.Load().Slots == 1 })
	r.touch("go")
	r.allSucceed(all)
}

func TestStartReportsAWrongBlockAsProblems(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(e *config.Executor) { e.Plugin, e.JobsPerProcess = "plain", 2 })
	err := r.Start(t.Context())
	if _, ok := errors.AsType[*config.Problems](err); !ok || !strings.Contains(err.Error(), "at most 1") {
		t.Errorf("Start returned %v", err)
	}
}

func TestDrainWaitsForRunningTasksAndLetsPluginsClose(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	running := r.run("wait for drain", "").awaitStart()
	waiting := r.run("quick", "")
	drained := make(chan error)
	go func() { drained <- r.Drain(t.Context()) }()
	waiting.ends(Released)
	r.run("quick", "").ends(Released)
	r.NotifyShutdown(time.Hour)
	if err := <-drained; err != nil || !running.finished() {
		t.Fatalf("Drain returned %v with the task finished: %t", err, running.finished())
	}
	pid := running.succeeds()
	if closed := r.exists(fmt.Sprint("closed-", pid)); exists(pid) || !closed {
		t.Errorf("the plugin exists: %t; it closed: %t", exists(pid), closed)
	}
	r.stopsFor(pid, reasonDrain)
	r.run("quick", "").ends(Released)
}

func TestDrainOutOfTimeInterruptsRunningTasks(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	running := r.run("deaf", "never")
	pid := r.processOf(running)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := r.Drain(ctx); !errors.Is(err, context.DeadlineExceeded) || !running.finished() || exists(pid) {
		t.Fatalf("Drain returned %v with the task finished: %t", err, running.finished())
	}
	running.ends(Interrupted)
}

func TestAPluginThatWillNotCloseIsKilled(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	pid := r.run("quick", "").succeeds()
	r.touch("stubborn")
	if err := r.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	if e := r.stopsFor(pid, reasonDrain); !strings.Contains(e.Error, "did not exit") {
		t.Errorf("the event says %q", e.Error)
	}
}

func TestAFailedResultIsAnAnswer(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	if outcome := r.run("fail", "").ends(Answered); outcome.Result.Outcome != protocol.Outcome_OUTCOME_FAILED || outcome.Ran <= 0 {
		t.Errorf("outcome is %+v", outcome)
	}
}

func TestPluginChanged(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "plugin")
	install := func() {
		if err := errors.Join(os.WriteFile(path+".new", []byte("same"), 0o700), os.Rename(path+".new", path)); err != nil {
			t.Fatal(err)
		}
	}
	install()
	r := newRig(t, func(e *config.Executor) { e.Plugin, e.Builtin = path, false })
	_ = r.Start(t.Context()) // the file is accepted, although it is no plugin
	before := r.PluginChanged()
	install()
	if builtin := startRig(t, nil).PluginChanged(); before || builtin || !r.PluginChanged() {
		t.Errorf("changed before: %t, after: %t, built in: %t", before, r.PluginChanged(), builtin)
	}
}
