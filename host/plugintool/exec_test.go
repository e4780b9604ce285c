package plugintool

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func serveSample() {
	sdk.Serve(sdk.ExecutorFunc(func(ctx context.Context, j *sdk.Job) ([]byte, error) {
		switch j.Kind {
		case "slow":
			j.Logf("waiting")
			<-ctx.Done()
			return nil, ctx.Err()
		case "hang":
			select {}
		case "crash":
			os.Exit(7)
		case "snooze":
			return nil, sdk.Snooze(time.Minute)
		case "relay":
			return nil, j.Relay("next")
		}
		return nil, sdk.Permanent(errors.New("unknown kind"))
	}), sdk.DefaultJobsPerProcess(4))
}

func TestExecSaysHowTheJobEnded(t *testing.T) {
	t.Parallel()
	e := bare("sample")
	e.KillGrace, e.Targets = 0, []string{"next"}
	exec := func(j job.Job) Attempt { return must(Exec(t.Context(), e, j, ExecOptions{})) }
	if got := exec(job.Job{Kind: "hang", Timeout: time.Second}); got.Outcome != Failed || got.Cause != job.CauseTimeout {
		t.Errorf("a job that hangs: %+v", got)
	}
	if got := exec(job.Job{Kind: "crash"}); got.Cause != job.CauseCrash || !strings.Contains(got.Error, "status 7") {
		t.Errorf("a job that crashes: %+v", got)
	}
	if got := exec(job.Job{Kind: "snooze"}); got.Outcome != Snoozed || got.Delay != time.Minute {
		t.Errorf("a job that snoozes: %+v", got)
	}
	got := exec(job.Job{Kind: "relay", Payload: []byte("kept")})
	if len(got.FollowUps) != 1 || got.FollowUps[0].Queue != "next" || string(got.FollowUps[0].Payload) != "kept" {
		t.Errorf("a job that is relayed: %+v", got)
	}
}

func TestExecEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Exec(ctx, bare("sample"), *slow, ExecOptions{OnNote: func(*protocol.Note) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
