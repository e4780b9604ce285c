package e2e_test

import (
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestRedisAtMaxmemoryDrainsABacklogWithHooks(t *testing.T) {
	t.Parallel()
	const jobCount = 100
	server := testserver.For(t, testserver.Redis())
	f := harness.NewFleet(t, harness.At("redis", server.URL), harness.Setup{
		Queue: "on_done = \"done\"\nconcurrency = 4\nrate = \"1000/1s\"", More: queueOn("done", "", ""),
	})
	ids := f.DoMany(jobCount, script.Script{})
	_, err := testserver.RedisDo(t.Context(), server, "CONFIG", "SET", "maxmemory", "1")
	f.Must(err)

	host := f.Start()
	f.AwaitEmpty(harness.Queue)
	host.Stop()
	f.WantRanOnce(ids...)
	if hookCount := f.Counts("done").Ready; hookCount != jobCount {
		t.Errorf("stored %d hooks, expected %d", hookCount, jobCount)
	}
	if _, err := f.Enqueue(t.Context(), job.Job{Queue: harness.Queue}); err == nil {
		t.Error("a producer's push was accepted above maxmemory")
	}
}
