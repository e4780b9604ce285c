package pool

import (
	"time"

	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// neighbourTimeout is how long the other jobs of a process have to finish, once one has
// ignored its timeout and kill_grace.
const neighbourTimeout = 10 * time.Second

// concurrentRunner tracks a process that starts each job as it arrives.
type concurrentRunner struct{ *worker }

func (r concurrentRunner) trackWindow(_ *protocol.Window, tasks []*Task, now int64) {
	for _, t := range tasks {
		r.markStarted(t, now)
	}
}

func (r concurrentRunner) receiveResults(message *protocol.PluginMessage, now int64) {
	if len(message.Results) == 0 {
		return
	}
	var totalTime time.Duration
	for _, result := range message.Results {
		t := r.open[result.Ticket]
		if t == nil {
			r.killForUnexpectedResult(result)
			return
		}
		totalTime += time.Duration(now - t.run.sentAt)
		if !r.handleResult(t, result, now, 0) {
			r.finishCancelled(t, now, "")
		}
	}
	r.update.perTask = max(1, totalTime/time.Duration(len(message.Results)))
	r.handleWorkFinished(now)
	if r.retireReason != "" {
		r.wakeBy(now) // only tasks that ignore their timeout may be left
	}
}

func (concurrentRunner) hasWindow() bool { return false }

func (concurrentRunner) checkDeadlines(int64) {}

func (concurrentRunner) confirmRunning(*Task, int64) bool { return true }

func (r concurrentRunner) getKillTime(t *Task) int64 {
	for _, other := range r.open {
		if other.run.cancelReason == "" {
			return earliest(t.run.graceEndsAt+int64(neighbourTimeout), t.abortAt.Load())
		}
	}
	return t.run.graceEndsAt
}

func (concurrentRunner) recoverResults(exit launch.Exit, _ int64) func(*Task) progress {
	return inferProgress(exit)
}
