package sqs

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// leaseCeiling is the time after which a lease is no longer renewed. Receipts from one
// interval share it, and so one timer.
type leaseCeiling struct {
	at time.Time
	// reached ends at that time, so that the host kills a job before SQS delivers it again.
	reached context.Context
}

// getLeaseCeiling returns the ceiling of a message that was requested at the given time.
// It is 1 to 2 minutes before SQS's limit, which allows for the latency of a renewal.
func (b *backend) getLeaseCeiling(requestedAt time.Time) *leaseCeiling {
	interval := max(b.maxLease/720, 2*time.Second)
	latest := requestedAt.Add(b.maxLease - interval)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ceiling == nil || b.ceiling.at.After(latest) || latest.Sub(b.ceiling.at) > interval {
		reached, cancel := context.WithCancel(context.Background())
		time.AfterFunc(time.Until(latest), cancel)
		b.ceiling = &leaseCeiling{at: latest, reached: reached}
	}
	return b.ceiling
}

// receipt is a broker.Handle. SQS may honour one that has lapsed, even if another
// consumer has the message by then, so such a one is never sent.
type receipt struct {
	handle  string
	ceiling *leaseCeiling
	// lapsed is by when the lease has surely run out, and nil once it was returned.
	lapsed atomic.Pointer[time.Time]
}

func (r *receipt) Broken() context.Context { return r.ceiling.reached }

// hold notes that the server has just granted a lease.
func (r *receipt) hold(lease time.Duration) {
	lapsed := time.Now().Add(lease)
	r.lapsed.Store(&lapsed)
}

// Touch leaves a returned message as it is: SQS cannot take it back, but still deletes
// it by its latest receipt. A lease that would pass its ceiling is extended up to that.
func (c *channel) Touch(ctx context.Context, handles []broker.Handle, lease time.Duration) (adapters.Errors, error) {
	return c.setVisibility(ctx, handles, leaseSeconds(lease))
}

func (c *channel) Return(ctx context.Context, handles []broker.Handle) (adapters.Errors, error) {
	return c.setVisibility(ctx, handles, 0)
}

func (c *channel) setVisibility(ctx context.Context, handles []broker.Handle, seconds int32) (adapters.Errors, error) {
	errUnchanged := errors.New("needs no request")
	now := time.Now()
	skipped, timeouts := make(adapters.Errors, len(handles)), make([]int32, len(handles))
	for i, handle := range handles {
		r := handle.(*receipt)
		timeouts[i] = min(seconds, int32(broker.RoundUp(r.ceiling.at.Sub(now))))
		switch lapsed := r.lapsed.Load(); {
		case lapsed == nil:
			skipped[i] = errUnchanged
		case now.After(*lapsed):
			skipped[i] = adapters.ErrStale
		case timeouts[i] < seconds && !lapsed.Before(r.ceiling.at):
			skipped[i] = errUnchanged
		}
	}
	errs, err := c.applyToReceipts(ctx, skipped, func(ctx context.Context, t *target, indexes []int) ([]types.BatchResultErrorEntry, error) {
		in := &awssqs.ChangeMessageVisibilityBatchInput{QueueUrl: &t.url}
		for _, i := range indexes {
			in.Entries = append(in.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: entryID(i), ReceiptHandle: &handles[i].(*receipt).handle, VisibilityTimeout: timeouts[i],
			})
		}
		out, err := t.api.ChangeMessageVisibilityBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
	if err != nil {
		return nil, err
	}
	for i, handle := range handles {
		switch r := handle.(*receipt); {
		case errors.Is(errs[i], errUnchanged):
			errs[i] = nil
		case errs[i] != nil:
		case seconds == 0:
			r.lapsed.Store(nil)
		default:
			r.hold(time.Duration(timeouts[i]) * time.Second)
		}
	}
	return orNil(errs), nil
}

// applyToReceipts sends the items whose element of skipped is nil, and returns an
// element for every item. The receipts of a queue that has been deleted are stale.
func (c *channel) applyToReceipts(
	ctx context.Context, skipped adapters.Errors, call func(context.Context, *target, []int) ([]types.BatchResultErrorEntry, error),
) (errs adapters.Errors, err error) {
	defer c.skipsShortPoll.Store(false)
	err = c.use(ctx, false, func(t *target) error {
		errs = slices.Clone(skipped)
		run := &batchRun{queueName: c.name, errs: errs}
		run.call = func(ctx context.Context, indexes []int) ([]types.BatchResultErrorEntry, error) {
			return call(ctx, t, indexes)
		}
		return run.runAll(ctx)
	})
	if missing(err) {
		return slices.Repeat(adapters.Errors{adapters.ErrStale}, len(skipped)), nil
	}
	return errs, err
}

func (c *channel) Delete(ctx context.Context, handles []broker.Handle) (adapters.Errors, error) {
	tokens := make([]string, len(handles))
	for i, handle := range handles {
		tokens[i] = handle.(*receipt).handle
	}
	return c.delete(ctx, tokens)
}

func (c *channel) delete(ctx context.Context, handles []string) (adapters.Errors, error) {
	skipped := make(adapters.Errors, len(handles))
	errs, err := c.applyToReceipts(ctx, skipped, func(ctx context.Context, t *target, indexes []int) ([]types.BatchResultErrorEntry, error) {
		in := &awssqs.DeleteMessageBatchInput{QueueUrl: &t.url}
		for _, i := range indexes {
			in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: entryID(i), ReceiptHandle: &handles[i]})
		}
		out, err := t.api.DeleteMessageBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
	if err != nil {
		return nil, err
	}
	return orNil(errs), nil
}

// fifoChannel is a broker.Pinner.
type fifoChannel struct{ *channel }

func (fifoChannel) Pin(handle broker.Handle) (string, time.Time) {
	r := handle.(*receipt)
	return r.handle, r.ceiling.at
}

func (c fifoChannel) Unpin(ctx context.Context, tokens []string) (adapters.Errors, error) {
	return c.delete(ctx, tokens)
}
