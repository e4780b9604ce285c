package e2e_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const raw = "format = \"raw\"\nmax_attempts = 2\n" + quickRetry

func TestRawJobsGetRetriesDeathAndRevival(t *testing.T) {
	harness.On(t, []harness.Backend{harness.Redis, harness.File, harness.Beanstalkd, harness.SQS}, func(t *testing.T, b harness.Backend) {
		source := "legacy-" + job.NewID()
		if b.Name == harness.SQS.Name {
			createSQSQueue(t, source, nil)
		}
		f := harness.NewFleet(t, b, harness.Setup{
			Queue: raw + `source = "` + source + `"`,
			More:  builtin("relay", "forward", `targets = ["work"]`, `to = "work"`),
		})
		payload := script.Script{FailUnless: f.Path("mended")}.Payload()
		f.Add(job.Job{Queue: "relay", Kind: "left behind", MaxAttempts: 5, Payload: payload})
		f.Start().AwaitLog("job dead: queue=work")
		id := f.Runs()[0].ID
		wantDeath(t, f.AwaitDead(harness.Queue, id), job.CauseError, 2, "went wrong")

		f.Write("mended", "")
		f.CLI("dead", "retry", harness.Queue, id)
		want(t, "the revived payload", f.AwaitRun(id, 3).Sum, sum(payload))
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	})
}

func TestAnotherProgramFeedsARedisList(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	f := harness.NewFleet(t, harness.At("redis", server.URL), harness.Setup{Queue: raw + `source = "legacy:mail"`})
	f.Must(exec.Command("redis-cli", "-p", strconv.Itoa(server.Port), "RPUSH", "legacy:mail", exact).Run())
	f.Drain()
	want(t, "runs", len(f.Runs()), 1)
	want(t, "the payload", f.Runs()[0].Sum, sum([]byte(exact)))
}
