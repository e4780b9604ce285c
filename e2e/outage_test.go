package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func durableRedis() testserver.Spec {
	return testserver.Redis("--appendonly", "yes", "--appendfsync", "always")
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]testserver.Spec{
		"redis": durableRedis(), "postgres": testserver.Postgres(), "mysql": testserver.MySQL(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.For(t, spec)
			f := harness.NewFleet(t, harness.At(name, server.URL), harness.Setup{Queue: "max_attempts = 1\nlease = \"5m\""})
			during := f.Do(script.Script{Await: f.Path("go")})
			host := f.Start()
			f.AwaitRun(during, 1)

			server.Stop()
			host.AwaitLog("backend is failing")
			late := f.Start()
			f.Write("go", "")
			f.AwaitEnded(during)
			f.Must(server.Start())
			host.AwaitLog("backend is back")
			host.AwaitLog("job done")
			host.Stop()

			// This host has never seen its backend.
			late.AwaitLog("backend is back")
			f.Reconnect()
			after := f.Do(script.Script{})
			want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
			f.WantRanOnce(during, after)
		})
	}
}

func TestAJobIsKilledWhenItsLeaseCannotBeRenewed(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, durableRedis())
	f := harness.NewFleet(t, harness.At("redis", server.URL), harness.Setup{Queue: shortLease + "max_attempts = 1\nkeep_done = \"1h\""})
	id := f.Do(script.Script{Await: f.Path("go")})
	f.Start()
	first := f.AwaitRun(id, 1)

	server.Stop()
	poll.Until(t, "the job is killed", func() bool { return !harness.Alive(first.PID) })
	f.Write("go", "")
	f.Must(server.Start())
	f.AwaitEnded(id)
	status := f.AwaitState(harness.Queue, id, job.Done).Status
	want(t, "attempts", status.Attempts, 1)
	want(t, "lost leases", status.Lost, 1)
}

func TestWorkGoesOnWhenRedisForgetsItsScripts(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	f := harness.NewFleet(t, harness.At("redis", server.URL), harness.Setup{Queue: "max_attempts = 1"})
	f.Start()
	var ids []string
	for range 20 {
		ids = append(ids, f.DoMany(50, script.Script{})...)
		_, err := testserver.RedisDo(t.Context(), server, "SCRIPT", "FLUSH")
		f.Must(err)
	}
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	f.WantRanOnce(ids...)
}

func TestStartUpWarnsOfAServerThatLosesJobs(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis("--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"))
	harness.NewFleet(t, harness.At("redis", server.URL), harness.Setup{}).Start().AwaitLog("allkeys-lru")
}

func TestAHostFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	group := testserver.RedisSentinel(t, time.Second)
	f := harness.NewFleet(t, harness.At("sentinel", group.URL), harness.Setup{Queue: "max_attempts = 1"})
	host := f.Start()
	f.AwaitEnded(f.Do(script.Script{}))
	f.AwaitEmpty(harness.Queue)

	group.Servers[0].Kill()
	var id string
	poll.Until(t, "the replica takes a job", func() bool {
		result, err := f.Enqueue(t.Context(), job.Job{Queue: harness.Queue})
		id = result.ID
		return err == nil
	})
	f.AwaitEnded(id)
	host.Stop()
}

func TestATargetThatIsDownLosesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, durableRedis())
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: fmt.Sprintf(`
backend "far" {
  url = %q
}
queue "target" {
  backend = "far"
}
host {
  drain_timeout = "200ms"
}
`, server.URL) + builtin("relay", "forward", `targets = ["target"]`, `to = "target"`)})
	server.Stop()
	id := f.Add(job.Job{Queue: "relay", MaxAttempts: 1, Kind: "note", Payload: []byte("precious")})[0]

	first := f.Start()
	first.AwaitLog("backend is failing")
	first.Stop()
	want(t, "attempts after the hand-back", f.AwaitState("relay", id, job.Ready).Status.Attempts, 0)

	second := f.Start()
	second.AwaitLog("backend is failing")
	want(t, "the source is acknowledged", strings.Contains(second.Log(), "job done"), false)
	f.Must(server.Start())
	want(t, "dead jobs", f.AwaitEmpty("relay"), 0)
	wantContains(t, f.CLI("jobs", "list", "target", "--json"), `"payload_text":"precious"`, `"kind":"note"`)
	want(t, "forwarded jobs", f.Counts("target").Ready, 1)
}
