package pool

import (
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Task is one job in the pool, from Submit until its owner's Finished.
type Task struct {
	// Job is what the plugin sees. The pool sets its Ticket and enforces its Timeout.
	Job       *protocol.Job
	Isolation Isolation
	Owner     Owner

	// abortAt is when an aborted task is to be killed, or 0.
	abortAt atomic.Int64
	// The pool's lock guards position. The worker that holds the task owns the rest.
	position      position
	run           run
	startReported bool
}

// Isolation says what a task may share a process or a window with.
type Isolation uint8

const (
	// NotIsolated tasks share both with each other.
	NotIsolated Isolation = iota
	// Isolated tasks go first, get a window each, and share a process only with each other.
	Isolated
	// Exclusive is Isolated, where the caller submits no other isolated task meanwhile.
	// The task is therefore charged even if its process dies before starting it.
	Exclusive
)

// position locates a task in the pool: in a list, with a worker, or neither.
type position struct {
	sequence       uint64
	submittedAt    int64
	list           *taskList
	previous, next *Task
	worker         *worker
}

// run is a task's state on one worker. Times are on protocol.Now's clock, and 0 if unset.
type run struct {
	sentAt, startedAt int64
	// The task is cancelled at timeoutAt, and may then run until graceEndsAt.
	timeoutAt, graceEndsAt int64
	// cancelReason is why it was cancelled, and reply what it then answered.
	cancelReason reason
	reply        *protocol.Result
	noteCount    uint32
	// outputTail is the latest end of its output that the job reported.
	outputTail []byte
}

// Owner is told what becomes of a task. Started, Noted and Finished never overlap for
// one task, are called with no lock of the pool held, and must return quickly.
type Owner interface {
	// KillTime is when, on protocol.Now's clock, the task must be dead because its lease
	// is about to expire, or 0 for never. The task is not started after that time, and
	// is killed at it even if the host is frozen. It may be called concurrently.
	KillTime() int64
	// Started is called when the task is known to have started, which inside a
	// window may be just before Finished.
	Started()
	// Noted passes on a log line, progress, or a request to stop the host.
	Noted(note *protocol.Note)
	// Finished is called exactly once, and last. The run has ended by then.
	Finished(outcome Outcome)
}

// Ending is the way in which a task left the pool. A task that was merely queued
// behind a crash stays in the pool.
type Ending uint8

const (
	// Answered means that the plugin sent a result in time.
	Answered Ending = iota + 1
	// Failed means that the task caused a crash or a kill.
	Failed
	// Released means that the task never started.
	Released
	// Interrupted means that a drain, a fault of the machine or the kill of another task stopped it.
	Interrupted
	// Crashed means that its process died, and that another task may be the cause.
	Crashed
	// Aborted means that Abort stopped it.
	Aborted
	// LeaseExpired means that it was running at its kill time.
	LeaseExpired
)

// Outcome is how a task ended.
type Outcome struct {
	Ending Ending
	// Result is set with Answered. Its outcome is a known one and its sizes are
	// within the protocol's limits.
	Result *protocol.Result
	// Cause and Message are set with Failed. The message names the signal, exit
	// code or limit, and ends with the last of the plugin's stderr.
	Cause   job.Cause
	Message string
	// Ran is how long it ran; within a window, the window's average.
	Ran time.Duration
}

// finishedTask is a task whose owner has yet to be told its outcome.
type finishedTask struct {
	task    *Task
	outcome Outcome
}

// taskList holds waiting tasks in the order of their submission. It is linked
// through the tasks themselves, so that nothing is allocated for each.
type taskList struct {
	first, last  *Task
	count, bytes int
}

// add takes constant time for the newest task, and for the oldest.
func (l *taskList) add(t *Task) {
	previous, next := l.last, (*Task)(nil)
	if previous != nil && previous.position.sequence > t.position.sequence {
		for next = l.first; next.position.sequence < t.position.sequence; {
			next = next.position.next
		}
		previous = next.position.previous
	}
	t.position.list = l
	l.link(previous, t)
	l.link(t, next)
	l.count++
	l.bytes += len(t.Job.Payload)
}

func (l *taskList) remove(t *Task) {
	l.link(t.position.previous, t.position.next)
	t.position.list, t.position.previous, t.position.next = nil, nil, nil
	l.count--
	l.bytes -= len(t.Job.Payload)
}

// link makes next follow previous. Nil stands for either end of the list.
func (l *taskList) link(previous, next *Task) {
	if previous == nil {
		l.first = next
	} else {
		previous.position.next = next
	}
	if next == nil {
		l.last = previous
	} else {
		next.position.previous = previous
	}
}

// formatOutputTail returns the text to append to the error of a task that has no result.
func (t *Task) formatOutputTail() string {
	if len(t.run.outputTail) == 0 {
		return ""
	}
	return ": " + text.Clean(string(t.run.outputTail), job.MaxErrorBytes)
}
