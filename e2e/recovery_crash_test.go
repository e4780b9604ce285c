package e2e_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// longTimeout keeps a job that blocks from ending before the test lets it.
const longTimeout = "timeout = \"1h\"\n"

// waitForRunCount waits until each job has started at least runCount times. For jobs that block
// until the test creates a file, this shows that they are all running at once.
func waitForRunCount(t *testing.T, f *harness.Fleet, runCount int, ids ...string) {
	t.Helper()
	poll.Until(t, fmt.Sprintf("%d jobs have each started %d times", len(ids), runCount), func() bool {
		runs := f.RunsByID()
		return !slices.ContainsFunc(ids, func(id string) bool { return len(runs[id]) < runCount })
	})
}

// finishJobs creates the file "finish", and checks that harness.Queue drains with no dead job.
func finishJobs(t *testing.T, f *harness.Fleet) {
	t.Helper()
	f.Write("finish", "")
	if deadCount := f.AwaitEmpty(harness.Queue); deadCount != 0 {
		t.Fatalf("%d jobs are dead, expected none", deadCount)
	}
}

func TestJobsOfKilledHostRerunAtFullConcurrency(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: longTimeout + "workers = 1\njobs_per_process = 16", Queue: shortLease + "max_attempts = 1"})
		ids := f.DoMany(16, script.Script{Await: f.Path("finish")})
		host := f.Start()
		waitForRunCount(t, f, 1, ids...)
		host.Kill()

		f.Start()
		waitForRunCount(t, f, 2, ids...)
		finishJobs(t, f)
	})
}

func TestPrefetchedJobsOfKilledHostRerunAtFullConcurrency(t *testing.T) {
	harness.On(t, []harness.Backend{harness.Postgres}, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1", Queue: shortLease})
		// The no-op jobs make the host prefetch those behind them.
		f.DoMany(200, script.Script{})
		ids := f.DoMany(8, script.Script{Await: f.Path("finish")})
		host := f.Start()
		f.AwaitRun(ids[0], 1)
		host.Kill()

		f.Configure(harness.Setup{Executor: longTimeout + "workers = 1\njobs_per_process = 16", Queue: shortLease})
		f.Start()
		f.AwaitRun(ids[0], 2)
		waitForRunCount(t, f, 1, ids...)
		finishJobs(t, f)
	})
}

func TestScheduleFiresWhileLostJobReruns(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{})
		f.Configure(harness.Setup{Executor: longTimeout, Queue: shortLease, More: harness.ExecutorBlock("ticks", longTimeout) + queueOn("ticks", "ticks", shortLease) +
			fmt.Sprintf("schedule \"report\" {\ncron = \"@every 1s\"\nqueue = \"ticks\"\npayload_text = %q\n}", script.Script{Await: f.Path("finish-tick")}.Payload())})
		var ticks []harness.Run
		waitForTicks := func(count int) {
			poll.Until(t, fmt.Sprintf("%d ticks have started", count), func() bool {
				ticks = slices.DeleteFunc(f.Runs(), func(run harness.Run) bool { return run.Queue != "ticks" })
				return len(ticks) >= count
			})
		}
		longJob := f.Do(script.Script{Await: f.Path("finish")})
		host := f.Start()
		f.AwaitRun(longJob, 1)
		waitForTicks(1)
		host.Kill()

		f.Start()
		waitForRunCount(t, f, 2, longJob, ticks[0].ID)
		f.Write("finish-tick", "")
		waitForTicks(4)
		finishJobs(t, f)
	})
}

func TestJobsOfCrashedSharedProcessMoveToAnotherHost(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: longTimeout + "workers = 1\njobs_per_process = 16", Queue: "max_attempts = 1"})
		ids := f.DoMany(16, script.Script{Await: f.Path("finish")})
		paused := f.Start()
		waitForRunCount(t, f, 1, ids...)
		paused.Signal(syscall.SIGUSR2)
		paused.AwaitLog("host paused")
		idle := f.Start()
		f.Must(syscall.Kill(f.Runs()[0].PID, syscall.SIGKILL))

		waitForRunCount(t, f, 2, ids...)
		processes := idle.Descendants()
		for _, run := range f.Runs()[len(ids):] {
			if !slices.Contains(processes, run.PID) {
				t.Fatalf("job %s ran again on the paused host", run.ID)
			}
		}
		finishJobs(t, f)
	})
}

// startFleetWithBusySharedProcess starts a job that runs until finishNeighbour, so that its
// process never becomes idle. harness.Queue shares that process and has concurrency = 1.
func startFleetWithBusySharedProcess(t *testing.T, b harness.Backend) *harness.Fleet {
	f := harness.NewFleet(t, b, harness.Setup{
		Executor: longTimeout + "workers = 1\njobs_per_process = 8\nkill_grace = \"100ms\"",
		Queue:    quickRetry + "concurrency = 1", More: queueOn("neighbours", "test", "max_attempts = 1"),
	})
	neighbour := f.Add(job.Job{Queue: "neighbours", Payload: script.Script{Await: f.Path("finish")}.Payload()})[0]
	f.Start()
	f.AwaitRun(neighbour, 1)
	return f
}

func TestRetryWaitsForRunThatIgnoresItsTimeout(t *testing.T) {
	t.Parallel()
	f := startFleetWithBusySharedProcess(t, harness.SQLite)
	id := f.Add(job.Job{Timeout: 200 * time.Millisecond, Payload: script.Script{Await: f.Path("finish")}.Payload()})[0]
	first := f.AwaitRun(id, 1)
	if second := f.AwaitRun(id, 2); harness.Alive(first.PID) || second.Attempt != 2 {
		t.Fatalf("attempt %d started in process %d; expected attempt 2, after process %d had exited", second.Attempt, second.PID, first.PID)
	}
	finishNeighbour(t, f)
}

func TestCancelIsRecordedAfterRunThatIgnoresItHasEnded(t *testing.T) {
	t.Parallel()
	f := startFleetWithBusySharedProcess(t, harness.Redis)
	id := f.Do(script.Script{Await: f.Path("finish")})
	run := f.AwaitRun(id, 1)
	f.CLI("jobs", "cancel", harness.Queue, id)
	f.AwaitDead(harness.Queue, id)
	if harness.Alive(run.PID) {
		t.Fatalf("the job is dead while it still runs in process %d", run.PID)
	}
	finishNeighbour(t, f)
}

func finishNeighbour(t *testing.T, f *harness.Fleet) {
	t.Helper()
	f.Write("finish", "")
	if f.AwaitEmpty("neighbours") != 0 {
		t.Fatal("the job that shared the process was charged an attempt")
	}
}
