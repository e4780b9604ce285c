package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
)

// ErrOutcomeUnknown marks a failure after which the job may be stored all the
// same, as when a connection breaks before the reply. After any other error it is
// not stored. A job with an id of the caller's can safely be sent again.
var ErrOutcomeUnknown = errors.New("the job may or may not be stored")

// Enqueued is what became of one job.
type Enqueued struct {
	// ID is the stored job's. For a held unique key it is the holder's, and is empty
	// if the backend does not know that.
	ID string
	// Duplicate says that nothing was added, because the id is stored already or an
	// unfinished job holds the unique key.
	Duplicate bool
	Err       error
}

// Enqueue durably stores one job. The error is the result's Err. If ctx has an
// OpenTelemetry span, the job's runs become its children, here as in a batch.
//
// Calls made while others are on their way share a request, so many goroutines
// reach nearly the rate of [Client.EnqueueBatch] and a lone one is never held up.
func (c *Client) Enqueue(ctx context.Context, j job.Job) (Enqueued, error) {
	result := Enqueued{ID: j.ID}
	if q, push, err := c.prepare(&j, tracing.FromContext(ctx), time.Now(), false); err != nil {
		result.Err = err
	} else {
		result = outcome(&push, c.pushCoalesced(ctx, q, push))
	}
	return result, result.Err
}

// EnqueueBatch stores any number of jobs, for any queues, and returns what became
// of each. The jobs of a queue are stored in order. A refused job does not stop
// the others, but once a request for a queue fails its later jobs are not sent.
func (c *Client) EnqueueBatch(ctx context.Context, jobs []job.Job) []Enqueued {
	return c.enqueueAll(ctx, jobs, c.push, false)
}

// Publish is [Client.EnqueueBatch] for follow-ups, whose ids only guard against repeats.
// Where a queue cannot refuse a repeated id, the job is stored without that guard. A
// server that is out of space accepts follow-ups if it can.
func (c *Client) Publish(ctx context.Context, jobs []job.Job) []Enqueued {
	return c.enqueueAll(ctx, jobs, c.push, true)
}

// ValidateBatch stores nothing, and returns nil if [Client.Publish] would reject none of
// jobs. Otherwise it returns one error per job, nil for an acceptable one. [Refused] is
// true of a rejection; any other error means that the server could not be asked.
func (c *Client) ValidateBatch(ctx context.Context, jobs []job.Job) []error {
	validate := func(ctx context.Context, q *queue, pushes []adapters.Push) (adapters.Errors, error) {
		if validator, ok := q.Queue.(adapters.PushValidator); ok {
			return request(ctx, c, validator.ValidatePush, pushes)
		}
		return nil, nil
	}
	var errs adapters.Errors
	for i, result := range c.enqueueAll(ctx, jobs, validate, true) {
		errs.Set(i, len(jobs), result.Err)
	}
	return errs
}

// EnqueueIn is [Client.EnqueueBatch] inside the caller's transaction, as wrapped by
// the database's adapter: the jobs exist only if it commits. The error is the first
// among the results, and on it the caller will usually roll back.
func (c *Client) EnqueueIn(ctx context.Context, tx adapters.Transaction, jobs ...job.Job) ([]Enqueued, error) {
	results := c.enqueueAll(ctx, jobs, func(ctx context.Context, q *queue, pushes []adapters.Push) (adapters.Errors, error) {
		return tx.Push(ctx, q.Queue, pushes)
	}, false)
	for _, result := range results {
		if result.Err != nil {
			return results, result.Err
		}
	}
	return results, nil
}

// prepare checks and encodes j. With followUp, a queue need not guard its id.
func (c *Client) prepare(j *job.Job, span tracing.Carrier, now time.Time, followUp bool) (*queue, adapters.Push, error) {
	q, err := c.queue(j.Queue)
	if err != nil {
		return nil, adapters.Push{}, err
	}
	limits := q.Limits()
	guarded := limits.IDs
	limits.IDs = guarded || followUp
	if err := CheckJob(limits, *j); err != nil {
		return nil, adapters.Push{}, err
	}
	body := job.NewBody(*j, now)
	body.Named = body.Named && guarded
	if limits.Options {
		body.Meta = span.AddTo(body.Meta)
	} else {
		body.Meta = nil // which was at most trace context
	}
	data, err := body.Encode(c.options.Keys)
	push := adapters.Push{ID: body.ID, Body: data, Named: body.Named, FollowUp: followUp, Unique: j.Unique, Priority: j.Priority}
	if limits.Delay {
		push.Delay, push.At = j.Delay, j.At
	}
	return q, push, err
}

// push makes one request, and says so if its failure leaves the outcome open.
func (c *Client) push(ctx context.Context, q *queue, pushes []adapters.Push) (adapters.Errors, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	errs, err := request(ctx, c, q.Push, pushes)
	if err != nil && !errors.Is(err, adapters.ErrFormat) {
		err = outcomeUnknown(err)
	}
	for i, itemErr := range errs {
		if errors.Is(itemErr, adapters.ErrRequestFailed) {
			errs[i] = outcomeUnknown(itemErr)
		}
	}
	return errs, err
}

func outcomeUnknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }

func outcome(push *adapters.Push, err error) Enqueued {
	if err == nil {
		return Enqueued{ID: push.ID}
	}
	if errors.Is(err, adapters.ErrDuplicate) {
		// A generated id can only have met itself, sent twice after a lost reply.
		return Enqueued{ID: push.ID, Duplicate: push.Named}
	}
	if held, ok := errors.AsType[*adapters.UniqueError](err); ok {
		return Enqueued{ID: held.Holder, Duplicate: true}
	}
	return Enqueued{ID: push.ID, Err: err}
}
