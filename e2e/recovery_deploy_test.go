package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/job"
)

const shortDrainTimeout = "host {\ndrain_timeout = \"100ms\"\n}\n"

func TestExpiresBoundsOnlyTheFirstStart(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1\njobs_per_process = 4", Queue: quickRetry, More: shortDrainTimeout})
		host := f.Start()
		f.AwaitEnded(f.Do(script.Script{})) // starts the worker
		expires := time.Now().Add(4 * time.Second)
		ids := f.Add(
			job.Job{Expires: expires, Payload: script.Script{Await: f.Path("expired"), Fail: 1}.Payload()},
			job.Job{Expires: expires, Payload: script.Script{Await: f.Path("expired"), SnoozeUnless: f.Path("finish")}.Payload()},
			job.Job{Expires: expires, Payload: script.Script{Await: f.Path("finish")}.Payload()},
		)
		waitForRunCount(t, f, 1, ids...)
		time.Sleep(time.Until(expires))
		f.Write("expired", "")
		f.AwaitEnded(ids[:2]...)
		host.Stop()

		f.Start()
		finishJobs(t, f)
		waitForRunCount(t, f, 2, ids...)
	})
}

func TestInterruptionsByDeploysAreCountedAndLogged(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		const deployCount = 2
		f := harness.NewFleet(t, b, harness.Setup{Queue: `keep_done = "1h"`, More: shortDrainTimeout})
		id := f.Do(script.Script{Await: f.Path("finish")})
		for i := range deployCount {
			host := f.Start()
			f.AwaitRun(id, i+1)
			host.Stop()
			if !regexp.MustCompile(`WARN.*job interrupted.*` + id).MatchString(host.Log()) {
				t.Fatal(`the log has no warning "job interrupted"`)
			}
		}
		f.Start()
		finishJobs(t, f)
		wantContains(t, f.CLI("jobs", "show", harness.Queue, id, "--json"), fmt.Sprint(`"interruptions":`, deployCount), `"attempts":1`)
	})
}

func TestReloadsRunAtMostTwiceWorkers(t *testing.T) {
	t.Parallel()
	const workers, reloadCount = 2, 8
	newSetup := func(version int) harness.Setup {
		return harness.Setup{Executor: fmt.Sprintf("workers = %d\nargs = [\"%d\"]", workers, version), More: shortDrainTimeout}
	}
	f := harness.NewFleet(t, harness.SQLite, newSetup(0))
	ids := f.DoMany(workers*reloadCount, script.Script{Await: f.Path("finish")})
	host := f.Start()
	waitForRunCount(t, f, 1, ids[:workers]...)
	for i := range reloadCount {
		f.Configure(newSetup(i + 1))
		reload(t, host, "host reloaded")
		time.Sleep(200 * time.Millisecond) // for the new executor to start any jobs that it may
	}
	f.Write("finish", "")
	f.AwaitEnded(ids...)
	if peak := harness.MeasurePeakConcurrency(f.Runs()); peak > 2*workers {
		t.Fatalf("%d jobs ran at once with workers = %d", peak, workers)
	}
}

func TestDrainAfterReloadLogsRunningJobs(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: shortDrainTimeout})
	id := f.Do(script.Script{Await: f.Path("finish")})
	host := f.Start()
	f.AwaitRun(id, 1)
	f.Configure(harness.Setup{Executor: `args = ["changed"]`, More: shortDrainTimeout})
	reload(t, host, "host reloaded")
	host.Stop()
	_, line, _ := strings.Cut(host.Log(), "host draining")
	line, _, _ = strings.Cut(line, "\n")
	wantContains(t, line, "jobs=1")
}
