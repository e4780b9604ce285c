package pool

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const violationPrefix = "plugin broke the protocol: it "

// receive acts on a message, and trusts nothing in it.
func (w *worker) receive(message *protocol.PluginMessage, now int64) {
	if w.killReason == reasonProtocol {
		return
	}
	for _, note := range message.Notes {
		if note.Ticket == 0 || note.Ticket > w.lastTicket {
			w.killForViolation("sent a note for the unknown ticket %d", note.Ticket)
			return
		}
		// A note may arrive after its job's result.
		if t := w.open[note.Ticket]; t != nil {
			w.markStarted(t, now)
			t.run.noteCount++
			if tail, ok := note.Note.(*protocol.Note_OutputTail); ok {
				t.run.outputTail = tail.OutputTail
			} else {
				t.Owner.Noted(note)
			}
		}
	}
	w.runner.receiveResults(message, now)
}

func (w *worker) killForViolation(format string, args ...any) {
	w.kill(reasonProtocol, violationPrefix+fmt.Sprintf(format, args...))
}

func (w *worker) killForUnexpectedResult(result *protocol.Result) {
	w.killForViolation("sent a result for ticket %d, which was not running", result.Ticket)
}

// handleResult finishes t, unless t was cancelled: then it records the reply and returns
// false. averageTime is the run time of a task whose own start was not observed.
func (w *worker) handleResult(t *Task, result *protocol.Result, now int64, averageTime time.Duration) bool {
	if result.UsedScratch {
		w.process.RemoveScratch(result.Ticket)
	}
	if result.Retire {
		w.retire(reasonRetired)
	}
	outcome := Outcome{Ending: Answered, Result: result, Ran: averageTime}
	if t.run.startedAt != 0 {
		outcome.Ran = time.Duration(now - t.run.sentAt)
	}
	if fault := ResultFault(result); fault != "" {
		// The other jobs in the process are unaffected, so they may finish.
		w.retire(reasonProtocol)
		w.violation = violationPrefix + "sent " + fault
		outcome = Outcome{Ending: Failed, Cause: job.CauseCrash, Message: w.violation, Ran: outcome.Ran}
	} else if result.Outcome == protocol.Outcome_OUTCOME_FAILED && (result.Interrupted || w.ranOutOfSpace(result)) {
		outcome.Ending, outcome.Result = Interrupted, nil
		if !w.shutdownNotified {
			w.reportFault(errors.New(text.Clean(string(result.Error), job.MaxErrorBytes)))
		}
	}
	if t.run.cancelReason != "" {
		t.run.reply = outcome.Result
		return false
	}
	w.finish(t, outcome)
	return true
}

// ranOutOfSpace reports whether a job failed on a temporary directory that is still full
// now that the job's own scratch files are gone.
func (w *worker) ranOutOfSpace(result *protocol.Result) bool {
	mentionsSpace := result.UsedScratch || bytes.Contains(result.Error, []byte("space left on device"))
	return mentionsSpace && w.pool.launcher.CheckResources() != nil
}

// reportFault retires the worker for a fault of the machine. Its replacement is started with backoff.
func (w *worker) reportFault(err error) {
	if w.retireReason != reasonRetired {
		w.pool.logger.Error("worker cannot run jobs; will try again", "pid", w.process.PID(), "error", hclog.Quote(err.Error()))
	}
	w.retire(reasonRetired)
	w.update.fault = err
}

// finishCancelled ends a task that was cancelled, whether or not it replied.
func (w *worker) finishCancelled(t *Task, now int64, lastStderr string) {
	outcome := Outcome{Ending: Aborted, Ran: time.Duration(now - t.run.sentAt)}
	switch reply := t.run.reply; {
	case t.run.cancelReason == reasonTimeout:
		outcome.Ending, outcome.Cause = Failed, job.CauseTimeout
		outcome.Message = fmt.Sprintf("timed out after %s", w.getTimeout(t))
		if len(reply.GetError()) > 0 {
			outcome.Message += ": " + text.Clean(string(reply.Error), job.MaxErrorBytes)
		} else {
			outcome.Message += t.formatOutputTail()
		}
		outcome.Message += lastStderr
	case reply.GetOutcome() == protocol.Outcome_OUTCOME_DONE:
		outcome.Ending, outcome.Result = Answered, reply
	case t.abortAt.Load() == 0:
		outcome.Ending = Interrupted
	}
	w.finish(t, outcome)
}

// ResultFault says what is wrong with a result, or "" if nothing is.
func ResultFault(r *protocol.Result) string {
	followUpBytes := 0
	for _, followUp := range r.FollowUps {
		followUpBytes += len(followUp.GetJob()) + len(followUp.GetPayload())
	}
	switch {
	case r.Outcome < protocol.Outcome_OUTCOME_DONE || r.Outcome > protocol.Outcome_OUTCOME_SNOOZE:
		return fmt.Sprintf("a result with the unknown outcome %d", r.Outcome)
	case len(r.Output) > job.MaxResult:
		return fmt.Sprintf("an output of %d bytes; the limit is %d", len(r.Output), job.MaxResult)
	case len(r.FollowUps) > protocol.MaxFollowUps:
		return fmt.Sprintf("%d follow-up jobs; the limit is %d", len(r.FollowUps), protocol.MaxFollowUps)
	case followUpBytes > protocol.MaxFollowUpBytes:
		return fmt.Sprintf("%d bytes of follow-up jobs; the limit is %d", followUpBytes, protocol.MaxFollowUpBytes)
	}
	return ""
}
