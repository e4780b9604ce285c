package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
)

// CheckJob returns a [*job.FieldError] if j is invalid, or sets a field that a
// queue with these limits cannot honour.
func CheckJob(limits adapters.Limits, j job.Job) error {
	if err := j.Validate(); err != nil {
		return err
	}
	const needsState = `; a backend with state = "NAME" can`
	switch {
	case limits.MaxPayload > 0 && len(j.Payload) > limits.MaxPayload:
		problem := fmt.Sprintf("is %d bytes; this queue's limit is %d", len(j.Payload), limits.MaxPayload)
		return &job.FieldError{Field: "payload", Problem: problem}
	case !limits.Options && option(&j) != "":
		return unsupported(option(&j), "stores only the payload")
	case !limits.IDs && j.ID != "":
		return unsupported("id", "cannot refuse a repeated one"+needsState)
	case !limits.Unique && j.Unique != "":
		return unsupported("unique", "cannot hold the key"+needsState)
	case !limits.Keep && j.Keep != 0:
		return unsupported("keep", "cannot keep finished jobs"+needsState)
	case !limits.Priority && j.Priority != 0:
		return unsupported("priority", "cannot order jobs by it")
	case !limits.Delay && j.Delay != 0:
		return unsupported("delay", "cannot hold a new job back")
	case !limits.Delay && j.At.After(time.Now()):
		return unsupported("at", "cannot hold a new job back")
	}
	return nil
}

// option names the first field of j that only a whole stored body can carry.
func option(j *job.Job) string {
	switch {
	case j.Kind != "":
		return "kind"
	case tracing.HasMore(j.Meta):
		return "meta"
	case j.ExpiresIn != 0 || !j.Expires.IsZero():
		return "expires"
	case j.Timeout != 0:
		return "timeout"
	case j.MaxAttempts != 0:
		return "max_attempts"
	case j.Backoff != nil:
		return "backoff"
	case j.Keep != 0:
		return "keep"
	}
	return ""
}

func unsupported(field, reason string) error {
	return &job.FieldError{Field: field, Problem: "cannot be set on this queue, which " + reason}
}

// Refused reports whether err blames the job itself, so that sending it again
// cannot succeed.
func Refused(err error) bool {
	_, badField := errors.AsType[*job.FieldError](err)
	_, badQueue := errors.AsType[*UnknownQueueError](err)
	return badField || badQueue
}
