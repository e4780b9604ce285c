package pool

import (
	"slices"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func shareProcesses(workers, perProcess int) func(*config.Executor) {
	return func(e *config.Executor) { e.Workers, e.JobsPerProcess = workers, perProcess }
}

func TestSharedProcessesAreFilledOneAtATime(t *testing.T) {
	t.Parallel()
	r := startRig(t, shareProcesses(4, 1000))
	all := r.submit(r.tasks(2500, "wait for drain", "")...)
	for _, p := range all {
		p.awaitStart()
	}
	if load := r.Load(); load.Slots != 4000 || load.Free != 1500 || load.Waiting != 0 {
		t.Errorf("load is %+v", load)
	}
	r.NotifyShutdown(time.Hour)
	var counts []int
	for _, jobs := range r.allSucceed(all) {
		counts = append(counts, jobs)
	}
	if slices.Sort(counts); !slices.Equal(counts, []int{500, 1000, 1000}) {
		t.Errorf("the processes ran %v jobs", counts)
	}
}

// startIgnoringJob runs a job that ignores Cancel beside one that waits for the file "go".
func startIgnoringJob(t *testing.T, timeout time.Duration) (r *rig, ignoring, neighbour *probe, pid int) {
	r = startRig(t, func(e *config.Executor) { e.JobsPerProcess = 8 })
	neighbour = r.run("wait", "go")
	pid = r.processOf(neighbour)
	ignoring = r.submit(r.task("deaf", "never").within(timeout))[0]
	r.processOf(ignoring)
	return r, ignoring, neighbour, pid
}

func TestATimeoutInASharedProcessCancelsOnlyItsJob(t *testing.T) {
	t.Parallel()
	r := startRig(t, func(e *config.Executor) { e.JobsPerProcess, e.KillGrace = 8, 10*time.Second })
	neighbour := r.run("wait", "go")
	pid := r.processOf(neighbour)
	r.submit(r.task("wait", "never").within(50 * time.Millisecond))[0].fails(job.CauseTimeout, "50ms")
	if r.run("quick", "").succeeds() != pid {
		t.Error("the process was replaced although the job returned when cancelled")
	}
	r.touch("go")
	neighbour.succeeds()
}

func TestAJobThatIgnoresItsTimeoutHasNoOutcomeUntilItsProcessIsGone(t *testing.T) {
	t.Parallel()
	r, ignoring, neighbour, pid := startIgnoringJob(t, 2*time.Second)
	poll.Until(t, "the process takes no more jobs", func() bool { return r.run("quick", "").succeeds() != pid })
	if ignoring.finished() && exists(pid) {
		t.Fatalf("the job ended as %+v while it was still running", ignoring.outcome)
	}
	r.touch("go")
	neighbour.succeeds()
	if ignoring.fails(job.CauseTimeout, "2s"); exists(pid) {
		t.Error("the job has an outcome, but its process is alive")
	}
	r.ranOnce(neighbour)
	r.stopsFor(pid, reasonTimeout)
}

func TestNeighboursDelayTheKillOfATimedOutJobForABoundedTime(t *testing.T) {
	t.Parallel()
	_, ignoring, neighbour, _ := startIgnoringJob(t, 2*time.Second)
	ignoring.fails(job.CauseTimeout, "2s")
	neighbour.ends(Interrupted)
}

func TestNeighboursDoNotDelayAnAbort(t *testing.T) {
	t.Parallel()
	r, ignoring, neighbour, pid := startIgnoringJob(t, time.Hour)
	r.Abort(&ignoring.Task, 10*time.Millisecond)
	if ignoring.ends(Aborted); exists(pid) {
		t.Error("the job has an outcome, but its process is alive")
	}
	neighbour.ends(Interrupted)
}

func TestASharedCrashIsChargedOnlyToAnIsolatedJobThatRanAlone(t *testing.T) {
	t.Parallel()
	limit := baseline(t) + 64<<20
	for kind, cause := range map[string]job.Cause{"suicide": job.CauseCrash, "bomb": job.CauseMemory} {
		r := startRig(t, func(e *config.Executor) { e.JobsPerProcess, e.KillMemory = 8, limit })
		healthy := r.submit(r.tasks(3, "wait", "go")...)
		for _, p := range healthy {
			r.processOf(p)
		}
		for _, p := range append(healthy, r.run(kind, "256")) {
			p.ends(Crashed)
		}

		unrelated := r.run("wait", "go")
		r.processOf(unrelated)
		isolated := r.task(kind, "256")
		isolated.Isolation = Isolated
		r.submit(isolated)[0].fails(cause, "plugin was killed")
		r.touch("go")
		unrelated.succeeds()
	}
}

func TestIsolatedJobsShareAProcessOnlyWithEachOther(t *testing.T) {
	t.Parallel()
	r := startRig(t, shareProcesses(1, 8))
	isolated := r.tasks(3, "wait", "go")
	for _, p := range isolated {
		p.Isolation = Isolated
	}
	pid := r.processOf(r.submit(isolated...)[0])
	if others := r.allSucceed(r.submit(r.tasks(20, "quick", "")...)); others[pid] > 0 {
		t.Errorf("other jobs ran beside the isolated ones: %v", others)
	}
	r.touch("go")
	if processes := r.allSucceed(isolated); processes[pid] != len(isolated) {
		t.Errorf("the isolated jobs ran in %v", processes)
	}
}

func TestRunningPayloadsAreBounded(t *testing.T) {
	t.Parallel()
	r := startRig(t, shareProcesses(1, 100))
	const expectedRunning = minRunningBytes / job.MaxPayload
	tasks, payload := r.tasks(expectedRunning+2, "wait for drain", ""), make([]byte, job.MaxPayload)
	for _, p := range tasks {
		p.Job.Payload = payload
	}
	r.submit(tasks...)[expectedRunning-1].awaitStart()
	if load := r.Load(); load.Waiting != 2 || load.Free != 0 {
		t.Errorf("load is %+v", load)
	}
	r.NotifyShutdown(time.Hour)
	r.allSucceed(tasks)
}
