// Package event describes what happens in a host, for programs that embed one.
package event

import (
	"time"

	"github.com/hostler-dev/hostler/job"
)

// Kind says what happened.
type Kind string

// An event that ends a job's run is sent once the store has recorded it.
const (
	JobStarted  Kind = "job.started"
	JobLogged   Kind = "job.logged"
	JobDone     Kind = "job.done"
	JobFailed   Kind = "job.failed" // and will be retried
	JobDead     Kind = "job.dead"
	JobSnoozed  Kind = "job.snoozed"
	JobReleased Kind = "job.released" // uncharged; Event.Reason says why
	JobLost     Kind = "job.lost"     // this host no longer holds its lease

	ScheduleFired   Kind = "schedule.fired"
	ScheduleSkipped Kind = "schedule.skipped" // the last tick's job is unfinished
	ScheduleMissed  Kind = "schedule.missed"  // later than its grace

	WorkerStarted     Kind = "worker.started"
	WorkerStartFailed Kind = "worker.start_failed"
	WorkerStopped     Kind = "worker.stopped"

	BackendDown Kind = "backend.down"
	BackendUp   Kind = "backend.up"

	HostStarted  Kind = "host.started"
	HostPaused   Kind = "host.paused"
	HostResumed  Kind = "host.resumed"
	HostReloaded Kind = "host.reloaded"
	HostDraining Kind = "host.draining"
	HostStopped  Kind = "host.stopped"
)

// The reasons of a [JobReleased] event.
const (
	// ReasonNotStarted: no worker took the job in time, or the host is stopping.
	ReasonNotStarted = "not_started"
	// ReasonInterrupted: a shutdown, a fault of the machine or the kill of another job stopped it.
	ReasonInterrupted = "interrupted"
	// ReasonProcessCrash: its process died, and another job may be the cause.
	ReasonProcessCrash = "process_crash"
	// ReasonUnpublished: the host stopped before it could store the job's follow-ups or hooks.
	ReasonUnpublished = "unpublished"
)

// Event is one thing that happened. Fields that do not apply to its kind are zero.
type Event struct {
	Kind Kind
	Time time.Time

	Backend  string
	Queue    string
	Executor string
	Schedule string

	JobID   string
	JobKind string
	Attempt int
	// Waited is how long the job was due before it was claimed, and Ran how long it ran.
	Waited, Ran time.Duration
	// Delay is how long until a failed or snoozed job is due again.
	Delay time.Duration
	Cause job.Cause
	// Interruptions counts the job's runs that ended with [ReasonInterrupted].
	Interruptions int

	// Tick is the instant that a schedule was due.
	Tick time.Time
	// PID is the plugin process.
	PID int
	// Reason is a short fixed word for why a job was released, or why a worker or the
	// host stopped, such as "max_jobs", "timeout" or "crash".
	Reason string
	Error  string
	// Text is the line that a job logged.
	Text string
}

// Handler is called on the goroutine where the event happened, by several at
// once. It must return quickly, since work waits for it.
type Handler func(Event)
