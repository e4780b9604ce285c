package pool

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// sendControl sends a message that holds no job, and so can always be encoded.
func (w *worker) sendControl(message *protocol.HostMessage) { _ = w.process.Send(message) }

// sendTasks passes tasks to the plugin, apart from those that must not start.
func (w *worker) sendTasks(tasks []*Task, now int64) {
	tasks = slices.DeleteFunc(tasks, func(t *Task) bool {
		switch {
		case t.abortAt.Load() != 0:
			w.reject(t, Outcome{Ending: Aborted})
		case isDue(t.Owner.KillTime(), now):
			w.reject(t, Outcome{Ending: Released})
		default:
			return false
		}
		return true
	})
	// An assignment fits one window, but a concurrent worker may get several at once.
	for len(tasks) > 0 {
		count := 0
		for bytes := 0; count < len(tasks) && bytes < maxWindowBytes; count++ {
			bytes += len(tasks[count].Job.Payload)
		}
		w.sendWindow(tasks[:count], now)
		tasks = tasks[count:]
	}
}

func (w *worker) sendWindow(tasks []*Task, now int64) {
	w.lastWindow++
	window := &protocol.Window{Sequence: w.lastWindow, Deadline: now + int64(windowDeadline), Jobs: make([]*protocol.Job, len(tasks))}
	var killAt int64
	if len(w.open) > 0 {
		killAt = w.shimDeadline
	}
	for i, t := range tasks {
		w.lastTicket++
		t.Job.Ticket, t.run, window.Jobs[i] = w.lastTicket, run{sentAt: now}, t.Job
		killAt = earliest(killAt, t.Owner.KillTime())
	}
	if !isDeadlineUsable(w.shimDeadline, killAt, now) {
		w.setShimDeadline(killAt, now)
	}
	if err := w.process.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Window{Window: window}}); err != nil {
		w.rejectUnencodable(tasks, err)
		return
	}

	w.mu.Lock()
	for _, t := range tasks {
		w.open[t.Job.Ticket] = t
		w.openBytes += len(t.Job.Payload)
	}
	w.mu.Unlock()
	w.handleWorkStarted(now)
	w.runner.trackWindow(window, tasks, now)
}

// rejectUnencodable fails the jobs that kept a window from being encoded, such as one
// whose id is not UTF-8, and requeues the others.
func (w *worker) rejectUnencodable(tasks []*Task, windowErr error) {
	for _, t := range tasks {
		if _, err := proto.Marshal(t.Job); err != nil || len(tasks) == 1 {
			w.reject(t, Outcome{Ending: Failed, Cause: job.CauseUnreadable, Message: fmt.Sprintf("the job cannot be sent to its plugin: %v", windowErr)})
		} else {
			w.update.requeued = append(w.update.requeued, t)
			w.update.unstartedCount++
		}
	}
}
