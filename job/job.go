// Package job is the vocabulary that producers, hosts and plugins share: a job,
// its limits, its stored and JSON forms, and its signature.
package job

import "time"

// Job is a unit of work as a producer describes it. Only Queue is required.
type Job struct {
	Queue string
	// ID names the job within its queue, and is generated if empty. Pushing an
	// id that is still stored adds nothing.
	ID string
	// Unique allows at most one unfinished job with this key in the queue.
	Unique string
	// Kind names the handler inside the queue's executor.
	Kind string
	Meta map[string]string
	// Payload reaches the plugin byte for byte.
	Payload []byte

	// Delay or At, not both, holds the job back.
	Delay time.Duration
	At    time.Time
	// Expires or ExpiresIn, not both, is when the job dies if it has not started.
	Expires   time.Time
	ExpiresIn time.Duration
	// Priority orders jobs within the queue, higher first.
	Priority int

	// Timeout overrides the executor's.
	Timeout time.Duration
	// MaxAttempts overrides the queue's. Use [Unlimited] for no limit.
	MaxAttempts int
	// Backoff overrides the queue's.
	Backoff *Backoff
	// Keep overrides how long the queue keeps the finished job and its result.
	Keep time.Duration
}

// Unlimited as [Job.MaxAttempts] retries for ever. In JSON and HCL it is written 0.
const Unlimited = -1

// IDRetention is how long an id that the producer chose outlasts its job's
// success, so that a push whose reply was lost can be repeated.
const IDRetention = 10 * time.Minute

// State is where a stored job is in its life.
type State string

// The states of a job. Done and Dead are final; the rest are unfinished.
const (
	Delayed State = "delayed"
	Ready   State = "ready"
	Running State = "running"
	Done    State = "done"
	Dead    State = "dead"
)

// States lists every state in the order of a job's life.
func States() []State { return []State{Delayed, Ready, Running, Done, Dead} }

// Final reports whether a job in this state will not run unless it is revived.
func (s State) Final() bool { return s == Done || s == Dead }
