package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

// start starts an executor with the one target "next", whose jobs have no result.
func start(t *testing.T, execute func(*sdk.Job) error) *sdktest.Plugin {
	executor := sdk.ExecutorFunc(func(_ context.Context, job *sdk.Job) ([]byte, error) { return nil, execute(job) })
	return sdktest.Start(t, executor, sdktest.Config{Targets: []string{"next"}})
}

func run(t *testing.T, execute func(*sdk.Job) error) sdktest.Result {
	return start(t, execute).Run(sdk.Job{})
}

func TestErrorsChooseTheOutcome(t *testing.T) {
	failure := errors.New("no")
	for _, test := range []struct {
		err  error
		want sdktest.Result
	}{
		{nil, sdktest.Result{Outcome: sdktest.Done}},
		{sdk.Permanent(nil), sdktest.Result{Outcome: sdktest.Done}},
		{failure, sdktest.Result{Outcome: sdktest.Failed, Error: "no"}},
		{fmt.Errorf("well: %w", sdk.Permanent(failure)), sdktest.Result{Outcome: sdktest.Permanent, Error: "well: no"}},
		{sdk.RetryAfter(sdk.Permanent(failure), time.Hour), sdktest.Result{Outcome: sdktest.Failed, Error: "no", Delay: time.Hour}},
		{sdk.RetryAfter(failure, -time.Hour), sdktest.Result{Outcome: sdktest.Failed, Error: "no"}},
		{sdk.Interrupted(nil), sdktest.Result{Outcome: sdktest.Done}},
		{sdk.Interrupted(failure), sdktest.Result{Outcome: sdktest.Failed, Error: "no", Interrupted: true}},
		{sdk.Permanent(sdk.Interrupted(failure)), sdktest.Result{Outcome: sdktest.Permanent, Error: "no"}},
		{sdk.OutOfMemory(nil), sdktest.Result{Outcome: sdktest.Done}},
		{sdk.OutOfMemory(failure), sdktest.Result{Outcome: sdktest.Failed, Error: "no", OutOfMemory: true}},
		{sdk.Snooze(time.Second), sdktest.Result{Outcome: sdktest.Snoozed, Error: "snoozed for 1s", Delay: time.Second}},
	} {
		if diff := cmp.Diff(test.want, run(t, func(*sdk.Job) error { return test.err })); diff != "" {
			t.Errorf("%v: %s", test.err, diff)
		}
	}
}

func TestNilPointerAsErrorFailsOnlyItsJob(t *testing.T) {
	if got := run(t, func(*sdk.Job) error { return (*os.PathError)(nil) }); got.Outcome != sdktest.Failed {
		t.Errorf("got %+v", got)
	}
}

func TestPanicFailsTheJobWithItsStack(t *testing.T) {
	got := run(t, func(*sdk.Job) error { panic("boom") })
	if got.Outcome != sdktest.Failed || !got.Retire || !strings.HasPrefix(got.Error, "panic: boom\n") || !strings.Contains(got.Error, "job_test.go") {
		t.Errorf("got %+v", got)
	}
}

func TestFollowUpsKeepTheirFields(t *testing.T) {
	want := sdk.FollowUp{Queue: "next", Kind: "k", Payload: []byte("1.0 \x00"), Delay: time.Minute, Meta: map[string]string{"a": "b"}}
	got := run(t, func(job *sdk.Job) error {
		reused := want
		reused.Payload = []byte("1.0 \x00")
		defer clear(reused.Payload)
		return errors.Join(job.Enqueue(reused), job.Relay("next"))
	})
	if diff := cmp.Diff(sdktest.Result{Outcome: sdktest.Done, FollowUps: []sdk.FollowUp{want}, Relays: []string{"next"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRefusedFollowUpFailsTheJobEvenIfIgnored(t *testing.T) {
	for want, test := range map[string]struct {
		followUp sdk.FollowUp
		times    int
	}{
		`"other" is not among`: {sdk.FollowUp{Queue: "other"}, 1},
		"priority must be":     {sdk.FollowUp{Queue: "next", Priority: 1e6}, 1},
		"at most 10000":        {sdk.FollowUp{Queue: "next"}, 10_001},
		"32 MiB":               {sdk.FollowUp{Queue: "next", Payload: make([]byte, 8<<20)}, 4},
	} {
		got := run(t, func(job *sdk.Job) error {
			for range test.times {
				_ = job.Enqueue(test.followUp)
			}
			return nil
		})
		if got.Outcome != sdktest.Permanent || !strings.Contains(got.Error, want) || got.FollowUps != nil {
			t.Errorf("%s: got %s %q with %d follow-ups", want, got.Outcome, got.Error, len(got.FollowUps))
		}
	}
}

func TestLogsAndProgressAreBounded(t *testing.T) {
	got := run(t, func(job *sdk.Job) error {
		for i := range 300 {
			job.Logf("%d %s", i, strings.Repeat("x", 10_000))
			job.Progress(math.NaN(), "")
		}
		job.Progress(7, "bad \xff")
		job.StopHost("enough")
		return nil
	})
	all := strings.Join(got.Logs, "")
	if len(all) > 1<<20+100 || !strings.HasPrefix(all, "0 x") || !strings.HasSuffix(all, "the rest is dropped") || len(got.Logs[0]) > 8<<10 {
		t.Errorf("logged %d bytes in %d lines", len(all), len(got.Logs))
	}
	if got.Progress != 1 || got.ProgressMessage != "bad \uFFFD" || got.StopHost != "enough" {
		t.Errorf("got %v, %q and %q", got.Progress, got.ProgressMessage, got.StopHost)
	}
}

func TestJobIsInertOnceItHasEnded(t *testing.T) {
	var kept *sdk.Job
	run(t, func(job *sdk.Job) error { kept = job; return nil })
	for _, job := range []*sdk.Job{kept, {}} {
		job.Logf("late")
		if _, err := job.Scratch(); err == nil || job.Relay("next") == nil {
			t.Error("a job that is not running did something")
		}
	}
}

func TestEachAttemptHasItsOwnScratchFolder(t *testing.T) {
	plugin := start(t, func(job *sdk.Job) error {
		dir, err := job.Scratch()
		if again, _ := job.Scratch(); again != dir {
			return errors.New("the folder changed")
		}
		return errors.Join(err, os.Mkdir(dir+"/new", 0o700))
	})
	for range 2 {
		if got := plugin.Run(sdk.Job{ID: "same"}); got.Outcome != sdktest.Done {
			t.Error(got.Error)
		}
	}
}

func TestJobLearnsOfADrain(t *testing.T) {
	plugin := start(t, func(job *sdk.Job) error { <-job.Draining(); return sdk.Snooze(0) })
	plugin.Drain()
	plugin.Drain()
	if got := plugin.Run(sdk.Job{}); got.Outcome != sdktest.Snoozed {
		t.Errorf("got %+v", got)
	}
}

type bracketed struct {
	sdk.ExecutorFunc
	startErr error
	life     context.Context
	events   []string
}

func (b *bracketed) Start(ctx context.Context) error { b.life = ctx; return b.startErr }

func (b *bracketed) Close() error {
	b.events = append(b.events, fmt.Sprint("close: ", b.life.Err()))
	return nil
}

func TestStartAndCloseBracketTheJobs(t *testing.T) {
	good, bad := &bracketed{}, &bracketed{startErr: errors.New("no database")}
	good.ExecutorFunc = func(context.Context, *sdk.Job) ([]byte, error) {
		good.events = append(good.events, fmt.Sprint("job: ", good.life.Err()))
		return nil, nil
	}
	t.Run("life", func(t *testing.T) {
		sdktest.Run(t, good, sdk.Job{})
		if _, err := sdktest.Open(t, bad, sdktest.Config{}); !errors.Is(err, bad.startErr) {
			t.Errorf("opened with %v", err)
		}
	})
	if diff := cmp.Diff([]string{"job: <nil>", "close: context canceled"}, good.events); diff != "" || bad.events != nil {
		t.Error(diff, bad.events)
	}
}

func TestMuxRoutesDecodesAndWraps(t *testing.T) {
	type order struct {
		Size  struct{ Width int8 } `json:"size"`
		Exact any                  `json:"exact"`
	}
	var mux sdk.Mux
	sdk.Handle(&mux, "echo", func(_ context.Context, _ *sdk.Job, o order) (any, error) { return o.Exact, nil })
	for _, name := range []string{"outer", "inner"} {
		mux.Use(func(next sdk.ExecutorFunc) sdk.ExecutorFunc {
			return func(ctx context.Context, job *sdk.Job) ([]byte, error) {
				copied := *job
				copied.Logf("%s", name)
				return next(ctx, &copied)
			}
		})
	}
	plugin := sdktest.Start(t, &mux, sdktest.Config{})
	for _, test := range []struct{ kind, payload, want string }{
		{"echo", "\uFEFF" + `{"exact": [9007199254740993, 1.0], "newer": 1}` + "\r\n", "done [9007199254740993,1.0]"},
		{"echo", ``, "done null"},
		{"echo", `{"size": {"Width": 300}}`, "permanent payload: size.Width must be a whole number that fits in 8 bits, not a JSON number 300"},
		{"echo", `[]`, "done null"},
		{"echo", `[1]`, "permanent payload must be an object, not a JSON array"},
		{"echo", `{} {}`, "permanent payload has text after its JSON value"},
		{"echo", `{`, "permanent payload is not JSON: it ends too early"},
		{"other", `{}`, `failed no handler for kind "other"; this plugin has ["echo"]`},
	} {
		got := plugin.Run(sdk.Job{Kind: test.kind, Payload: []byte(test.payload)})
		if said := fmt.Sprintf("%s %s%s", got.Outcome, got.Output, got.Error); said != test.want || fmt.Sprint(got.Logs) != "[outer inner]" {
			t.Errorf("%s: got %s with logs %q", test.payload, said, got.Logs)
		}
	}
}
