package hosttest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hostler-dev/hostler/host/hosttest"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type worker struct {
	Word     string `hcl:"word,optional"`
	startErr error
	running  func()
}

func (w *worker) Start(context.Context) error { return w.startErr }

func (w *worker) Execute(ctx context.Context, j *sdk.Job) ([]byte, error) {
	switch {
	case j.Kind == "fan":
		return nil, errors.Join(j.Enqueue(sdk.FollowUp{Queue: "work"}), j.Enqueue(sdk.FollowUp{Queue: "audit"}))
	case j.Kind == "flaky" && j.Attempt == 1:
		panic("not yet")
	case j.Kind == "slow":
		w.running()
		<-ctx.Done()
	}
	return []byte(w.Word), ctx.Err()
}

func plugins(w worker) hosttest.Plugins {
	return hosttest.Plugins{"work": func() sdk.Executor { return new(w) }}
}

func enqueue(t *testing.T, h *hosttest.Host, j job.Job) {
	t.Helper()
	j.Queue = "work"
	if _, err := h.Client.Enqueue(t.Context(), j); err != nil {
		t.Fatal(err)
	}
}

func TestDrainRunsFollowUpsAndLeavesWhatIsDelayed(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, hosttest.Options{Plugins: plugins(worker{}), Queues: []string{"audit"}})
	enqueue(t, h, job.Job{ID: "later", Delay: time.Hour})
	for round := 1; round <= 2; round++ {
		enqueue(t, h, job.Job{Kind: "fan"})
		if err := h.Drain(t.Context()); err != nil {
			t.Fatal(err)
		}
		done, audit, left := h.Done("work"), h.Enqueued("audit"), h.Enqueued("work")
		if len(done) != 2*round || len(audit) != round || len(left) != 1 || left[0].ID != "later" {
			t.Fatalf("done %+v, audit %+v, left %+v", done, audit, left)
		}
	}
}

func TestConfigGivesSettingsRetriesAndTimeouts(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, hosttest.Options{Plugins: plugins(worker{running: func() {}}), Config: `
		executor "e" {
		  plugin = "work"
		  config { word = "set" }
		}
		queue "work" {
		  executor = "e"
		  backoff { delays = ["0s"] }
		}`})
	enqueue(t, h, job.Job{Kind: "flaky"})
	enqueue(t, h, job.Job{Kind: "slow", Timeout: time.Second, MaxAttempts: 1})
	err := h.Drain(t.Context())
	if failed, ok := errors.AsType[*hosttest.JobError](err); !ok || failed.Dead || !strings.Contains(failed.Message, "panic: not yet") {
		t.Errorf("got %v", err)
	}
	if done := h.Done("work"); len(done) != 1 || done[0].Status.Attempts != 2 || string(done[0].Status.Result) != "set" {
		t.Errorf("done: %+v", done)
	}
	if dead := h.Dead("work"); len(dead) != 1 || dead[0].Status.LastError().Cause != job.CauseTimeout {
		t.Errorf("dead: %+v", dead)
	}
}

func TestAnExecutorThatCannotStartEndsTheDrain(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, hosttest.Options{Plugins: plugins(worker{startErr: errors.New("no database")})})
	enqueue(t, h, job.Job{})
	if err := h.Drain(t.Context()); err == nil || !strings.Contains(err.Error(), "no database") {
		t.Errorf("got %v", err)
	}
}

func TestDrainEndsWithItsContextAndKeepsTheJob(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h := hosttest.New(t, hosttest.Options{Plugins: plugins(worker{running: cancel})})
	enqueue(t, h, job.Job{Kind: "slow"})
	if err := h.Drain(ctx); !errors.Is(err, context.Canceled) || len(h.Enqueued("work")) != 1 {
		t.Errorf("got %v, with %+v waiting", err, h.Enqueued("work"))
	}
}

func TestAMistypedQueueIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, hosttest.Options{Queues: []string{"mail"}})
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	h.Enqueued("mial")
}
