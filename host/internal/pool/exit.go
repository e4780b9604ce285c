package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// progress is how far a task had come when its process died.
type progress uint8

const (
	// progressNone: it was sent to a dead process, or was queued behind a job that started.
	progressNone progress = iota
	// progressReceived: the process died before starting any job of the task's window.
	progressReceived
	// progressStarted: it was, or may have been, running.
	progressStarted
)

// inferProgress is for a process without a journal.
func inferProgress(exit launch.Exit) func(*Task) progress {
	return func(t *Task) progress {
		if t.run.sentAt < exit.At {
			return progressStarted
		}
		return progressNone
	}
}

// exitEvidence is what is known of a task that had no result when its process died.
type exitEvidence struct {
	reason    reason
	progress  progress
	isolation Isolation
	// concurrent says that the process ran jobs concurrently, and alone that it had no other task.
	concurrent, alone bool
	// leaseExpired says that the task's own kill time has passed.
	leaseExpired bool
	machineFault bool
}

// attributeExit returns the task's ending, or 0 if it is to be requeued.
func attributeExit(e exitEvidence) Ending {
	crashed := e.reason == reasonCrash || e.reason == reasonKillMemory || e.reason == reasonProtocol || e.reason == reasonStalled
	switch {
	case e.progress == progressNone, e.progress == progressReceived && (!crashed || e.machineFault):
		return 0
	case e.progress == progressReceived && e.isolation != Exclusive:
		return Crashed
	case crashed && e.concurrent && (e.isolation == NotIsolated || !e.alone):
		return Crashed
	case crashed:
		return Failed
	case e.reason == reasonLease && e.leaseExpired:
		return LeaseExpired
	}
	return Interrupted
}

// handleExit ends the tasks of a process whose whole tree is gone.
func (w *worker) handleExit() {
	exit, now := w.process.Exit(), protocol.Now()
	why, cause := w.explainExit(exit)
	getProgress := w.runner.recoverResults(exit, now)
	// Checked before the process's own files are removed, which may free the space.
	var fault error
	if cause != "" {
		fault = w.pool.launcher.CheckResources()
	}
	evidence := exitEvidence{reason: why, concurrent: w.concurrent, alone: len(w.open) == 1, machineFault: fault != nil}
	failure := Outcome{Ending: Failed, Cause: job.CauseCrash, Message: cause + exit.LastStderr}
	if why == reasonKillMemory {
		failure.Cause = job.CauseMemory
	}
	for _, ticket := range slices.Sorted(maps.Keys(w.open)) {
		t := w.open[ticket]
		evidence.progress, evidence.isolation, evidence.leaseExpired = getProgress(t), t.Isolation, isDue(t.Owner.KillTime(), now)
		outcome := Outcome{Ending: attributeExit(evidence)}
		if outcome.Ending == Failed {
			outcome = failure
			outcome.Message = cause + t.formatOutputTail() + exit.LastStderr
		} else if outcome.Ending != 0 && outcome.Ending != LeaseExpired && t.abortAt.Load() != 0 {
			outcome.Ending = Aborted
		}
		switch {
		case t.run.cancelReason != "":
			w.finishCancelled(t, now, exit.LastStderr)
		case outcome.Ending == 0:
			w.requeue(t)
		case evidence.progress == progressReceived:
			w.removeTask(t, 0)
			w.reject(t, outcome)
		default:
			outcome.Ran = time.Duration(now - t.run.sentAt)
			w.finish(t, outcome)
		}
	}
	w.process.Close()

	stopped := event.Event{Kind: event.WorkerStopped, PID: w.process.PID(), Reason: string(why)}
	if cause == "" {
		w.pool.logger.Debug("worker stopped", "pid", stopped.PID, "reason", why, "jobs", w.jobsDone)
	} else {
		stopped.Error = failure.Message
		w.pool.logger.Warn("worker died", "pid", stopped.PID, "reason", why, "error", cause)
	}
	w.pool.emit(stopped)
	if fault != nil {
		w.reportFault(fault)
	}
	w.exited, w.retireReason, w.update.capacityFreed = true, why, true
}

// explainExit returns no cause for a worker that was stopped as planned, or for a task
// whose own outcome explains it.
func (w *worker) explainExit(exit launch.Exit) (why reason, cause string) {
	switch {
	case exit.Lapsed || w.killReason == reasonLease:
		return reasonLease, "plugin was killed because a lease was about to expire"
	case w.killReason != "":
		return w.killReason, w.violation
	case w.exitBy != 0:
		return w.retireReason, cmp.Or(w.violation, exit.Fault)
	case exit.OutOfMemory:
		return reasonKillMemory, exit.Cause
	case exit.Fault != "":
		return reasonProtocol, exit.Fault
	}
	return reasonCrash, exit.Cause
}
