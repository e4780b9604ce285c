package job_test

import (
	"bytes"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

func TestResultTruncatedSurvivesStorageAndJSON(t *testing.T) {
	for _, expected := range []bool{false, true} {
		stored := job.Status{Result: []byte("x"), ResultTruncated: expected}
		status, err := job.DecodeStatus(stored.Encode())
		if err != nil {
			t.Fatal(err)
		}
		encoded := job.Info{Queue: "q", State: job.Done, Status: status}.AppendJSON(nil)
		var decoded job.Info
		if err := decoded.UnmarshalJSON(encoded); err != nil {
			t.Fatal(err)
		}
		if decoded.Status.ResultTruncated != expected || bytes.Contains(encoded, []byte(`"result_truncated":true`)) != expected {
			t.Errorf("ResultTruncated = %t from %s, expected %t", decoded.Status.ResultTruncated, encoded, expected)
		}
	}
}
