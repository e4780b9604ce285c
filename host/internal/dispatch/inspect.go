package dispatch

import (
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/job"
)

// signatureError says that a job is intact but may not be run.
type signatureError struct{ error }

// readBody verifies a delivery's signature, and only then decodes its body. A body that
// is rejected is not returned, so nothing in it is acted on or passed on.
func readBody(queue *config.Queue, keys *job.Keys, d *adapters.Delivery) (job.Body, error) {
	isSigned := false
	if queue.Verify != config.VerifyOff {
		err := keys.Verify(d.Body)
		switch isSigned = err == nil; {
		case isSigned, errors.Is(err, job.ErrUnsigned) && queue.Verify == config.VerifyIfSigned:
		case errors.Is(err, job.ErrUnsigned), errors.Is(err, job.ErrBadSignature):
			return job.Body{}, signatureError{err}
		default:
			return job.Body{}, err
		}
	}
	body, err := job.DecodeBody(d.Body)
	if err == nil && isSigned && (body.Queue != queue.Name || body.ID != d.ID) {
		return job.Body{}, signatureError{fmt.Errorf("it was signed as job %q of queue %q", body.ID, body.Queue)}
	}
	return body, err
}

// isExpired reports whether a job has missed the deadline for its first start. A job whose
// lease expired was claimed in time, and an operator who retries an expired job means it to run.
func isExpired(body *job.Body, status *job.Status, expiredLeases int, now time.Time) bool {
	if body.Expires.IsZero() || !now.After(body.Expires) {
		return false
	}
	hasStarted := !status.Started.IsZero() || status.Attempts+status.Interruptions+status.Lost+expiredLeases > 0
	return !hasStarted && status.Revived.Before(body.Expires)
}
