package job_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hostler-dev/hostler/job"
)

func TestExplicitValueOverridesDefault(t *testing.T) {
	defaults := job.Job{
		Queue: "q", Kind: "k", Meta: map[string]string{"a": "1"}, Delay: time.Minute, ExpiresIn: time.Hour, Priority: 5,
		Timeout: time.Second, MaxAttempts: 3, Backoff: &job.Backoff{Delays: []time.Duration{time.Second}}, Keep: time.Hour,
	}
	for input, override := range map[string]func(*job.Job){
		`{}`: func(*job.Job) {},
		`{"queue":"","kind":null,"meta":null,"delay":null,"priority":null,"backoff":null}`: func(*job.Job) {},

		`{"delay":"0s"}`:                     func(j *job.Job) { j.Delay = 0 },
		`{"at":"2030-01-31T12:00:00Z"}`:      func(j *job.Job) { j.Delay, j.At = 0, noon },
		`{"expires":"2030-01-31T12:00:00Z"}`: func(j *job.Job) { j.ExpiresIn, j.Expires = 0, noon },
		`{"priority":0}`:                     func(j *job.Job) { j.Priority = 0 },
		`{"kind":""}`:                        func(j *job.Job) { j.Kind = "" },
		`{"max_attempts":0}`:                 func(j *job.Job) { j.MaxAttempts = job.Unlimited },
		`{"meta":{}}`:                        func(j *job.Job) { j.Meta = nil },
		`{"meta":[]}`:                        func(j *job.Job) { j.Meta = nil },
		`{"meta":{"a":""}}`:                  func(j *job.Job) { j.Meta = map[string]string{"a": ""} },
		`{"meta":{"b":"2"}}`:                 func(j *job.Job) { j.Meta = map[string]string{"a": "1", "b": "2"} },
		`{"backoff":{}}`:                     func(j *job.Job) { j.Backoff = new(job.DefaultBackoff()) },
		`{"queue":"r","timeout":"2s"}`:       func(j *job.Job) { j.Queue, j.Timeout = "r", 2*time.Second },
	} {
		expected := defaults
		override(&expected)
		actual, err := job.ParseJSONWithDefaults([]byte(input), &defaults)
		if diff := cmp.Diff(expected, actual, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", input, err, diff)
		}
	}
}
