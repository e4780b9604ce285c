package sdk

import (
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// verdict is an error that says what is to become of the job. Where several wrap
// one another, the outermost holds.
type verdict struct {
	error
	outcome protocol.Outcome
	delay   *int64
	// interrupted and outOfMemory qualify the outcome FAILED.
	interrupted, outOfMemory bool
}

func (v *verdict) Unwrap() error { return v.error }

// Permanent marks err as one that no retry will mend: the job is dead at once.
// It returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &verdict{error: err, outcome: protocol.Outcome_OUTCOME_PERMANENT}
}

// RetryAfter fails the attempt, and has the next wait for delay in place of the
// queue's backoff. It returns nil if err is nil.
func RetryAfter(err error, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return &verdict{error: err, outcome: protocol.Outcome_OUTCOME_FAILED, delay: new(int64(max(delay, 0)))}
}

// Snooze says that the job is not ready. It runs again after delay, at the cost
// of no attempt.
func Snooze(delay time.Duration) error {
	err := fmt.Errorf("snoozed for %s", delay)
	return &verdict{error: err, outcome: protocol.Outcome_OUTCOME_SNOOZE, delay: new(int64(max(delay, 0)))}
}

// Interrupted marks err as caused by the host's shutdown or by a fault of the machine,
// not by the job. The host releases the job without counting an attempt. It returns
// nil if err is nil.
func Interrupted(err error) error {
	if err == nil {
		return nil
	}
	return &verdict{error: err, outcome: protocol.Outcome_OUTCOME_FAILED, interrupted: true}
}

// OutOfMemory fails the attempt with the cause "memory", for a child process that the
// kernel's OOM killer ended. It returns nil if err is nil.
func OutOfMemory(err error) error {
	if err == nil {
		return nil
	}
	return &verdict{error: err, outcome: protocol.Outcome_OUTCOME_FAILED, outOfMemory: true}
}

type settingError struct{ setting, problem string }

func (e *settingError) Error() string { return e.setting + " " + e.problem }

// BadSetting is an error for [Validator] to return about one setting. The text
// follows its name: BadSetting("quality", "must be at most %d", 100).
func BadSetting(name, format string, args ...any) error {
	return &settingError{setting: name, problem: fmt.Sprintf(format, args...)}
}

// problems lists each error that Validate joined.
func problems(err error) []*protocol.Problem {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*protocol.Problem
		for _, each := range joined.Unwrap() {
			all = append(all, problems(each)...)
		}
		return all
	}
	problem := &protocol.Problem{Message: text.Valid(err.Error())}
	if bad, ok := errors.AsType[*settingError](err); ok {
		problem.Setting = text.Valid(bad.setting)
	}
	return []*protocol.Problem{problem}
}
