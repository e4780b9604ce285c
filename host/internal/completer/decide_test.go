package completer

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func newAnswer(outcome protocol.Outcome, delay *int64) pool.Outcome {
	return pool.Outcome{Ending: pool.Answered, Result: &protocol.Result{Outcome: outcome, Delay: delay, Error: []byte("boom")}}
}

func TestDecide(t *testing.T) {
	queue := config.Queue{MaxAttempts: 3, MaxLost: 5, Backoff: job.Backoff{Initial: time.Second, Factor: 2}}
	done, failed := newAnswer(protocol.Outcome_OUTCOME_DONE, nil), newAnswer(protocol.Outcome_OUTCOME_FAILED, nil)
	crash := pool.Outcome{Ending: pool.Failed, Cause: job.CauseCrash}
	type summary struct {
		Event                                   event.Kind
		Action                                  adapters.Action
		Delay                                   time.Duration
		DropBody, Charged                       bool
		Cause                                   job.Cause
		Attempts, Lost, Consecutive, Interrupts int
	}
	retry := func(attempts int, delay time.Duration, cause job.Cause) summary {
		return summary{Event: event.JobFailed, Action: adapters.Retry, Charged: true, Delay: delay, Attempts: attempts, Cause: cause}
	}
	dead := func(attempts int) summary {
		return summary{Event: event.JobDead, Action: adapters.Dead, Charged: true, Attempts: attempts, Cause: job.CauseError}
	}

	for name, test := range map[string]struct {
		body     job.Body
		status   job.Status
		outcome  pool.Outcome
		inOutage bool
		expected summary
	}{
		"a success is deleted": {outcome: done, expected: summary{Event: event.JobDone, Action: adapters.Delete, Attempts: 1}},
		"a success is kept": {
			body: job.Body{Keep: time.Minute}, outcome: done,
			expected: summary{Event: event.JobDone, Action: adapters.Done, Delay: time.Minute, Attempts: 1},
		},
		"only a caller's id is kept": {
			body: job.Body{Named: true}, outcome: done,
			expected: summary{Event: event.JobDone, Action: adapters.Done, Delay: job.IDRetention, DropBody: true, Attempts: 1},
		},
		"a failure backs off":      {status: job.Status{Attempts: 1}, outcome: failed, expected: retry(2, 2*time.Second, job.CauseError)},
		"the last attempt is dead": {status: job.Status{Attempts: 2}, outcome: failed, expected: dead(3)},
		"the job's own policy": {
			body:   job.Body{MaxAttempts: job.Unlimited, Backoff: &job.Backoff{Delays: []time.Duration{time.Hour}}},
			status: job.Status{Attempts: 99}, outcome: failed, expected: retry(100, time.Hour, job.CauseError),
		},
		"a negative delay is none": {outcome: newAnswer(protocol.Outcome_OUTCOME_FAILED, new(int64(-5))), expected: retry(1, 0, job.CauseError)},
		"a permanent error":        {outcome: newAnswer(protocol.Outcome_OUTCOME_PERMANENT, nil), expected: dead(1)},
		"an OOM kill of a command": {
			outcome:  pool.Outcome{Ending: pool.Answered, Result: &protocol.Result{Outcome: protocol.Outcome_OUTCOME_FAILED, OutOfMemory: true}},
			expected: retry(1, time.Second, job.CauseMemory),
		},
		"a snooze is uncharged and resets the losses": {
			status: job.Status{Attempts: 2, Lost: 3, ConsecutiveLost: 3}, outcome: newAnswer(protocol.Outcome_OUTCOME_SNOOZE, new(int64(7))),
			expected: summary{Event: event.JobSnoozed, Action: adapters.Retry, Delay: 7, Attempts: 2, Lost: 3},
		},
		"a failure resets the losses": {status: job.Status{ConsecutiveLost: 4}, outcome: failed, expected: retry(1, time.Second, job.CauseError)},
		"a crash is charged":          {status: job.Status{ConsecutiveLost: 1}, outcome: crash, expected: retry(1, time.Second, job.CauseCrash)},
		"an isolated job that crashes stays isolated": {
			status: job.Status{ConsecutiveLost: 4}, outcome: crash,
			expected: summary{Event: event.JobFailed, Action: adapters.Retry, Charged: true, Delay: time.Second, Attempts: 1, Cause: job.CauseCrash, Consecutive: 2},
		},
		"a release changes nothing": {
			status: job.Status{Attempts: 2, ConsecutiveLost: 2}, outcome: pool.Outcome{Ending: pool.Released},
			expected: summary{Event: event.JobReleased, Action: adapters.Release, Attempts: 2, Consecutive: 2},
		},
		"an interruption is counted": {
			status: job.Status{Interruptions: 16}, outcome: pool.Outcome{Ending: pool.Interrupted},
			expected: summary{Event: event.JobReleased, Action: adapters.Release, Interrupts: 17},
		},
		"a shared crash is a loss": {
			outcome: pool.Outcome{Ending: pool.Crashed}, expected: summary{Event: event.JobReleased, Action: adapters.Release, Consecutive: 1},
		},
		"an expired lease is a loss": {
			outcome:  pool.Outcome{Ending: pool.LeaseExpired},
			expected: summary{Event: event.JobLost, Action: adapters.Release, Cause: job.CauseLost, Lost: 1, Consecutive: 1},
		},
		"the last loss is dead": {
			status: job.Status{ConsecutiveLost: 4}, outcome: pool.Outcome{Ending: pool.LeaseExpired},
			expected: summary{Event: event.JobDead, Action: adapters.Dead, Cause: job.CauseLost, Lost: 1, Consecutive: 5},
		},
		"an outage does not count toward max_lost": {
			status: job.Status{ConsecutiveLost: 4}, outcome: pool.Outcome{Ending: pool.LeaseExpired}, inOutage: true,
			expected: summary{Event: event.JobLost, Action: adapters.Release, Cause: job.CauseLost, Lost: 1, Consecutive: 4},
		},
		"a cancel": {outcome: pool.Outcome{Ending: pool.Aborted}, expected: summary{Event: event.JobDead, Action: adapters.Dead, Cause: job.CauseCancelled}},
	} {
		in := decisionInput{queue: &queue, body: &test.body, status: test.status, outcome: test.outcome, inOutage: test.inOutage, now: time.Now(), random: 0.5}
		got := decide(&in)
		s := got.Status
		actual := summary{got.event, got.action, got.delay, got.dropBody, got.charged, s.LastError().Cause, s.Attempts, s.Lost, s.ConsecutiveLost, s.Interruptions}
		if diff := cmp.Diff(test.expected, actual) + cmp.Diff(test.status, in.status); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
