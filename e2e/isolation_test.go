package e2e_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestOnlyTheJobsThatCrashAreCharged(t *testing.T) {
	t.Parallel()
	const total, every = 20_000, 1000
	f := harness.NewFleet(t, harness.Redis, harness.Setup{Executor: "workers = 4", Queue: "max_attempts = 1"})
	jobs := make([]job.Job, total)
	for i := every / 2; i < total; i += every {
		jobs[i].Payload = script.Script{Crash: true}.Payload()
	}
	ids := f.Add(jobs...)
	f.Drain()

	f.WantRanOnce(ids...)
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), total/every)
	for i := every / 2; i < total; i += every {
		wantDeath(t, f.AwaitDead(harness.Queue, ids[i]), job.CauseCrash, 1, "SIGKILL")
	}
}

func TestAJobThatKillsItsWorkerEnds(t *testing.T) {
	harness.On(t, embeddedAndRedis, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: "max_attempts = 3\n" + quickRetry})
		good := f.DoMany(25, script.Script{})
		killer, panics := f.Do(script.Script{Crash: true}), f.Do(script.Script{Panic: "out of cheese"})
		good = append(good, f.DoMany(25, script.Script{})...)
		f.Start()

		wantDeath(t, f.AwaitDead(harness.Queue, killer), job.CauseCrash, 3, "SIGKILL")
		wantDeath(t, f.AwaitDead(harness.Queue, panics), job.CauseError, 3, "out of cheese")
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 2)
		want(t, "runs of the killer", len(f.RunsByID()[killer]), 3)
		f.WantRanOnce(good...)
	})
}

func TestDeadPluginsAreReplaced(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 2", Queue: quickRetry})
	host := f.Start()
	busy := f.Do(script.Script{Await: f.Path("go")})
	busyPID := f.AwaitRun(busy, 1).PID
	idlePID := f.AwaitRun(f.Do(script.Script{}), 1).PID
	poll.Until(t, "the quick job is settled", func() bool { return f.Counts(harness.Queue).Running == 1 })

	f.Must(syscall.Kill(idlePID, syscall.SIGKILL))
	f.Must(syscall.Kill(busyPID, syscall.SIGKILL))
	later := f.DoMany(20, script.Script{})
	want(t, "the busy job's next attempt", f.AwaitRun(busy, 2).Attempt, 2)
	f.Write("go", "")

	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	f.WantRanOnce(later...)
	host.Stop()
}

func TestAPluginThatCannotStartCostsNoAttempts(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{Queue: "max_attempts = 1"})
	f.Write("broken", "")
	ids := f.DoMany(1000, script.Script{})
	host := f.Start()
	poll.Until(t, "three starts have failed", func() bool { return strings.Count(host.Log(), "the database is not up yet") >= 3 })
	want(t, "ready jobs", f.Counts(harness.Queue).Ready, 1000)
	want(t, "jobs claimed and released", strings.Count(host.Log(), "job released"), 0)

	f.Remove("broken")
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	f.WantRanOnce(ids...)
}

func TestATimeoutKillsTheWholeTreeAndNoNeighbour(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 2\nkill_grace = \"200ms\"", Queue: "max_attempts = 1"})
	neighbour := f.Do(script.Script{Spawn: true, Await: f.Path("go")})
	hung := f.Add(job.Job{Timeout: 2 * time.Second, Payload: script.Script{Spawn: true, Sleep: time.Hour}.Payload()})[0]
	f.Start()

	wantDeath(t, f.AwaitDead(harness.Queue, hung), job.CauseTimeout, 1, "2s")
	run := f.AwaitRun(hung, 1)
	want(t, "anything of the hung job is alive", harness.Alive(append(run.Children, run.PID)...), false)
	for _, child := range f.AwaitRun(neighbour, 1).Children {
		want(t, "the neighbour's child is alive", harness.Alive(child), true)
	}
	f.Write("go", "")
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 1)
	f.WantRanOnce(neighbour)
}

func TestAJobOverKillMemoryIsKilledAlone(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: `kill_memory = "200MiB"`, Queue: "max_attempts = 1"})
	hog := f.Do(script.Script{Allocate: 250 << 20, Sleep: time.Hour})
	others := f.DoMany(10, script.Script{})
	f.Drain()
	wantDeath(t, f.AwaitDead(harness.Queue, hog), job.CauseMemory, 1, "kill_memory")
	f.WantRanOnce(others...)
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 5", Queue: `lease = "10m"`})
	long := f.DoMany(3, script.Script{Spawn: true, Sleep: time.Hour})
	brief := f.DoMany(2, script.Script{Await: f.Path("go")})
	host := f.Start()
	for _, id := range slices.Concat(long, brief) {
		f.AwaitRun(id, 1)
	}
	f.Write("go", "")
	f.AwaitEnded(brief...)
	tree := host.Descendants()
	want(t, "shims, plugins and children", len(tree), 5+5+6)

	host.Kill()
	poll.Until(t, "the host's tree is gone", func() bool { return !harness.Alive(tree...) })
}

func TestQuickJobsDoNotWaitBehindALongOne(t *testing.T) {
	harness.On(t, embeddedAndRedis, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 4"})
		// The jobs ahead teach the host to send windows, so the long one lands in one.
		quick := f.DoMany(2000, script.Script{})
		long := f.Do(script.Script{Await: f.Path("go")})
		quick = append(quick, f.DoMany(200, script.Script{})...)
		f.Start()

		poll.Until(t, "only the long job is left", func() bool {
			counts := f.Counts(harness.Queue)
			return counts.Ready == 0 && counts.Running == 1
		})
		f.AwaitRun(long, 1)
		f.WantRanOnce(append(quick, long)...)
	})
}

func TestAHostWithSlowJobsHoldsNoneThatItIsNotRunning(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{Executor: "workers = 2"})
	// The quick jobs cause the slow ones to be prefetched.
	f.DoMany(3000, script.Script{})
	slow := f.DoMany(50, script.Script{Await: f.Path("go")})
	f.Start()
	poll.Until(t, "the host holds only two jobs", func() bool {
		byID := f.RunsByID()
		started := slices.DeleteFunc(slices.Clone(slow), func(id string) bool { return len(byID[id]) == 0 })
		return len(started) == 2 && f.Counts(harness.Queue).Running == 2
	})
	f.Write("go", "")
	f.AwaitEmpty(harness.Queue)
	f.WantRanOnce(slow...)
}

func TestOnlyWhatIsDeclaredCanRun(t *testing.T) {
	t.Parallel()
	const password = "correct-horse"
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{
		Executor: `targets = ["allowed"]`,
		More: signing + queueOn("allowed", "", "") + queueOn("other", "", "") +
			builtin("commands", "process", "", "any_command = true") +
			"backend \"unused\" {\nurl = \"redis://:" + password + "@127.0.0.1:1\"\n}\n",
	})
	f.Env = []string{"QUEUE_PASSWORD=" + password}
	f.Add(job.Job{Payload: script.Script{Enqueue: []job.Job{{Queue: "allowed"}}}.Payload()})
	strays := f.Do(script.Script{Enqueue: []job.Job{{Queue: "allowed"}, {Queue: "other"}}})
	host := f.Start()

	wantContains(t, f.AwaitDead(harness.Queue, strays).Status.LastError().Message, `"other"`, "targets")
	f.AwaitEmpty(harness.Queue)
	want(t, "follow-ups in the allowed queue", f.Counts("allowed").Ready, 1)
	want(t, "follow-ups in the other queue", f.Counts("other").Ready, 0)

	seen := f.CLI("enqueue", "commands", "--wait", "--", "sh", "-c", `env; tr '\0' '\n' < /proc/$PPID/environ`)
	wantContains(t, seen, "HOSTLER_JOB_ID=")
	for _, secret := range []string{password, signingKey} {
		want(t, "a secret is visible", strings.Contains(seen+host.Log(), secret), false)
	}
}
