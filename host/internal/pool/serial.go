package pool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// windowEndTimeout is how long a plugin may take to end a window in which nothing is running.
	windowEndTimeout = 10 * time.Second
	// notePollInterval is how soon to read the journal again for a result whose notes,
	// which come by the stream, have not all arrived.
	notePollInterval = 50 * time.Millisecond
	// A process has its job's timeout to start the job, within these bounds.
	minStartTimeout, maxStartTimeout = 2 * time.Second, 10 * time.Second
)

// serialRunner tracks a process that runs the jobs of one window in order. A plugin
// without a journal gets windows of one job.
type serialRunner struct {
	*worker
	window
}

type window struct {
	// sequence is 0 if no window is in flight.
	sequence uint64
	tickets  []uint64
	sentAt   int64
	// allowedCount is how many of the jobs may have run: the rest were requeued.
	// streamedCount and journalledCount count the results that came by each route.
	allowedCount, streamedCount, journalledCount int
	readJournalAt, endBy                         int64
	journalRead                                  bool
	// startedLate says that the process had not begun the window by its deadline, so
	// its duration measures the machine's load and not the jobs.
	startedLate bool
	// timePerJob is measured up to the deadline, which leaves out most of a slow last job.
	timePerJob time.Duration
}

func (r *serialRunner) trackWindow(sent *protocol.Window, tasks []*Task, now int64) {
	r.window = window{sequence: sent.Sequence, tickets: r.tickets[:0], sentAt: now, allowedCount: len(tasks)}
	for _, t := range tasks {
		r.tickets = append(r.tickets, t.Job.Ticket)
	}
	if r.process.Journal == nil {
		r.markStarted(tasks[0], now)
		return
	}
	r.readJournalAt = sent.Deadline + 1
	r.wakeBy(r.readJournalAt)
}

func (r *serialRunner) hasWindow() bool { return r.sequence != 0 }

func (r *serialRunner) receiveResults(message *protocol.PluginMessage, now int64) {
	averageTime := cmp.Or(r.timePerJob, r.computeAverage(r.streamedCount+len(message.Results), now))
	for _, result := range message.Results {
		if r.streamedCount >= r.allowedCount || result.Ticket != r.tickets[r.streamedCount] {
			r.killForUnexpectedResult(result)
			return
		}
		r.streamedCount++
		r.applyResult(result, now, averageTime)
	}
	switch message.EndsWindow {
	case 0:
		r.startEndTimer(now)
	case r.sequence:
		r.endWindow(now, time.Duration(message.Worked))
	default:
		r.killForViolation("ended window %d, which was not in flight", message.EndsWindow)
	}
}

// applyResult ignores a result that has already arrived by the other route.
func (r *serialRunner) applyResult(result *protocol.Result, now int64, averageTime time.Duration) {
	if t := r.open[result.Ticket]; t != nil && !r.handleResult(t, result, now, averageTime) {
		// The cancelled job has returned, but processes that it started may be alive.
		r.kill(t.run.cancelReason, "")
	}
}

func (r *serialRunner) applyJournalled(results []*protocol.Result, startedCount int, now int64) {
	for _, result := range results {
		r.applyResult(result, now, cmp.Or(r.timePerJob, r.computeAverage(startedCount, now)))
	}
}

func (r *serialRunner) computeAverage(jobCount int, now int64) time.Duration {
	return time.Duration(max(1, (now-r.sentAt)/int64(max(1, jobCount))))
}

// endWindow requeues the jobs that the plugin did not reach. workTime is how long it
// says that the others took, or 0.
func (r *serialRunner) endWindow(now int64, workTime time.Duration) {
	runCount := max(r.streamedCount, r.journalledCount)
	if runCount == 0 {
		r.killForViolation("ended a window without a result for its first job")
		return
	}
	r.requeueFrom(runCount)
	if len(r.open) > 0 { // a cancelled task, which finishes when the process is gone
		return
	}
	r.update.unstartedCount += len(r.tickets) - runCount
	r.update.perTask, r.update.capacityFreed = r.computeAverage(runCount, now), true
	if workTime > 0 {
		// On a busy machine the round trip alone can fill a window. Sized by that, windows
		// would shrink to one job, which loads the machine further.
		r.update.windowTask = min(r.update.perTask, max(1, workTime/time.Duration(runCount)))
	} else if !r.startedLate {
		r.update.windowTask = r.update.perTask
	}
	r.window = window{tickets: r.tickets}
	r.handleWorkFinished(now)
}

func (r *serialRunner) requeueFrom(index int) {
	for _, ticket := range r.tickets[index:] {
		if t := r.open[ticket]; t != nil && t.run.cancelReason == "" {
			r.requeue(t)
		}
	}
}

func (r *serialRunner) checkDeadlines(now int64) {
	if isDue(r.readJournalAt, now) {
		r.readJournal(now, true)
	}
	if isDue(r.endBy, now) {
		r.kill(reasonStalled, fmt.Sprintf("plugin did not end its window within %s of its last result", windowEndTimeout))
	}
	r.wakeBy(earliest(r.readJournalAt, r.endBy))
}

func (r *serialRunner) startEndTimer(now int64) {
	if r.hasWindow() && r.endBy == 0 && len(r.open) == 0 {
		r.endBy = now + int64(windowEndTimeout)
		r.wakeBy(r.endBy)
	}
}

// readJournal is called after the window's deadline. No job that the journal does not
// show as started can start any more, except the first, so the rest are requeued.
func (r *serialRunner) readJournal(now int64, waitForNotes bool) {
	journal, err := r.process.Journal.Read(r.sequence, r.tickets)
	if err != nil {
		r.kill(reasonProtocol, err.Error())
		return
	}
	startedCount := journal.Started()
	if !r.journalRead && len(r.tickets) > 1 && startedCount > 0 {
		r.timePerJob = r.computeAverage(startedCount, now)
		r.update.windowTask = r.timePerJob
	}
	r.startedLate = r.startedLate || startedCount == 0
	r.journalRead, r.readJournalAt, r.journalledCount = true, 0, len(journal.Results)
	r.allowedCount = min(r.allowedCount, max(1, startedCount))
	r.requeueFrom(r.allowedCount)
	if waitForNotes && slices.ContainsFunc(journal.Results, r.hasPendingNotes) {
		r.readJournalAt = now + int64(notePollInterval)
	} else {
		r.applyJournalled(journal.Results, startedCount, now)
	}

	if journal.Running {
		if t := r.open[r.tickets[len(journal.Results)]]; t != nil {
			r.markStarted(t, now)
		}
	} else if first := r.open[r.tickets[0]]; first != nil && len(journal.Results) == 0 {
		elapsed, timeout := time.Duration(now-r.sentAt), min(max(r.getTimeout(first), minStartTimeout), maxStartTimeout)
		if elapsed > timeout {
			r.kill(reasonStalled, fmt.Sprintf("plugin did not start a job within %s of being sent it", timeout))
		}
		r.readJournalAt = now + int64(min(elapsed/2, 100*time.Millisecond))
	}
	r.wakeBy(r.readJournalAt)
	r.startEndTimer(now)
}

func (r *serialRunner) hasPendingNotes(result *protocol.Result) bool {
	t := r.open[result.Ticket]
	return t != nil && t.run.noteCount < result.Notes
}

func (r *serialRunner) confirmRunning(t *Task, now int64) bool {
	if r.process.Journal == nil {
		return true
	}
	// Before the window's deadline, any of its jobs may be the one that is running.
	if !r.journalRead {
		return false
	}
	r.readJournal(now, false)
	return r.open[t.Job.Ticket] == t
}

func (*serialRunner) getKillTime(t *Task) int64 { return t.run.graceEndsAt }

func (r *serialRunner) recoverResults(exit launch.Exit, now int64) func(*Task) progress {
	infer := inferProgress(exit)
	if r.process.Journal == nil || !r.hasWindow() {
		r.window = window{}
		return infer
	}
	// The records before a damaged one are still valid.
	journal, _ := r.process.Journal.Read(r.sequence, r.tickets)
	r.applyJournalled(journal.Results, journal.Started(), now)
	startedCount, firstTicket := uint64(max(journal.Started(), r.streamedCount)), r.tickets[0]
	r.window = window{}
	return func(t *Task) progress {
		switch {
		case t.Job.Ticket < firstTicket+startedCount:
			return progressStarted
		case startedCount == 0 && infer(t) == progressStarted:
			return progressReceived
		}
		return progressNone
	}
}
