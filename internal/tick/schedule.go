// Package tick holds what hosts and clients must agree on about schedules: the job
// that a tick makes, and what is stored in a backend's state.
package tick

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/cron"
	"github.com/hostler-dev/hostler/job"
)

const (
	// DefaultGrace is how late a tick may fire unless its schedule says otherwise.
	DefaultGrace = time.Minute
	// MinGrace leaves a healthy host the time to fire a tick.
	MinGrace = time.Second
	// PushTimeout is how long after reading a cursor a host may still push its tick.
	PushTimeout = 20 * time.Second
)

// Schedule is client.Schedule, which documents the fields. The tags are the stored
// form of one that a program added.
type Schedule struct {
	Name     string        `json:"name"`
	Cron     string        `json:"cron"`
	Timezone string        `json:"timezone"`
	Job      job.Job       `json:"-"`
	Grace    time.Duration `json:"grace"`
	Overlap  bool          `json:"overlap,omitzero"`
	Until    time.Time     `json:"until,omitzero"`
	MaxRuns  int           `json:"max_runs,omitzero"`
}

// Plan is a schedule that has been checked, with its defaults filled in.
type Plan struct {
	Schedule
	// Added is set if a program added it, and not if a configuration declares it.
	Added     bool
	timetable cron.Timetable
}

func invalid(field, format string, args ...any) error {
	return &job.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Plan returns a *job.FieldError for the first field that is wrong.
func (s Schedule) Plan() (*Plan, error) { return s.buildPlan(cron.Parse) }

func (s Schedule) buildPlan(parseCron func(string, *time.Location) (cron.Timetable, error)) (*Plan, error) {
	s.Timezone, s.Grace = cmp.Or(s.Timezone, "UTC"), cmp.Or(s.Grace, DefaultGrace)
	s.Job.MaxAttempts = cmp.Or(s.Job.MaxAttempts, 1)
	switch {
	case job.CheckQueueName(s.Name) != nil:
		return nil, invalid("name", `must be 1 to %d letters, digits, "_" and, after the first, "-" and "."`, job.MaxQueueName)
	case s.Grace < MinGrace || s.Grace > job.MaxDuration:
		return nil, invalid("grace", "must be between %s and 10 years", MinGrace)
	case s.MaxRuns < 0:
		return nil, invalid("max_runs", "cannot be negative")
	case s.Job.ID != "":
		return nil, invalid("id", "cannot be set, since each tick has its own")
	case !s.Job.At.IsZero():
		return nil, invalid("at", "cannot be set, since each tick has its own")
	case !s.Job.Expires.IsZero():
		return nil, invalid("expires", "must be a duration, which counts from each tick")
	}
	zone, err := cron.Zone(s.Timezone)
	if err != nil {
		return nil, invalid("timezone", "%v", err)
	}
	timetable, err := parseCron(s.Cron, zone)
	if err != nil {
		return nil, invalid("cron", "%v", err)
	}
	if err := s.Job.Validate(); err != nil {
		return nil, err
	}
	return &Plan{Schedule: s, timetable: timetable}, nil
}

// Fits returns a *job.FieldError if a queue lacks what firing relies on. The
// fields of the job are checked as any job's are.
func (s Schedule) Fits(limits adapters.Limits) error {
	switch {
	case !limits.IDs || !limits.Options:
		return invalid("queue", "%q cannot refuse a repeated id, as raw queues cannot, so hosts would each fire every tick", s.Job.Queue)
	case !s.Overlap && !limits.Unique:
		return invalid("overlap", "must be true, since queue %q cannot hold unique keys", s.Job.Queue)
	case Retention(s.Grace) > 0 && !limits.Keep:
		return invalid("grace", "must be at most %s, since queue %q cannot keep finished jobs", job.IDRetention/2, s.Job.Queue)
	}
	return nil
}

// Retention is how long a tick's job must be kept for its id to outlast the grace
// and a push on its way. It is 0 if every id is kept that long.
func Retention(grace time.Duration) time.Duration {
	if keep := grace + job.IDRetention/2; keep > job.IDRetention {
		return min(keep, job.MaxDuration)
	}
	return 0
}

// JobAt returns the job of the tick at the given instant.
func (p *Plan) JobAt(instant time.Time) job.Job {
	j := p.Job
	j.ID = p.Name + "@" + instant.UTC().Format(time.RFC3339Nano)
	j.Keep = max(j.Keep, Retention(p.Grace))
	if j.ExpiresIn != 0 {
		j.Expires, j.ExpiresIn = instant.Add(j.ExpiresIn), 0
	}
	// The store then refuses an overlapping tick atomically, even a store that cannot
	// show unfinished jobs. A key of the job's own does the same.
	if !p.Overlap && j.Unique == "" {
		j.Unique = "schedule:" + p.Name
	}
	return j
}

// Next returns the first tick after the given instant for a schedule that has made
// runs jobs, or the zero time if it has ended.
func (p *Plan) Next(after time.Time, runs int) time.Time {
	next := p.timetable.Next(after)
	if p.MaxRuns > 0 && runs >= p.MaxRuns || !p.Until.IsZero() && next.After(p.Until) {
		return time.Time{}
	}
	return next
}
