package pool

import (
	"fmt"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func TestHungJobsTimeOutAndTheNextRuns(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(2))
	const timeout = 300 * time.Millisecond
	hung := r.submit(r.task("deaf", "never").within(timeout), r.task("wait", "never").within(timeout), r.task("finish on cancel", "").within(timeout))
	quick := r.run("quick", "")
	for _, p := range hung {
		p.fails(job.CauseTimeout, "timed out after 300ms")
		// The process goes even if the job answered its Cancel.
		if pid := r.processOf(p); exists(pid) || p.outcome.Ran < timeout {
			t.Errorf("job %q ran for %s, and its process exists: %t", p.Job.Kind, p.outcome.Ran, exists(pid))
		}
		r.stopsFor(r.processOf(p), reasonTimeout)
	}
	quick.succeeds()
}

func TestAFrozenPluginsJobTimesOut(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	r.submit(r.task("shell", "kill -STOP $PPID").within(time.Second))[0].fails(job.CauseTimeout, "1s")
	r.run("quick", "").succeeds()
}

func TestATimeoutRunsFromTheJobsOwnStart(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	r.allSucceed(r.oneWindow(r.task("sleep", "2500ms"), r.task("quick", "").within(2*time.Second)))
}

func TestAbort(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	for _, test := range []struct {
		kind  string
		grace time.Duration
		want  Ending
	}{
		{"wait", time.Hour, Aborted},
		{"deaf", 50 * time.Millisecond, Aborted},
		{"deaf", 0, Aborted},
		{"finish on cancel", time.Hour, Answered},
	} {
		running, waiting := r.task(test.kind, "never"), r.task("quick", "")
		neighbours := r.tasks(2, "quick", "")
		r.oneWindow(neighbours[0], running, waiting, neighbours[1])
		pid := r.processOf(running)
		r.Abort(&waiting.Task, 0)
		waiting.ends(Aborted)
		r.Abort(&running.Task, test.grace)
		running.ends(test.want)
		if exists(pid) || r.ledger()[waiting.Job.Id] != nil {
			t.Errorf("%+v: the process exists: %t; the waiting job ran in %v", test, exists(pid), r.ledger()[waiting.Job.Id])
		}
		r.allSucceed(neighbours)
		r.ranOnce(neighbours...)
		r.Abort(&running.Task, 0)
	}
}

func TestASecondAbortShortensTheGrace(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	p := r.run("deaf", "never").awaitStart()
	r.Abort(&p.Task, time.Hour)
	time.Sleep(2 * windowDeadline)
	r.Abort(&p.Task, 0)
	p.ends(Aborted)
}

func TestAJobDiesAtItsKillTimeUnlessThatIsPutOff(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	late := r.task("quick", "")
	late.killAt.Store(protocol.Now())
	r.submit(late)[0].ends(Released)

	const lease = 2 * time.Second
	p := r.task("deaf", "never")
	killAt := protocol.Now() + int64(lease)
	p.killAt.Store(killAt)
	r.submit(p)
	for range 25 {
		time.Sleep(lease / 20)
		killAt = protocol.Now() + int64(lease)
		p.killAt.Store(killAt)
	}
	p.ends(LeaseExpired)
	if early := killAt - protocol.Now(); early > 0 || r.ledger()[late.Job.Id] != nil {
		t.Errorf("killed %s early; the late job ran in %v", time.Duration(early), r.ledger()[late.Job.Id])
	}
	r.stopsFor(r.processOf(p), reasonLease)
}

func TestAnIdleWorkerOutlivesItsLastLease(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	p := r.task("quick", "")
	p.killAt.Store(protocol.Now() + int64(2*time.Second))
	pid := r.submit(p)[0].succeeds()
	time.Sleep(2200 * time.Millisecond)
	if next := r.run("quick", "").succeeds(); next != pid {
		t.Errorf("the worker was replaced: %v", r.seen(event.WorkerStopped))
	}
}

// baseline is the memory of a fresh worker, which the race detector multiplies.
func baseline(t *testing.T) int64 {
	r := startRig(t, nil)
	infos, _ := r.Workers()
	return infos[0].Memory
}

func TestKillMemoryCoversTheWholeTree(t *testing.T) {
	t.Parallel()
	limit := baseline(t) + 64<<20
	r := startRig(t, func(e *config.Executor) { e.KillMemory = limit })
	for kind, payload := range map[string]string{
		"bomb":  "256",
		"shell": `x=$(head -c 200000000 /dev/zero | tr '\0' x); sleep 3600`,
	} {
		all := r.oneWindow(r.task("quick", ""), r.task(kind, payload), r.task("quick", ""))
		all[1].fails(job.CauseMemory, "kill_memory is")
		r.allSucceed([]*probe{all[0], all[2]})
		r.stopsFor(r.processOf(all[1]), reasonKillMemory)
	}
}

func TestMaxJobsIsAnUpperBound(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ limit, least, perProcess, jobs int }{{1, 1, 1, 12}, {50, 45, 1, 400}, {50, 45, 8, 400}} {
		r := startRig(t, func(e *config.Executor) {
			e.Workers, e.JobsPerProcess, e.Rotate.MaxJobs = 2, test.perProcess, test.limit
		})
		processes := r.allSucceed(r.oneWindow(r.tasks(test.jobs, "quick", "")...))
		for pid, jobs := range processes {
			if jobs > test.limit {
				t.Errorf("%+v: a process ran %d jobs", test, jobs)
			}
			if jobs == test.limit {
				r.stopsFor(pid, reasonMaxJobs)
			}
		}
		for _, e := range r.seen(event.WorkerStopped) {
			if processes[e.PID] < test.least || !r.exists(fmt.Sprint("closed-", e.PID)) {
				t.Errorf("%+v: a process stopped after %d jobs, or did not close: %+v", test, processes[e.PID], e)
			}
		}
	}
}

func TestTheReplacementIsReadyBeforeItIsNeededAndDoesNotAddASlot(t *testing.T) {
	t.Parallel()
	for _, rotate := range []config.Rotate{{MaxJobs: 1}, {MaxAge: time.Second}} {
		r := newRig(t, func(e *config.Executor) { e.Rotate = rotate })
		long, next := r.run("wait", "go").awaitStart(), r.run("quick", "")
		poll.Until(t, "a second worker starts", func() bool { return len(r.seen(event.WorkerStarted)) >= 2 })
		time.Sleep(rotate.MaxAge + 50*time.Millisecond)
		if long.finished() || next.finished() {
			t.Fatalf("%+v: the long job ended as %+v and the next as %+v", rotate, long.outcome, next.outcome)
		}
		r.touch("go")
		if long.succeeds() == next.succeeds() {
			t.Errorf("%+v: both jobs ran in one process", rotate)
		}
	}
}

func TestWorkersAreRetiredBetweenJobs(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		rotate        config.Rotate
		kind, payload string
		want          reason
	}{
		{config.Rotate{MaxAge: 200 * time.Millisecond}, "quick", "", reasonMaxAge},
		{config.Rotate{MaxIdle: 100 * time.Millisecond}, "sleep", "200ms", reasonMaxIdle},
		{config.Rotate{MaxMemory: baseline(t) + 32<<20}, "hoard", "96", reasonMaxMemory},
		{config.Rotate{}, "retire", "", reasonRetired},
	} {
		r := newRig(t, func(e *config.Executor) { e.Rotate = test.rotate })
		pid := r.run(test.kind, test.payload).succeeds()
		if e := r.stopsFor(pid, test.want); e.Error != "" || !r.exists(fmt.Sprint("closed-", pid)) {
			t.Errorf("%s: the plugin did not close in good order: %+v", test.want, e)
		}
		poll.Until(t, "the pool shows the reason", func() bool {
			infos, last := r.Workers()
			return last == string(test.want) && (test.want != reasonMaxIdle || len(infos) == 0)
		})
		r.run("quick", "").succeeds()
	}
}
