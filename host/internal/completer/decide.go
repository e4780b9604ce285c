package completer

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/isolation"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Transition is a job's next state. The functions in this file compute one, and change nothing.
type Transition struct {
	Status job.Status
	event  event.Kind
	// reason says why a job was released.
	reason   string
	action   adapters.Action
	delay    time.Duration
	dropBody bool
	// charged is set if the run used an attempt and failed.
	charged bool
}

// Release returns a job to its queue uncharged: in its position, or due after delay.
func Release(status job.Status, reason string, delay time.Duration) Transition {
	t := Transition{Status: status, event: event.JobReleased, reason: reason, action: adapters.Release, delay: delay}
	if delay > 0 {
		t.action = adapters.Retry
	}
	return t
}

// MarkDead makes a job dead without charging an attempt.
func MarkDead(status job.Status, cause job.Cause, message string, now time.Time) Transition {
	status.Bury(cause, message, now)
	return Transition{Status: status, event: event.JobDead, action: adapters.Dead}
}

// MarkDeadAsLost is [MarkDead] for a job that has reached max_lost.
func MarkDeadAsLost(status job.Status, now time.Time) Transition {
	message := fmt.Sprintf("its worker was lost %d times in a row (max_lost); the job may be what kills its host", status.ConsecutiveLost)
	return MarkDead(status, job.CauseLost, message, now)
}

// AddLostLeases returns status with count expired leases in its total and its errors.
func AddLostLeases(status job.Status, count int, now time.Time) job.Status {
	if count > 0 {
		status.Lost += count
		status.AddError(job.Failure{
			Attempt: status.Attempts + 1, At: now, Cause: job.CauseLost,
			Message: "its worker was lost: the host died, froze or could not reach the backend, and the lease expired",
		})
	}
	return status
}

// decisionInput is everything that the end of a run is judged by.
type decisionInput struct {
	queue   *config.Queue
	body    *job.Body
	status  job.Status
	outcome pool.Outcome
	// inOutage says that the lease's renewals were failing.
	inOutage bool
	now      time.Time
	// random is uniform in [0, 1).
	random float64
}

func decide(in *decisionInput) Transition {
	status, policy := in.status, isolation.Policy{MaxLost: in.queue.MaxLost}
	switch in.outcome.Ending {
	case pool.Released:
		return Release(status, event.ReasonNotStarted, 0)
	case pool.Interrupted:
		status.Interruptions++
		return Release(status, event.ReasonInterrupted, 0)
	case pool.Crashed:
		status.ConsecutiveLost++
		return Release(status, event.ReasonProcessCrash, 0)
	case pool.Aborted:
		return MarkDead(status, job.CauseCancelled, job.CancelledMessage, in.now)
	case pool.LeaseExpired:
		// If the receipt is still valid, the store has not counted this expiry.
		if status = AddLostLeases(status, 1, in.now); !in.inOutage {
			if status.ConsecutiveLost++; policy.IsExhausted(status.ConsecutiveLost) {
				return MarkDeadAsLost(status, in.now)
			}
		}
		return Transition{Status: status, event: event.JobLost, action: adapters.Release}
	}

	status.ConsecutiveLost, status.Finished = 0, in.now
	switch result := in.outcome.Result; result.GetOutcome() {
	case protocol.Outcome_OUTCOME_DONE:
		return decideSuccess(in, status)
	case protocol.Outcome_OUTCOME_SNOOZE:
		return Transition{Status: status, event: event.JobSnoozed, action: adapters.Retry, delay: getRequestedDelay(result)}
	}
	if CrashedItsProcess(in.outcome) && in.status.ConsecutiveLost >= policy.GetThreshold() {
		// Isolation has identified this job, so its retries do not crash other jobs again.
		status.ConsecutiveLost = policy.GetThreshold()
	}
	return decideFailure(in, status)
}

// CrashedItsProcess reports whether the job was charged for the death of its process.
func CrashedItsProcess(outcome pool.Outcome) bool {
	return outcome.Ending == pool.Failed && (outcome.Cause == job.CauseCrash || outcome.Cause == job.CauseMemory)
}

func decideSuccess(in *decisionInput, status job.Status) Transition {
	status.Attempts++
	status.Result, status.ResultTruncated = in.outcome.Result.Output, in.outcome.Result.OutputTruncated
	t := Transition{Status: status, event: event.JobDone, action: adapters.Done, delay: cmp.Or(in.body.Keep, in.queue.KeepDone)}
	if in.body.Named {
		t.dropBody, t.delay = t.delay == 0, max(t.delay, job.IDRetention)
	} else if t.delay == 0 {
		t.action = adapters.Delete
	}
	return t
}

func decideFailure(in *decisionInput, status job.Status) Transition {
	status.Attempts++
	result, failure := in.outcome.Result, job.Failure{Attempt: status.Attempts, At: in.now, Cause: in.outcome.Cause, Message: in.outcome.Message}
	if result != nil {
		if failure.Cause, failure.Message = job.CauseError, string(result.Error); result.OutOfMemory {
			failure.Cause = job.CauseMemory
		}
	}
	status.AddError(failure)
	t := Transition{Status: status, event: event.JobFailed, action: adapters.Retry, charged: true}
	maxAttempts := cmp.Or(in.body.MaxAttempts, in.queue.MaxAttempts)
	switch {
	case result.GetOutcome() == protocol.Outcome_OUTCOME_PERMANENT, maxAttempts != job.Unlimited && status.Attempts >= maxAttempts:
		t.event, t.action = event.JobDead, adapters.Dead
	case result != nil && result.Delay != nil:
		t.delay = getRequestedDelay(result)
	default:
		t.delay = cmp.Or(in.body.Backoff, &in.queue.Backoff).Delay(status.Attempts, in.random)
	}
	return t
}

func getRequestedDelay(result *protocol.Result) time.Duration {
	return min(max(time.Duration(result.GetDelay()), 0), job.MaxDuration)
}

// toChange returns the transition as the store takes it.
func (t *Transition) toChange(receipt adapters.Receipt) adapters.Change {
	change := adapters.Change{Receipt: receipt, Action: t.action, Delay: t.delay, DropBody: t.dropBody}
	if t.dropBody {
		// Only the id is to be kept, so the result and the logs are not.
		change.Status = (&job.Status{Attempts: t.Status.Attempts, Finished: t.Status.Finished, UnknownFields: t.Status.UnknownFields}).Encode()
	} else if t.action != adapters.Delete {
		change.Status = t.Status.Encode()
	}
	return change
}
