package e2e_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestADrainFinishesShortJobsAndHandsBackLongOnesUncharged(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*harness.Host) error{
		"SIGTERM to the host": func(h *harness.Host) error { return syscall.Kill(h.PID, syscall.SIGTERM) },
		"SIGINT to its group": func(h *harness.Host) error { return syscall.Kill(-h.PID, syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.NewFleet(t, harness.SQLite, harness.Setup{
				Executor: "workers = 2", Queue: "max_attempts = 1\nlease = \"10m\"", More: "host {\ndrain_timeout = \"4s\"\n}",
			})
			short, long := f.Do(script.Script{AwaitDrain: true}), f.Do(script.Script{Spawn: true, Await: f.Path("go")})
			waiting := f.Do(script.Script{})
			host := f.Start()
			f.AwaitRun(short, 1)
			f.AwaitRun(long, 1)
			tree := host.Descendants()

			f.Must(stop(host))
			host.AwaitSuccess()
			want(t, "anything of the host's is alive", harness.Alive(tree...), false)
			want(t, "runs of the job that waited", len(f.RunsByID()[waiting]), 0)
			want(t, "ready jobs", f.Counts(harness.Queue).Ready, 2)
			status := f.AwaitState(harness.Queue, long, job.Ready).Status
			want(t, "attempts and lost leases", status.Attempts+status.Lost, 0)

			f.Write("go", "")
			f.Drain()
			want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
			f.WantRanOnce(short, waiting)
		})
	}
}

func TestASecondSignalHandsJobsBackAtOnce(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: "max_attempts = 1\nmax_lost = 1", More: "host {\ndrain_timeout = \"1h\"\n}"})
		id := f.Do(script.Script{Await: f.Path("go")})
		host := f.Start()
		f.AwaitRun(id, 1)
		host.Signal(syscall.SIGTERM)
		host.AwaitLog("host draining")
		host.Stop()

		f.Write("go", "")
		f.Drain()
		want(t, "the second run's attempt", f.AwaitRun(id, 2).Attempt, 1)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	})
}

func TestNothingIsFetchedAndStrandedDuringShutdown(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 2", Queue: "lease = \"5m\"\nmax_lost = 1"})
		first := f.Start()
		// One worker keeps the host draining, while the other's poll is open.
		running := f.Do(script.Script{Await: f.Path("go")})
		f.AwaitRun(running, 1)
		first.Signal(syscall.SIGTERM)
		first.AwaitLog("host draining")
		late := f.Do(script.Script{})
		f.Write("go", "")
		first.AwaitSuccess()
		want(t, "runs of the late job", len(f.RunsByID()[late]), 0)

		f.Start()
		f.AwaitEnded(late)
		f.WantRanOnce(running, late)
	})
}

func TestSignalsPauseAndResumeAHost(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	host := f.Start()
	host.Signal(syscall.SIGUSR2)
	poll.Until(t, "the registry shows the pause", func() bool { return strings.Contains(f.CLI("workers"), "paused") })
	id := f.Do(script.Script{})
	time.Sleep(time.Second)
	want(t, "runs while paused", len(f.Runs()), 0)
	host.Signal(syscall.SIGCONT)
	f.AwaitEnded(id)
}

func TestOnceRunsAtMostOneJob(t *testing.T) {
	t.Parallel()
	// The executors with nothing to do must not keep the one job from the one that has.
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: builtin("a", "closure", "", "") + builtin("b", "closure", "", "")})
	f.Launch("--once").AwaitSuccess()
	ids := f.DoMany(3, script.Script{})
	f.Launch("--once").AwaitSuccess()
	f.WantRanOnce(ids[0])
	want(t, "jobs left", f.Counts(harness.Queue).Ready, 2)
}

func TestAHostRotatesItself(t *testing.T) {
	t.Parallel()
	for reason, limit := range map[string]string{"max_jobs": "50", "max_idle": `"300ms"`, "max_memory": `"1MiB"`} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: "host {\nrotate {\n" + reason + " = " + limit + "\n}\n}"})
			f.DoMany(200, script.Script{})
			host := f.Launch()
			host.AwaitSuccess()
			wantContains(t, host.Log(), "reason="+reason)

			ran, counts := len(f.Runs()), f.Counts(harness.Queue)
			want(t, "jobs run or ready", ran+int(counts.Ready), 200)
			if reason == "max_jobs" && (ran < 45 || ran > 50) || reason == "max_idle" && ran != 200 {
				t.Errorf("the host ran %d jobs", ran)
			}
		})
	}
}

func TestAJobCanStopItsHost(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	f.Do(script.Script{StopHost: "a new release is out"})
	host := f.Launch()
	host.AwaitSuccess()
	wantContains(t, host.Log(), "a new release is out", "job done")
}

func TestRotationGivesEveryJobAFreshProcess(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "rotate {\nmax_jobs = 1\n}"})
	ids := f.DoMany(12, script.Script{})
	f.Drain()
	f.WantRanOnce(ids...)
	pids := map[int]bool{}
	for _, run := range f.Runs() {
		pids[run.PID] = true
	}
	want(t, "processes", len(pids), len(ids))
}
