package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

// Run is one run of a job by the test plugin.
type Run struct {
	script.Entry
	// Ended is zero if the run has not returned.
	Ended time.Time
}

// Runs returns every run so far, in the order in which they started.
func (f *Fleet) Runs() []Run {
	f.t.Helper()
	entries, err := script.ReadLedger(f.Path("ledger"))
	f.Must(err)
	type key struct {
		pid int
		id  string
	}
	var runs []Run
	latest := map[key]int{}
	for _, e := range entries {
		if e.End {
			runs[latest[key{e.PID, e.ID}]].Ended = e.At
		} else {
			latest[key{e.PID, e.ID}] = len(runs)
			runs = append(runs, Run{Entry: e})
		}
	}
	return runs
}

// RunsByID groups [Fleet.Runs] by job.
func (f *Fleet) RunsByID() map[string][]Run {
	byID := map[string][]Run{}
	for _, run := range f.Runs() {
		byID[run.ID] = append(byID[run.ID], run)
	}
	return byID
}

// AwaitRun waits until the job has started for the nth time, and returns that run.
func (f *Fleet) AwaitRun(id string, n int) Run {
	f.t.Helper()
	var runs []Run
	poll.Until(f.t, fmt.Sprintf("job %s has started %d times", id, n), func() bool {
		runs = f.RunsByID()[id]
		return len(runs) >= n
	})
	return runs[n-1]
}

// AwaitEnded waits until a run of each job has returned.
func (f *Fleet) AwaitEnded(ids ...string) {
	f.t.Helper()
	poll.Until(f.t, fmt.Sprintf("%d jobs have ended", len(ids)), func() bool {
		byID := f.RunsByID()
		return !slices.ContainsFunc(ids, func(id string) bool {
			return !slices.ContainsFunc(byID[id], func(run Run) bool { return !run.Ended.IsZero() })
		})
	})
}

// WantRanOnce fails the test unless each job has run exactly once, as attempt 1.
func (f *Fleet) WantRanOnce(ids ...string) {
	f.t.Helper()
	byID := f.RunsByID()
	for _, id := range ids {
		if runs := byID[id]; len(runs) != 1 || runs[0].Attempt != 1 {
			f.t.Fatalf("job %s should have run once, as attempt 1: %+v", id, runs)
		}
	}
}
