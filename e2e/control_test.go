package e2e_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestAPausedQueueStaysPausedAcrossHostsAndRestarts(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{More: queueOn("other", "test", "")})
		first := f.Start()
		f.CLI("queues", "pause", harness.Queue)
		first.AwaitLog("queue paused")
		held, other := f.Do(script.Script{}), f.Add(job.Job{Queue: "other"})[0]
		f.AwaitEnded(other)
		first.Stop()
		f.Drain()
		want(t, "runs while paused", len(f.RunsByID()[held]), 0)
		want(t, "paused", f.Counts(harness.Queue).Paused, true)

		f.Start().AwaitLog("queue paused")
		f.CLI("queues", "resume", harness.Queue)
		f.AwaitEnded(held)
	})
}

func TestCancelStopsAJobInAnyState(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1", Queue: `lease = "10m"`})
		running, ready := f.Do(script.Script{Spawn: true, Await: f.Path("go")}), f.Do(script.Script{})
		f.Start()
		run := f.AwaitRun(running, 1)
		f.CLI("jobs", "cancel", harness.Queue, ready)
		f.CLI("jobs", "cancel", harness.Queue, running)
		for _, id := range []string{running, ready} {
			wantDeath(t, f.AwaitDead(harness.Queue, id), job.CauseCancelled, 0, "cancelled")
		}
		poll.Until(t, "the job's tree is gone", func() bool { return !harness.Alive(append(run.Children, run.PID)...) })
		want(t, "runs", len(f.Runs()), 1)
		_, stderr, code := f.Try("jobs", "cancel", harness.Queue, running)
		want(t, "the exit code for a finished job", code, 1)
		wantContains(t, stderr, "already finished")

		f.Write("go", "")
		f.CLI("dead", "retry", harness.Queue, "--all")
		f.AwaitEnded(running, ready)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	})
}

func TestCancelReachesDelayedJobsAndThoseOfADeadHost(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{Queue: `lease = "10m"`})
	ids := f.Add(job.Job{Payload: script.Script{Sleep: time.Hour}.Payload()}, job.Job{Delay: time.Hour})
	host := f.Start()
	f.AwaitRun(ids[0], 1)
	host.Kill()
	for _, id := range ids {
		f.CLI("jobs", "cancel", harness.Queue, id)
	}
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 2)
}

func reload(t *testing.T, host *harness.Host, outcome string) {
	t.Helper()
	before := strings.Count(host.Log(), outcome)
	host.Signal(syscall.SIGHUP)
	poll.Until(t, "the host logs "+outcome, func() bool { return strings.Count(host.Log(), outcome) > before })
}

func TestABadReloadChangesNothingAndAGoodOneKeepsUnchangedProcesses(t *testing.T) {
	t.Parallel()
	setup := harness.Setup{Executor: "workers = 1"}
	f := harness.NewFleet(t, harness.SQLite, setup)
	host := f.Start()
	pid := f.AwaitRun(f.Do(script.Script{}), 1).PID

	f.Write("hostler.hcl", "queue \"work\" {\n  wokers = 1\n}\n")
	reload(t, host, "reload refused")
	host.AwaitLog("hostler.hcl:2")
	f.Configure(harness.Setup{More: builtin("commands", "process", "", "no_such_setting = true")})
	reload(t, host, "no_such_setting")
	want(t, "the worker after refused reloads", f.AwaitRun(f.Do(script.Script{}), 1).PID, pid)

	setup.More = queueOn("added", "test", "")
	f.Configure(setup)
	reload(t, host, "host reloaded")
	want(t, "the worker after a reload", f.AwaitRun(f.Add(job.Job{Queue: "added"})[0], 1).PID, pid)
	want(t, "a shim and a plugin", len(host.Descendants()), 2)
	host.Stop()
}

func TestAReloadTakesUpAReplacedPluginWhileALongJobFinishes(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1", Queue: shortLease + "max_attempts = 1"})
		host := f.Start()
		long := f.Do(script.Script{Await: f.Path("go")})
		old := f.AwaitRun(long, 1).PID
		quick := f.DoMany(50, script.Script{})

		f.Write("testplugin", "#!/bin/sh\ntouch new-release\nexec "+harness.Binary(t, "testplugin")+"\n")
		reload(t, host, "host reloaded")
		f.AwaitEnded(quick...)
		_, err := os.Stat(f.Path("new-release"))
		f.Must(err)
		// The old configuration must go on renewing the long job's lease.
		time.Sleep(4 * time.Second)
		f.Write("go", "")

		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		f.WantRanOnce(append(quick, long)...)
		poll.Until(t, "the old worker is gone", func() bool { return !harness.Alive(old) })
		host.Stop()
	})
}

func TestTheRegistryShowsWorkersAndTheirJobs(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: `kill_grace = "10m"`, More: queueOn("unworked", "", "") + "host {\nname = \"billing-01\"\n}"})
		hasWorkers := func(queue string) bool {
			has, err := f.HasWorkers(t.Context(), queue)
			f.Must(err)
			return has
		}
		want(t, "workers before any host", hasWorkers(harness.Queue), false)
		host := f.Start()
		poll.Until(t, "the queue has workers", func() bool { return hasWorkers(harness.Queue) })
		want(t, "workers for a queue with no executor", hasWorkers("unworked"), false)
		want(t, "stale or stuck hosts", f.CLI("workers", "--stale", "--stuck"), "")

		id := f.Add(job.Job{Timeout: 100 * time.Millisecond, MaxAttempts: 1, Payload: script.Script{Await: f.Path("go")}.Payload()})[0]
		poll.Until(t, "the job shows as stuck", func() bool { return strings.Contains(f.CLI("workers", "--stuck"), id) })
		wantContains(t, f.CLI("workers", "--queue", harness.Queue, "--json"), `"name":"billing-01"`, `"queues":["work"]`)
		f.Write("go", "")
		host.Stop()
		want(t, "hosts after a clean stop", f.CLI("workers", "--json"), "")
	})
}

func TestAKilledHostGoesStaleAndCanBePruned(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{})
	killed := f.Start()
	f.Start()
	poll.Until(t, "both hosts are registered", func() bool { return strings.Count(f.CLI("workers", "--json"), "\n") == 2 })
	killed.Kill()
	poll.Until(t, "one is stale", func() bool {
		hosts, err := f.Hosts(t.Context())
		f.Must(err)
		return hosts[0].Stale
	})
	want(t, "stale hosts", strings.Count(f.CLI("workers", "--stale", "--json"), "\n"), 1)
	wantContains(t, f.CLI("workers", "prune"), "1 stale host")
	want(t, "hosts left", strings.Count(f.CLI("workers", "--json"), "\n"), 1)
}

func TestRunQueueGivesAHostItsRole(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: queueOn("mail", "test", "")})
	ids := f.Add(job.Job{Queue: "mail"}, job.Job{})
	f.Drain("--queue", "mail")
	f.WantRanOnce(ids[0])
	want(t, "jobs left for other hosts", f.Counts(harness.Queue).Ready, 1)
}
