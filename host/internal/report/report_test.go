package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
)

func TestAFloodBecomesASummaryAndHidesNoFailure(t *testing.T) {
	var log strings.Builder
	r := New(hclog.New(&hclog.LoggerOptions{Output: &log}))
	period := func(done int) string {
		log.Reset()
		for range done {
			r.Handle(&event.Event{Kind: event.JobDone, Queue: "mail"})
		}
		r.Handle(&event.Event{Kind: event.JobDead, Queue: "mail"})
		r.summarize()
		return log.String()
	}
	for i, c := range []struct{ done, lines int }{{10_000, maxLines}, {10_000, sampleLines}, {2, 2}, {20, 20}} {
		text := period(c.done)
		summarized := strings.Contains(text, fmt.Sprint("count=", c.done-c.lines, "\n"))
		if strings.Count(text, "job done:") != c.lines || !strings.Contains(text, "job dead:") || summarized != (c.done > c.lines) {
			t.Fatalf("period %d:\n%s", i, text)
		}
	}
}

func TestAJobCannotForgeALine(t *testing.T) {
	var log strings.Builder
	const forged = "x\n2027-01-01T00:00:00Z [INFO] host stopped\x1b[2J\u202e"
	New(hclog.New(&hclog.LoggerOptions{Output: &log})).Handle(&event.Event{
		Kind: event.JobFailed, JobID: forged, JobKind: forged, Cause: job.CauseError, Error: forged,
	})
	if text := strings.TrimSuffix(log.String(), "\n"); strings.ContainsAny(text, "\n\x1b\u202e") {
		t.Errorf("logged %q", text)
	}
}
