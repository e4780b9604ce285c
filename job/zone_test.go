package job_test

import (
	"testing"
	"time"

	"github.com/hostler-dev/hostler/job"
)

// A time is read back in UTC, so its own zone must not decide whether it is valid.
func TestLatestTimeIsTheSameInEveryZone(t *testing.T) {
	end := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, hours := range []int{-5, 0, 5} {
		zone := time.FixedZone("", hours*3600)
		last, past := job.Job{Queue: "q", Expires: end.Add(-time.Second).In(zone)}, job.Job{Queue: "q", Expires: end.In(zone)}
		if last.Validate() != nil || past.Validate() == nil {
			t.Errorf("UTC%+d: the last second gives %v, and the next %v", hours, last.Validate(), past.Validate())
		}
	}
}
