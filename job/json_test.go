package job_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hostler-dev/hostler/job"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func TestParseJSON(t *testing.T) {
	for input, want := range map[string]job.Job{
		` { } `: {},
		`{"payload": {"n": 9007199254740993, "f":1.0, "s":"<\u00e9>}"} , "queue":"q"}`: {
			Queue: "q", Payload: []byte(`{"n": 9007199254740993, "f":1.0, "s":"<\u00e9>}"}`),
		},
		`{"payload":null,"id":null}`:                       {Payload: []byte("null")},
		`{"payload_text":"a\n\"b\\"}`:                      {Payload: []byte("a\n\"b\\")},
		`{"payload_text":"\uFFFD\ud83d\ude00"}`:            {Payload: []byte("\uFFFD😀")},
		`{"payload_base64":"AP8="}`:                        {Payload: []byte{0, 255}},
		`{"\u0069d":"a","unique":"b","kind":"c"}`:          {ID: "a", Unique: "b", Kind: "c"},
		`{"meta":{"a":"","b":"c"},"priority":-3}`:          {Meta: map[string]string{"a": "", "b": "c"}, Priority: -3},
		`{"priority":3.0,"at":"2030-01-31T13:00:00+0100"}`: {Priority: 3, At: noon},
		`{"max_attempts":0}`:                               {MaxAttempts: job.Unlimited},
		`{"delay":"1d","expires":"2h","keep":"1m"}`:        {Delay: 24 * time.Hour, ExpiresIn: 2 * time.Hour, Keep: time.Minute},
		`{"at":"2030-01-31 13:00:00+01:00"}`:               {At: noon},
		`{"expires":"2030-01-31T12:00:00Z"}`:               {Expires: noon},
		`{"backoff":{"delays":["1s"]}}`:                    {Backoff: &job.Backoff{Delays: []time.Duration{time.Second}}},
		`{"backoff":{"initial":"1h"}}`:                     {Backoff: &job.Backoff{Initial: time.Hour, Factor: 2, Max: time.Hour, Jitter: 0.2}},
		`{"meta":[],"backoff":[ ]}`:                        {Meta: map[string]string{}, Backoff: new(job.DefaultBackoff())},
		`{"payload":{"a":"\ud800","a":[]}}`:                {Payload: []byte(`{"a":"\ud800","a":[]}`)},
		`{"state":"dead","errors":[{}],"attempts":3}`:      {},
	} {
		got, err := job.ParseJSON([]byte(input))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", input, err, diff)
		}
	}
}

func TestParseJSONNamesWhatIsWrong(t *testing.T) {
	for input, want := range map[string]string{
		``:                                         "job is not valid JSON",
		`{"id":"a"} x`:                             "at byte 12",
		`[1]`:                                      "job must be a JSON object, not [1]",
		"{\"id\":\"\xe9\"}":                        "not UTF-8",
		`{"paylod":1}`:                             `paylod is not a key of a job; did you mean "payload"?`,
		`{"ID":"a"}`:                               `did you mean "id"?`,
		`{"\u001b[2J":1}`:                          `\x1b[2J is not a key`,
		`{"id":"a","id":"b"}`:                      "id is given twice",
		`{"id":7}`:                                 "id must be a string, not 7",
		`{"payload":1,"payload_text":"1"}`:         "payload_text and payload cannot both be set",
		`{"payload_text":"\ud83d"}`:                "half of a surrogate pair",
		`{"payload_base64":"!"}`:                   "not standard base64",
		`{"meta":{"a":1}}`:                         `meta value of "a" must be a string`,
		`{"meta":{"a":"","a":""}}`:                 "given twice",
		`{"meta":["a"]}`:                           "meta must be an object of strings",
		`{"paylod":1,}`:                            "job is not valid JSON",
		`{"delay":30}`:                             "delay must be a duration",
		`{"timeout":"0s"}`:                         "timeout must be more than 0",
		`{"expires":"2030-01-31"}`:                 "expires must be a time with its zone",
		`{"priority":1.5}`:                         "priority must be a whole number",
		`{"max_attempts":-1}`:                      "0 means no limit",
		`{"max_attempts":99999999999}`:             "out of range",
		`{"backoff":{"initials":"1s"}}`:            `did you mean "initial"?`,
		`{"backoff":{"delays":[]}}`:                "must be a list of 1 to 100",
		`{"id":"a","body_dropped":true}`:           "without a readable body",
		`{"id":"a","body_base64":""}`:              "without a readable body",
		strings.Repeat("[", 20000):                 "exceeded max depth",
		strings.Repeat(" ", job.MaxJSON+1):         "the limit is 33554432",
		`{"backoff":{"delays":["1s"],"max":"1s"}}`: "takes either",
	} {
		_, err := job.ParseJSON([]byte(input))
		if _, ok := errors.AsType[*job.FieldError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want a FieldError with %q", input, err, want)
		}
	}
}

func TestPayloadTakesItsMostReadableForm(t *testing.T) {
	for payload, want := range map[string]string{
		``:                 `{}`,
		`{"a": "<b>"}`:     `{"payload":{"a": "<b>"}}`,
		"{}\n":             `{"payload_text":"{}\n"}`,
		` 1`:               `{"payload_text":" 1"}`,
		`hello`:            `{"payload_text":"hello"}`,
		"\"\u009b\u202e\"": `{"payload_text":"\"\u009b\u202e\""}`,
		"\x1b[2J":          `{"payload_base64":"G1sySg=="}`,
	} {
		if got := (job.Job{Payload: []byte(payload)}).AppendJSON(nil); string(got) != want {
			t.Errorf("%q: got %s, want %s", payload, got, want)
		}
	}
}

func FuzzPayloadSurvivesJSON(f *testing.F) {
	deep := strings.Repeat("[", 10000) + strings.Repeat("]", 10000)
	for _, seed := range []string{"", "null", `{"a": [1.0, "<&>"]}`, "1 ", "\xff", "\uFFFD\\ufffd", `"\ud800"`, "a\r\n", `"\u00e9"`, `{"a":1,"a":2}`, "\"\u2028\"", deep} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		j := job.Job{Payload: payload}
		marshalled, err := json.Marshal(j)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range [][]byte{j.AppendJSON(nil), marshalled} {
			var got job.Job
			if err := json.Unmarshal(line, &got); err != nil || !bytes.Equal(got.Payload, payload) || bytes.ContainsAny(line, "\r\n\x1b") {
				t.Fatalf("%q became %q through %s: %v", payload, got.Payload, line, err)
			}
		}
	})
}

func FuzzParseJSON(f *testing.F) {
	f.Add([]byte(`{"queue":"q","payload":[{"a":"\""}],"meta":{"k":"v"},"delay":"1d2h","max_attempts":0}`))
	f.Add([]byte(`{"queue":"q", "backoff":{"delays":["1s"],"jitter":0.5},"at":"2030-01-31T12:00:00Z"}`))
	f.Add([]byte(`{"queue":"q","backoff":{"factor":3},"expires":"1h","payload_text":"\u00e9"}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		first, err := job.ParseJSON(input)
		if err != nil || first.Validate() != nil {
			return
		}
		second, err := job.ParseJSON(first.AppendJSON(nil))
		if diff := cmp.Diff(first, second, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
	})
}

func TestInfoSurvivesJSONAndCanBeEnqueuedAgain(t *testing.T) {
	for _, state := range job.States() {
		want := job.Info{
			Queue: "q", ID: "a", Payload: []byte("[1, 2]"), Timeout: time.Second, Enqueued: noon,
			State: state, When: noon.Add(time.Hour),
			Status: job.Status{
				Attempts: 2, Lost: 1, Result: []byte("ok\n"), Started: noon, Finished: noon, Revived: noon, Host: "h",
				Errors:   []job.Failure{{Attempt: 1, At: noon, Cause: job.CauseCrash, Message: "a"}, {Attempt: 2}},
				Progress: &job.Progress{Fraction: 0.5, Message: "half"}, Logs: []job.LogLine{{At: noon, Text: "x"}},
			},
		}
		line := want.AppendJSON(nil)
		var got job.Info
		err := json.Unmarshal(line, &got)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", line, err, diff)
		}
		if state == job.Delayed {
			want.At = want.When
		}
		again, err := job.ParseJSON(line)
		if diff := cmp.Diff(want.Job, again); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", line, err, diff)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for input, want := range map[string]time.Duration{
		"0": 0, "1.5s": 1500 * time.Millisecond, "7d": 168 * time.Hour, "0.5d": 12 * time.Hour,
		"1d1h30m": 1530 * time.Minute, "-1d1h": -25 * time.Hour,
	} {
		if got, err := job.ParseDuration(input); err != nil || got != want {
			t.Errorf("%s: got %s, %v", input, got, err)
		}
	}
	for _, input := range []string{"", "30", "d", "1e3d", "1h1d", "1d-1h", "1d2d", "1days", "999999d", "NaNd"} {
		if got, err := job.ParseDuration(input); err == nil {
			t.Errorf("%s: got %s", input, got)
		}
	}
}
