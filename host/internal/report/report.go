// Package report turns a host's job and backend events into its log: a line for
// each until that would flood it, and then summaries.
package report

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/text"
)

const (
	// Each kind of event gets this many lines in a period, so that a flood of
	// successes does not hide the failures.
	maxLines = 250
	// sampleLines is what it gets after a period that was a flood.
	sampleLines = 3
	period      = 5 * time.Second
	// maxError is how much of an error a line shows. The job's record has the rest.
	maxError = 1000
)

type line struct {
	level   hclog.Level
	message string
}

// jobInterrupted stands for the JobReleased events that deserve a warning.
const jobInterrupted event.Kind = "job.interrupted"

var jobLines = map[event.Kind]line{
	event.JobLogged:   {hclog.Info, "job log"},
	event.JobDone:     {hclog.Info, "job done"},
	event.JobFailed:   {hclog.Warn, "job failed"},
	event.JobDead:     {hclog.Error, "job dead"},
	event.JobSnoozed:  {hclog.Info, "job snoozed"},
	event.JobReleased: {hclog.Info, "job released"},
	jobInterrupted:    {hclog.Warn, "job interrupted"},
	event.JobLost:     {hclog.Warn, "job's lease lost"},
}

// Reporter writes the log.
type Reporter struct {
	logger hclog.Logger

	mu    sync.Mutex
	kinds map[event.Kind]*tally
}

// tally is one kind of event in the current period.
type tally struct {
	line
	seen    int
	allowed int
	// unlogged counts by queue the events that got no line.
	unlogged map[string]int
}

// New returns a reporter, which needs [Reporter.Run].
func New(logger hclog.Logger) *Reporter {
	r := &Reporter{logger: logger, kinds: map[event.Kind]*tally{}}
	for kind, line := range jobLines {
		r.kinds[kind] = &tally{line: line, allowed: maxLines, unlogged: map[string]int{}}
	}
	return r
}

// Handle logs or counts one event.
func (r *Reporter) Handle(e *event.Event) {
	switch e.Kind {
	case event.JobStarted:
	case event.BackendDown:
		r.logger.Error("backend is failing; waiting for it", "backend", e.Backend, "error", hclog.Quote(e.Error))
	case event.BackendUp:
		r.logger.Info("backend is back", "backend", e.Backend)
	default:
		kind := e.Kind
		if kind == event.JobReleased && e.Reason == event.ReasonInterrupted {
			kind = jobInterrupted
		}
		if t := r.kinds[kind]; t != nil && r.admit(t, e.Queue) {
			r.logJob(t.line, e)
		}
	}
}

func (r *Reporter) admit(t *tally, queue string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.seen++; t.seen <= t.allowed {
		return true
	}
	t.unlogged[queue]++
	return false
}

func (r *Reporter) logJob(l line, e *event.Event) {
	// What jobs wrote is quoted, so that it cannot pass for a line of ours.
	fields := []any{"queue", e.Queue, "id", text.Line(e.JobID)}
	if e.JobKind != "" {
		fields = append(fields, "kind", text.Line(e.JobKind))
	}
	fields = append(fields, "attempt", e.Attempt)
	if e.Ran > 0 {
		fields = append(fields, "took", e.Ran.Round(time.Microsecond).String())
	}
	if e.Delay > 0 {
		fields = append(fields, "next_in", e.Delay.Round(time.Millisecond).String())
	}
	if e.Reason == event.ReasonInterrupted {
		fields = append(fields, "interruptions", e.Interruptions)
	} else if e.Reason != "" {
		fields = append(fields, "reason", e.Reason)
	}
	if e.Cause != "" {
		fields = append(fields, "cause", string(e.Cause), "error", hclog.Quote(text.Clean(e.Error, maxError)))
	}
	if e.Kind == event.JobLogged {
		fields = append(fields, "text", hclog.Quote(e.Text))
	}
	r.logger.Log(l.level, l.message, fields...)
}

// Run writes a summary after each period that needs one, and when ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		r.summarize()
	}
}

func (r *Reporter) summarize() {
	for _, kind := range slices.Sorted(maps.Keys(r.kinds)) {
		t := r.kinds[kind]
		r.mu.Lock()
		unlogged := t.unlogged
		if t.allowed = maxLines; t.seen > maxLines {
			t.allowed = sampleLines
		}
		t.seen, t.unlogged = 0, map[string]int{}
		r.mu.Unlock()
		for _, queue := range slices.Sorted(maps.Keys(unlogged)) {
			r.logger.Log(t.level, "summary", "queue", queue, "event", t.message, "count", unlogged[queue])
		}
	}
}
