package job_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hostler-dev/hostler/job"
)

func fullStatus() job.Status {
	return job.Status{
		Attempts: 3, Lost: 1, ConsecutiveLost: 1, Result: []byte{0xff}, Host: "h",
		Started: storedAt, Finished: storedAt.Add(1e9), Revived: storedAt.Add(2e9),
		Errors:   []job.Failure{{Attempt: 2, At: storedAt, Cause: job.CauseCrash, Message: "boom"}},
		Logs:     []job.LogLine{{At: storedAt, Text: "line"}},
		Progress: &job.Progress{Fraction: 0.5, Message: "half"},
	}
}

func wantStatusBack(t *testing.T, data []byte, want job.Status) {
	t.Helper()
	got, err := job.DecodeStatus(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateNaNs()); diff != "" {
		t.Fatal(diff)
	}
}

func TestStoredStatusFormatIsPinned(t *testing.T) {
	for golden, status := range map[string]job.Status{
		"": {},
		"08031001180122160802108e99a6e5b7331a0563726173682204626f6f6d2a01ff308e99a6e5b73338f6a0a6e5b73340dea8a6e5b733" +
			"4a0168520d088e99a6e5b73312046c696e655a0f09000000000000e03f120468616c66": fullStatus(),
	} {
		if got := hex.EncodeToString(status.Encode()); got != golden {
			t.Errorf("got  %s\nwant %s", got, golden)
		}
		data, _ := hex.DecodeString(golden)
		wantStatusBack(t, data, status)
	}
}

func TestStatusWithBadTextKeepsItsCounts(t *testing.T) {
	with := func(s string) job.Status {
		return job.Status{
			Attempts: 2, Host: s, Errors: []job.Failure{{Cause: job.Cause(s), Message: s}},
			Logs: []job.LogLine{{Text: s}}, Progress: &job.Progress{Message: s},
		}
	}
	bad := with("\xff")
	wantStatusBack(t, bad.Encode(), with("\uFFFD"))
}

func TestHistoryKeepsTheNewestWithinBounds(t *testing.T) {
	var s job.Status
	if s.LastError() != (job.Failure{}) {
		t.Error("a new status has an error")
	}
	long := strings.Repeat("x", 2*job.MaxErrorBytes)
	for i := 1; i <= 250; i++ {
		s.AddError(job.Failure{Attempt: i, Message: long})
		s.AddLog(job.LogLine{At: storedAt.AddDate(0, 0, i), Text: long})
	}
	if len(s.Errors) != job.MaxErrors || s.Errors[0].Attempt != 241 || s.LastError().Attempt != 250 || len(s.LastError().Message) > job.MaxErrorBytes {
		t.Errorf("kept %d errors from attempt %d", len(s.Errors), s.Errors[0].Attempt)
	}
	if len(s.Logs) != job.MaxLogLines || !s.Logs[0].At.Equal(storedAt.AddDate(0, 0, 151)) || len(s.Logs[0].Text) > job.MaxLogLineBytes {
		t.Errorf("kept %d lines from %s", len(s.Logs), s.Logs[0].At)
	}
	a, b := s, s
	a.AddError(job.Failure{Message: "a"})
	b.AddError(job.Failure{Message: "b"})
	if a.LastError().Message != "a" || s.LastError().Attempt != 250 {
		t.Error("adding an error changed a copy")
	}
}

func FuzzDecodeStatus(f *testing.F) {
	full := fullStatus()
	f.Add(full.Encode())
	f.Add([]byte("\x22\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := job.DecodeStatus(data)
		if err != nil {
			return
		}
		encoded := s.Encode()
		if s.Progress != nil {
			// Encoding cleans the message.
			again, _ := job.DecodeStatus(encoded)
			s.Progress.Message = again.Progress.Message
		}
		wantStatusBack(t, encoded, s)
	})
}
