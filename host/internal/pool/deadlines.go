package pool

import (
	"cmp"
	"time"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// A timer that fires freezeThreshold late means that the host was frozen. What the plugin
// sent meanwhile then has freezeGrace to arrive before any job is considered late.
const freezeThreshold, freezeGrace = 250 * time.Millisecond, 50 * time.Millisecond

// deadlines holds a worker's time limits. They share one timer, which is left to fire
// even if its deadline no longer applies, so most windows never reset it.
type deadlines struct {
	timer         *time.Timer
	timerAt       int64
	inFreezeGrace bool

	// shimDeadline is what the shim was last told, and reviewLeasesAt when to update it.
	shimDeadline, reviewLeasesAt      int64
	checkKillMemoryAt                 int64
	checkMaxMemoryAt, maxMemoryReadAt int64
	replaceAt, maxAgeAt, maxIdleAt    int64
	// interruptAt is when to cancel the running tasks for a shutdown.
	interruptAt int64
	// exitBy is set once the plugin has been asked to exit.
	exitBy int64
}

// wakeBy makes the timer fire no later than at, unless at is 0.
func (d *deadlines) wakeBy(at int64) {
	if at = earliest(d.timerAt, at); at != d.timerAt {
		d.timerAt = at
		d.timer.Reset(time.Duration(at - protocol.Now()))
	}
}

// handleTimer enforces the deadlines that are due, and sets the timer for the rest.
func (w *worker) handleTimer(now int64) {
	lateness := time.Duration(now - w.timerAt)
	w.timerAt = 0
	if w.killReason != "" {
		return
	}
	if w.inFreezeGrace = lateness > freezeThreshold && !w.inFreezeGrace; w.inFreezeGrace {
		w.wakeBy(now + int64(freezeGrace))
		return
	}
	w.runner.checkDeadlines(now)
	w.checkTasks(now)
	w.checkLeases(now)
	w.checkMemory(now)
	w.checkRotation(now)
	if isDue(w.exitBy, now) {
		w.kill(w.retireReason, cmp.Or(w.violation, "plugin did not exit when asked, and was killed"))
	}
	for _, at := range []int64{w.reviewLeasesAt, w.checkKillMemoryAt, w.checkMaxMemoryAt, w.replaceAt, w.maxAgeAt, w.maxIdleAt, w.interruptAt, w.exitBy} {
		if at > now {
			w.wakeBy(at)
		}
	}
}

// checkTasks cancels the tasks that must stop, and kills the process for one that does
// not. Such a task stays open until then, so that it keeps its slot and its lease.
func (w *worker) checkTasks(now int64) {
	var next int64
	for _, t := range w.open {
		if t.run.cancelReason == "" && !w.cancelIfDue(t, now) {
			if t.run.timeoutAt > now {
				next = earliest(next, t.run.timeoutAt)
			}
			continue
		}
		t.run.graceEndsAt = earliest(t.run.graceEndsAt, t.abortAt.Load())
		killAt := t.run.graceEndsAt
		if isDue(killAt, now) {
			w.retire(t.run.cancelReason)
			killAt = w.runner.getKillTime(t)
		}
		if isDue(killAt, now) {
			w.kill(t.run.cancelReason, "")
			return
		}
		next = earliest(next, killAt)
	}
	if next != 0 {
		// Thousands of tasks that time out in succession are not scanned once for each.
		w.wakeBy(max(next, now+int64(time.Millisecond)))
	}
}

// cancelIfDue sends Cancel for a running task that must stop, and reports whether it did.
func (w *worker) cancelIfDue(t *Task, now int64) bool {
	var why reason
	var graceEndsAt int64
	switch {
	case t.abortAt.Load() != 0:
		why = reasonAborted
	case isDue(t.run.timeoutAt, now):
		why, graceEndsAt = reasonTimeout, now+int64(w.pool.executor.KillGrace)
	case isDue(w.interruptAt, now):
		why = reasonDrain // Drain kills it
	}
	if why == "" || !w.runner.confirmRunning(t, now) {
		return false
	}
	t.run.cancelReason, t.run.graceEndsAt = why, graceEndsAt
	w.sendControl(&protocol.HostMessage{Message: &protocol.HostMessage_Cancel{Cancel: &protocol.Cancel{Ticket: t.Job.Ticket}}})
	return true
}

// checkLeases passes renewals on to the shim, and clears the deadline of an idle worker.
func (w *worker) checkLeases(now int64) {
	if !isDue(w.reviewLeasesAt, now) {
		return
	}
	var killAt int64
	for _, t := range w.open {
		killAt = earliest(killAt, t.Owner.KillTime())
	}
	if isDue(killAt, now) {
		w.kill(reasonLease, "") // in case the shim is frozen
	} else {
		w.setShimDeadline(killAt, now)
	}
}

// setShimDeadline schedules reviews at shrinking intervals, since the worker is not
// notified of renewals.
func (w *worker) setShimDeadline(at, now int64) {
	if at != w.shimDeadline {
		w.shimDeadline = at
		w.process.SetDeadline(at)
	}
	if w.reviewLeasesAt = 0; at != 0 {
		w.reviewLeasesAt = now + max((at-now)/4, int64(2*time.Millisecond))
		w.wakeBy(w.reviewLeasesAt)
	}
}

// isDeadlineUsable reports whether the shim's current deadline suits tasks that must be
// dead by required: it is neither later than that, nor so early as to cut them short.
func isDeadlineUsable(current, required, now int64) bool {
	if required == 0 || current == 0 {
		return current == required
	}
	return current <= required && current-now >= (required-now)/2
}

// earliest returns the earlier of two times, of which 0 means never.
func earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// isDue reports whether a time, of which 0 means never, has passed.
func isDue(at, now int64) bool { return at != 0 && now >= at }
