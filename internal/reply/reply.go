// Package reply holds the JSON that commands print and the HTTP API answers with,
// so that the two cannot differ.
package reply

import (
	"slices"
	"time"

	"github.com/hostler-dev/hostler/client"
)

// Receipt is a job that is stored. Line is set if it came from JSON Lines.
type Receipt struct {
	Line      int    `json:"line,omitempty"`
	Queue     string `json:"queue"`
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate"`
}

// Change is what was done to many jobs.
type Change struct {
	Queue  string `json:"queue"`
	DryRun bool   `json:"dry_run"`
	client.Tally
}

// Cancelled is a job that was cancelled or, if Pending, will be once it is claimed.
type Cancelled struct {
	Queue   string `json:"queue"`
	ID      string `json:"id"`
	Pending bool   `json:"pending"`
}

// Paused is a queue or a schedule that was paused or resumed.
type Paused struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
}

// Fired is a schedule that was fired by hand, and its job.
type Fired struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Pruned counts the stale hosts that were removed.
type Pruned struct {
	Pruned int `json:"pruned"`
}

// Ping is how a backend answered.
type Ping struct {
	Backend string   `json:"backend"`
	OK      bool     `json:"ok"`
	Server  string   `json:"server,omitempty"`
	Seconds float64  `json:"seconds"`
	Risks   []string `json:"risks,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// NewPing describes health.
func NewPing(health client.Health) Ping {
	ping := Ping{Backend: health.Backend, OK: health.Err == nil, Server: health.Server, Seconds: health.Took.Seconds(), Risks: health.Risks}
	if health.Err != nil {
		ping.Error = health.Err.Error()
	}
	return ping
}

// Schedule is one entry in a list of schedules.
type Schedule struct {
	Name     string `json:"name"`
	Queue    string `json:"queue,omitempty"`
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	// State is active, paused, ended or refused.
	State   string    `json:"state"`
	Paused  bool      `json:"paused"`
	Added   bool      `json:"added"`
	Next    time.Time `json:"next,omitzero"`
	Last    time.Time `json:"last,omitzero"`
	Runs    int       `json:"runs"`
	MaxRuns int       `json:"max_runs,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	Error   string    `json:"error,omitempty"`
}

// NewSchedule describes s.
func NewSchedule(s client.ScheduleInfo) Schedule {
	row := Schedule{
		Name: s.Name, Queue: s.Job.Queue, Cron: s.Cron, Timezone: s.Timezone, State: "active", Paused: s.Paused, Added: s.Added,
		Next: s.Next, Last: s.Last, Runs: s.Runs, MaxRuns: s.MaxRuns, Until: s.Until,
	}
	switch {
	case s.Err != nil:
		row.State, row.Error = "refused", s.Err.Error()
	case s.Paused:
		row.State = "paused"
	case s.Next.IsZero():
		row.State = "ended"
	}
	return row
}

// HostFilter selects the hosts to list. With both Stale and Stuck set, either is enough.
type HostFilter struct {
	Queue        string
	Stale, Stuck bool
}

// Rejects reports whether h is left out.
func (f HostFilter) Rejects(h client.Host) bool {
	if f.Queue != "" && !slices.Contains(h.Queues, f.Queue) {
		return true
	}
	return (f.Stale || f.Stuck) && (!f.Stale || !h.Stale) && (!f.Stuck || !h.Stuck())
}
