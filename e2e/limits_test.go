package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestConcurrencyHoldsAcrossHosts(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		const limit = 3
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 2", Queue: "concurrency = 3"})
		for range 3 {
			f.Start()
		}
		ids := f.DoMany(60, script.Script{Await: f.Path("go"), Sleep: 20 * time.Millisecond})
		poll.Until(t, "the limit is reached", func() bool { return len(f.Runs()) >= limit })
		f.Write("go", "")
		f.AwaitEnded(ids...)

		runs := f.Runs()
		for _, run := range runs {
			running := 0
			for _, other := range runs {
				if !other.At.After(run.At) && other.Ended.After(run.At) {
					running++
				}
			}
			if running > limit {
				t.Fatalf("%d jobs were running at %s", running, run.At)
			}
		}
	})
}

func TestADeadHostsPermitsReturn(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: shortLease + "concurrency = 1"})
		holder := f.Start()
		ids := f.DoMany(2, script.Script{Await: f.Path("go")})
		f.AwaitRun(ids[0], 1)
		f.Start()
		// A live host's permit outlasts any number of leases.
		time.Sleep(6 * time.Second)
		want(t, "runs", len(f.Runs()), 1)

		holder.Kill()
		f.Write("go", "")
		f.AwaitEnded(ids...)
	})
}

func TestRateHoldsAcrossHosts(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: `rate = "10/2s"`})
		f.Start()
		f.Start()
		began := time.Now()
		f.AwaitEnded(f.DoMany(31, script.Script{})...)
		// A run may start late, but none can start before its period has.
		for i, run := range f.Runs() {
			if earliest := began.Add(time.Duration(i/10) * 2 * time.Second); run.At.Before(earliest) {
				t.Fatalf("run %d started %s too early", i+1, earliest.Sub(run.At))
			}
		}
	})
}

func TestAUniqueKeyIsFreedByEveryEnding(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: "max_attempts = 1"})
		f.Start()
		push := func(s script.Script) client.Enqueued {
			result, err := f.Enqueue(t.Context(), job.Job{Queue: harness.Queue, Unique: "report", Payload: s.Payload()})
			f.Must(err)
			return result
		}
		for ending, s := range map[string]script.Script{"success": {}, "death": {Fail: 1}, "crash": {Crash: true}, "cancel": {}} {
			s.Await = f.Path(ending)
			var holder client.Enqueued
			poll.Until(t, "the key is free", func() bool {
				holder = push(s)
				return !holder.Duplicate
			})
			f.AwaitRun(holder.ID, 1)
			want(t, "the push while it runs", push(script.Script{}), client.Enqueued{ID: holder.ID, Duplicate: true})
			if ending == "cancel" {
				f.CLI("jobs", "cancel", harness.Queue, holder.ID)
			} else {
				f.Write(ending, "")
			}
		}
		poll.Until(t, "the key is free", func() bool { return !push(script.Script{}).Duplicate })
	})
}

func TestFinishedJobsStayAsLongAsTheyAreKept(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: "keep_done = \"2s\"\nkeep_dead = \"2s\"\nmax_attempts = 1", More: queueOn("forever", "test", "")})
		fails := script.Script{Permanent: "no"}.Payload()
		ids := f.Add(job.Job{Keep: time.Hour}, job.Job{Queue: "forever", Payload: fails}, job.Job{}, job.Job{Payload: fails})
		f.Start()
		f.AwaitEmpty(harness.Queue)
		poll.Until(t, "only the job with a longer keep is left", func() bool {
			counts := f.Counts(harness.Queue)
			return counts.Done == 1 && counts.Dead == 0
		})
		if kept := time.Since(f.AwaitRun(ids[3], 1).At); kept < 2*time.Second {
			t.Errorf("the dead job was gone after %s", kept)
		}
		f.AwaitState(harness.Queue, ids[0], job.Done)
		f.AwaitDead("forever", ids[1])
	})
}

func TestOutcomesArePublishedToHookQueues(t *testing.T) {
	harness.On(t, embeddedAndRedis, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{
			Queue: quickRetry + "max_attempts = 2\non_done = \"done\"\non_failure = \"failures\"\non_dead = \"alerts\"",
			More:  queueOn("done", "", "") + queueOn("failures", "", "") + queueOn("alerts", "", ""),
		})
		good, bad := f.Do(script.Script{Result: "42"}), f.Do(script.Script{Fail: 2})
		huge := f.Add(job.Job{Payload: make([]byte, job.MaxPayload)})[0]
		host := f.Start()
		f.AwaitEmpty(harness.Queue)
		host.Stop()

		reports := func(queue string) (outcomes []string) {
			for hook, err := range f.Jobs(t.Context(), client.Query{Queue: queue, State: job.Ready}) {
				f.Must(err)
				var about job.Info
				f.Must(json.Unmarshal(hook.Payload, &about))
				outcomes = append(outcomes, strings.Join([]string{about.ID, string(about.State), string(about.Status.Result), about.Status.LastError().Message}, "|"))
			}
			slices.Sort(outcomes)
			return outcomes
		}
		want(t, "on_done", strings.Join(reports("done"), " "), good+"|done|42| "+huge+"|done||")
		want(t, "on_failure", strings.Join(reports("failures"), " "), bad+"|dead||attempt 2 went wrong "+bad+"|delayed||attempt 1 went wrong")
		want(t, "on_dead", strings.Join(reports("alerts"), " "), bad+"|dead||attempt 2 went wrong")
	})
}
