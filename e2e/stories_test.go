package e2e_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestEnqueueRetryDeathAndRevivalFromTheCommandLine(t *testing.T) {
	harness.On(t, append(harness.Every(), harness.RedisCluster, harness.BeanstalkdWithState, harness.SQSWithState), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: "max_attempts = 2\n" + quickRetry})
		enqueue := func(s script.Script, flags ...string) string {
			return strings.TrimSpace(f.CLI(append([]string{"enqueue", harness.Queue, string(s.Payload())}, flags...)...))
		}
		flaky, delayed := enqueue(script.Script{Fail: 1}), enqueue(script.Script{}, "--delay", "1s")
		mendable := enqueue(script.Script{FailUnless: f.Path("mended")}, "--kind", "mail")
		hopeless := f.DoMany(3, script.Script{Permanent: "no such customer"})
		host := f.Start()
		poll.Until(t, "four jobs are dead and two done", func() bool {
			return strings.Count(host.Log(), "job dead") == 4 && strings.Count(host.Log(), "job done") == 2
		})
		want(t, "the flaky job's second attempt", f.AwaitRun(flaky, 2).Attempt, 2)
		f.WantRanOnce(append(hopeless, delayed)...)

		wantContains(t, f.CLI("dead", "summary", harness.Queue), "no such customer", "went wrong")
		want(t, "dead jobs listed", strings.Count(f.CLI("dead", "list", harness.Queue, "--json"), "\n"), 4)
		var info job.Info
		f.Must(json.Unmarshal([]byte(f.CLI("jobs", "show", harness.Queue, mendable, "--json")), &info))
		wantDeath(t, info, job.CauseError, 2, "attempt 2 went wrong")
		want(t, "errors kept", len(info.Status.Errors), 2)

		f.Write("mended", "")
		f.CLI("dead", "retry", harness.Queue, "--all", "--kind", "mail")
		want(t, "the attempt after revival", f.AwaitRun(mendable, 3).Attempt, 1)
		f.CLI("dead", "delete", harness.Queue, hopeless[0], "--yes")
		f.CLI("dead", "delete", harness.Queue, "--all", "--dry-run")
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 2)
		f.CLI("dead", "delete", harness.Queue, "--all", "--error", "customer", "--yes")
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		host.Stop()
	})
}

func TestAFailureThatIsNotTextIsSaved(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		const noisy = `head -c 1000000 /dev/zero | tr '\\0' x >&2; printf '\\0\\377\\033[2J 🐎 the end' >&2; exit 1`
		f := harness.NewFleet(t, b, harness.Setup{More: builtin("noisy", "process", "", `command = ["sh", "-c", "`+noisy+`"]`)})
		id := f.Add(job.Job{Queue: "noisy", MaxAttempts: 2})[0]
		host := f.Start()

		info := f.AwaitDead("noisy", id)
		wantDeath(t, info, job.CauseError, 2, "🐎 the end")
		message := info.Status.LastError().Message
		if !utf8.ValidString(message) || strings.ContainsAny(message+host.Log(), "\x00\x1b") || len(message) > job.MaxErrorBytes {
			t.Errorf("the error is not clean and short: %q", message)
		}
	})
}

func TestSignedPayloadsKeepTheirBytes(t *testing.T) {
	harness.On(t, append(harness.Every(), harness.RedisCluster), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{
			Queue: "max_attempts = 2\n" + quickRetry,
			More:  signing + builtin("relay", "forward", `targets = ["work"]`, `to = "work"`),
		})
		payload := []byte(`{"fail_unless": "` + f.Path("mended") + `",  "n":[9007199254740993, 0.12345678901234568, 1.0, [], {}], "s": "<\u00e9é>"}` + "\r\n")
		binary := []byte("\x00\xff\xfe\r\n not text")
		f.Add(job.Job{Queue: "relay", Delay: time.Second, Payload: payload}, job.Job{Queue: "relay", Payload: binary})
		host := f.Start()
		host.AwaitLog("job dead")
		failing := f.Runs()[slices.IndexFunc(f.Runs(), func(run harness.Run) bool { return run.Attempt == 2 })].ID
		want(t, "the dead job's payload", string(f.AwaitDead(harness.Queue, failing).Payload), string(payload))

		f.Write("mended", "")
		f.CLI("dead", "retry", harness.Queue, failing)
		f.AwaitRun(failing, 3)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		var sums []string
		for _, run := range f.Runs() {
			sums = append(sums, run.Sum)
		}
		wanted := append(slices.Repeat([]string{sum(payload)}, 3), sum(binary))
		want(t, "what the plugin saw", strings.Join(slices.Sorted(slices.Values(sums)), " "), strings.Join(slices.Sorted(slices.Values(wanted)), " "))
	})
}

func TestBigPayloadsRunAndBigOutputIsCut(t *testing.T) {
	harness.On(t, []harness.Backend{harness.SQLite, harness.Redis, harness.Postgres, harness.MySQL, harness.File}, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{More: builtin("commands", "process", "", "any_command = true")})
		payload := bytes.Repeat([]byte("8 bytes\xff"), job.MaxPayload/8)
		id := f.Add(job.Job{Payload: payload})[0]
		f.Start()
		want(t, "what the plugin saw", f.AwaitRun(id, 1).Sum, sum(payload))

		output, warning, _ := f.Try("enqueue", "commands", "--wait", "--", "sh", "-c", `head -c 100000000 /dev/zero | tr '\0' x`)
		if output != strings.Repeat("x", job.MaxResult) || !strings.Contains(warning, "truncated") {
			t.Errorf("got %d bytes of output, ending in %q, and %q on stderr", len(output), output[max(len(output)-50, 0):], warning)
		}
		f.Write("big", string(payload)+"x")
		_, stderr, code := f.Try("enqueue", harness.Queue, "--file", "big")
		want(t, "the exit code for one byte more", code, 2)
		wantContains(t, stderr, "8 MiB")
	})
}

func TestWhatCannotRunBecomesADeadJobAndBlocksNothing(t *testing.T) {
	harness.On(t, embeddedAndRedis, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{})
		store, err := f.Store(harness.Queue)
		f.Must(err)
		garbage := []byte("HJ\x01\x00\xff\xff\xff")
		errs, err := store.Push(t.Context(), []adapters.Push{{ID: "garbage", Body: garbage}})
		f.Must(err)
		f.Must(errs.At(0))
		expired := f.Add(job.Job{Expires: time.Now().Add(-time.Second), Payload: []byte("late")})[0]
		good := f.Do(script.Script{})
		f.Drain()

		info := f.AwaitDead(harness.Queue, "garbage")
		wantDeath(t, info, job.CauseUnreadable, 0, "damaged")
		want(t, "the unreadable job's bytes", string(info.RawBody), string(garbage))
		wantDeath(t, f.AwaitDead(harness.Queue, expired), job.CauseExpired, 0, "expired")
		want(t, "runs", len(f.Runs()), 1)

		f.CLI("dead", "retry", harness.Queue, "--all")
		f.Drain()
		f.WantRanOnce(good, expired)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 1)
	})
}

func TestOrderOfJobsAndQueues(t *testing.T) {
	harness.On(t, embeddedAndRedis, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{
			Executor: "workers = 1",
			More:     queueOn("urgent", "test", "priority = 1\norder = \"lifo\"") + queueOn("later", "test", "priority = -1"),
		})
		f.Add(
			job.Job{Queue: "later", ID: "g"}, job.Job{ID: "f", Priority: -1}, job.Job{ID: "d"}, job.Job{ID: "e"},
			job.Job{ID: "c", Priority: 5}, job.Job{Queue: "urgent", ID: "b"}, job.Job{Queue: "urgent", ID: "a"},
		)
		f.Drain()
		order := ""
		for _, run := range f.Runs() {
			order += run.ID
		}
		want(t, "order", order, "abcdefg")
	})
}

func TestQueuesShareAnExecutorByWeight(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{Executor: "workers = 1", Queue: "weight = 3", More: queueOn("light", "test", "")})
	payload := script.Script{Sleep: 5 * time.Millisecond}.Payload()
	f.Add(slices.Repeat([]job.Job{{Payload: payload}, {Queue: "light", Payload: payload}}, 200)...)
	f.Drain()
	light := 0
	for _, run := range f.Runs()[:200] {
		if run.Queue == "light" {
			light++
		}
	}
	if light < 40 || light > 60 {
		t.Errorf("the queue with a quarter of the weight had %d of the first 200 runs", light)
	}
}

func TestSnoozesCostNoAttemptAndProgressShows(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Queue: "max_attempts = 1\nkeep_done = \"1h\""})
	id := f.Do(script.Script{Log: "half way", Progress: 0.5, Await: f.Path("go"), SnoozeUnless: f.Path("ready"), Result: "42"})
	host := f.Start()
	poll.Until(t, "the running job shows its progress", func() bool {
		status := f.AwaitState(harness.Queue, id, job.Running).Status
		return status.Progress != nil && status.Progress.Fraction == 0.5 && len(status.Logs) == 1
	})
	f.Write("go", "")
	want(t, "the attempt after two snoozes", f.AwaitRun(id, 3).Attempt, 1)
	f.Write("ready", "")
	want(t, "result", string(f.AwaitState(harness.Queue, id, job.Done).Status.Result), "42")
	wantContains(t, host.Log(), "half way")
}

func TestACallersIDOutlastsItsJob(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{})
		named := job.Job{Queue: harness.Queue, ID: "invoice-42", Payload: script.Script{Result: "private"}.Payload()}
		f.Add(named)
		f.Drain()
		again, err := f.Enqueue(t.Context(), named)
		f.Must(err)
		want(t, "the second push is a duplicate", again.Duplicate, true)
		want(t, "anything but the id is kept", strings.Contains(f.CLI("jobs", "show", harness.Queue, named.ID, "--json"), "private"), false)
	})
}
