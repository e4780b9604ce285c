package job_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/job"
)

func TestValidateNamesTheField(t *testing.T) {
	many := map[string]string{}
	for i := range job.MaxMetaEntries + 1 {
		many[fmt.Sprint(i)] = ""
	}
	long := strings.Repeat("x", job.MaxName+1)
	for field, jobs := range map[string][]job.Job{
		"payload":      {{Payload: make([]byte, job.MaxPayload+1)}},
		"id":           {{ID: long}, {ID: "a\n"}, {ID: "\xff"}},
		"unique":       {{Unique: "a\x00"}},
		"kind":         {{Kind: long}},
		"meta":         {{Meta: many}, {Meta: map[string]string{"k": "\xff"}}, {Meta: map[string]string{"k": strings.Repeat("v", job.MaxMetaBytes)}}},
		"meta key":     {{Meta: map[string]string{long: ""}}},
		"delay":        {{Delay: -1}, {Delay: job.MaxDuration + 1}, {Delay: 1, At: storedAt}},
		"at":           {{At: time.Unix(0, 0)}, {At: storedAt.AddDate(100, 0, 0)}},
		"expires":      {{ExpiresIn: -1}, {ExpiresIn: 1, Expires: storedAt}},
		"priority":     {{Priority: job.MaxPriority + 1}, {Priority: -job.MaxPriority - 1}},
		"timeout":      {{Timeout: -1}},
		"keep":         {{Keep: -1}},
		"max_attempts": {{MaxAttempts: -2}},
		"backoff": {
			{Backoff: &job.Backoff{Factor: 0.5}}, {Backoff: &job.Backoff{Factor: math.NaN()}}, {Backoff: &job.Backoff{Jitter: math.NaN()}},
			{Backoff: &job.Backoff{Initial: 2, Max: 1}}, {Backoff: &job.Backoff{Delays: []time.Duration{-1}}},
			{Backoff: &job.Backoff{Delays: make([]time.Duration, job.MaxBackoffDelays+1)}},
		},
	} {
		for i, j := range jobs {
			j.Queue = "q"
			if got, ok := errors.AsType[*job.FieldError](j.Validate()); !ok || got.Field != field {
				t.Errorf("%s, case %d: got %v", field, i, j.Validate())
			}
		}
	}
}

func TestJobAtEveryLimitIsValidAndCanBeStored(t *testing.T) {
	name := strings.Repeat("é", job.MaxName/2)
	j := job.Job{
		Queue: strings.Repeat("q", job.MaxQueueName), ID: name, Unique: name, Kind: name, Payload: make([]byte, job.MaxPayload),
		Delay: job.MaxDuration, ExpiresIn: job.MaxDuration, Timeout: job.MaxDuration, Priority: job.MaxPriority, MaxAttempts: math.MaxInt32,
	}
	if err := j.Validate(); err != nil {
		t.Fatal(err)
	}
	if _, err := job.DecodeBody(encodeBody(t, job.NewBody(j, storedAt), nil)); err != nil {
		t.Fatal(err)
	}
}

func TestQueueNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "_A.b-9": true,
		"": false, ".": false, "..": false, "-a": false, "a/b": false, "a:b": false, "{a}": false, "é": false, "@a": false,
		strings.Repeat("q", job.MaxQueueName+1): false,
	} {
		if err := job.CheckQueueName(name); (err == nil) != valid {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
