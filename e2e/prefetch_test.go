package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestPrefetchIsBoundedByBytes(t *testing.T) {
	t.Parallel()
	// A host holds one job that is on its way to the worker, 16 MiB that wait, and one more claim.
	const large, mostHeld = 10, 1 + 2 + 1
	f := harness.NewFleet(t, harness.Redis, harness.Setup{Executor: "workers = 1"})
	// Quick jobs give the host an appetite for many more than there are large ones.
	f.DoMany(300, script.Script{})
	blocker := f.Do(script.Script{Await: f.Path("go")})
	for range large {
		f.Add(job.Job{Payload: []byte(strings.Repeat("x", job.MaxPayload))})
	}
	f.Start()
	var blocked time.Time
	poll.Until(t, "the host has had time to fetch what it will", func() bool {
		if held := large - f.Counts(harness.Queue).Ready; held > mostHeld {
			t.Fatalf("the host holds %d large jobs", held)
		}
		if blocked.IsZero() && len(f.RunsByID()[blocker]) > 0 {
			blocked = time.Now()
		}
		return !blocked.IsZero() && time.Since(blocked) > 2*time.Second
	})
}
