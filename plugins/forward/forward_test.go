package forward

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

func open(t *testing.T, settings map[string]any) *sdktest.Plugin {
	return sdktest.Start(t, New(), sdktest.Config{Settings: settings, Targets: []string{"next"}})
}

func TestDescribedJobKeepsItsOptionsAndBytes(t *testing.T) {
	plugin := open(t, nil)
	for _, payload := range []string{`{"n": 9007199254740993,  "f": 1.0, "e": [{}]}`, "text\n", "\xff\x00"} {
		want := job.Job{
			Queue: "next", ID: "i", Unique: "u", Kind: "k", Meta: map[string]string{"a": "b"}, Payload: []byte(payload),
			Delay: time.Hour, ExpiresIn: 2 * time.Hour, Priority: -3, Timeout: time.Second, MaxAttempts: job.Unlimited,
			Backoff: &job.Backoff{Delays: []time.Duration{time.Minute}}, Keep: time.Minute,
		}
		if diff := cmp.Diff([]job.Job{want}, plugin.Run(expect.Job(t, client.Forward{Job: want})).FollowUps); diff != "" {
			t.Error(diff)
		}
	}
}

func TestJobThatCannotBePublishedIsDead(t *testing.T) {
	expect.Payloads(t, open(t, nil), map[string]string{
		`{"queue": "other"}`:                 `permanent "other" is not among the executor's targets`,
		`{"payload": 1}`:                     "permanent queue is missing",
		`{"queue": "next", "delay": "soon"}`: "permanent payload: delay",
		`nonsense`:                           "permanent JSON",
	})
}

func TestToRelaysAnyPayload(t *testing.T) {
	got := open(t, map[string]any{"to": "next"}).Run(sdk.Job{Payload: []byte("\xff")})
	if diff := cmp.Diff(sdktest.Result{Outcome: sdktest.Done, Relays: []string{"next"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTargetsAreCheckedBeforeAnyJob(t *testing.T) {
	expect.Refused(t, New, map[string]map[string]any{"has no targets": {}, `to names "next"`: {"to": "next"}})
}
