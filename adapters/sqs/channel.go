package sqs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// channel is one SQS queue, as a broker.Channel.
type channel struct {
	backend *backend
	name    string
	fifo    bool
	// bare says that other programs' messages are never searched for a header.
	bare bool
	// dead says that it holds dead jobs.
	dead bool
	// external is set if the user named the queue. Such a queue is never created.
	external bool
	// account is the queue's owner, or "" for the caller's own account.
	account string
	// source is set on a retry or dead queue, to the queue whose jobs it stores.
	source *channel
	known  atomic.Pointer[target]
	// skippedProbeCount is how many more receives from a FIFO queue ask for one message only.
	skippedProbeCount atomic.Int32
	// skipsShortPoll is set when a long poll has left every group of a FIFO queue probably
	// blocked. The next short poll then makes no request, unless this process has changed
	// the queue since. Its caller goes on to another long poll.
	skipsShortPoll atomic.Bool
}

// addChannel completes c and registers it for Ping, Migrate and Schema, until it is closed.
func (b *backend) addChannel(c *channel) *channel {
	c.backend, c.fifo = b, strings.HasSuffix(c.name, fifoSuffix)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.channels = append(b.channels, c)
	return c
}

func (c *channel) Close() error {
	b := c.backend
	b.mu.Lock()
	defer b.mu.Unlock()
	b.channels = slices.DeleteFunc(b.channels, func(other *channel) bool { return other == c })
	return nil
}

func (t *target) limit() int {
	return min(cmp.Or(int(t.raisedLimit.Load()), int(t.attributes.number("MaximumMessageSize")), maxMessage), maxMessage)
}

func (c *channel) Describe(ctx context.Context) (facts broker.Facts, err error) {
	err = c.use(ctx, true, func(t *target) error {
		if !c.backend.manual && !t.isResizeAttempted.Swap(true) {
			_ = c.matchSourceLimit(ctx, t) // most jobs fit regardless, and Ping reports the difference
		}
		limit := t.limit()
		facts = broker.Facts{
			Capacity: capacity(limit), Spare: spare, MetaRoom: computeMetaRoom,
			Room: func(data []byte) int { return room(limit, bodySize(data)) },
			Validate: func(m broker.Outgoing) error {
				_, _, err := encode(m, limit, c.fifo)
				return err
			},
		}
		return nil
	})
	return facts, err
}

func (c *channel) Send(ctx context.Context, messages []broker.Outgoing) (adapters.Errors, error) {
	defer c.skipsShortPoll.Store(false)
	errs := make(adapters.Errors, len(messages))
	err := c.use(ctx, true, func(t *target) error {
		entries, sizes := make([]types.SendMessageBatchRequestEntry, len(messages)), make([]int, len(messages))
		for i, m := range messages {
			entries[i], sizes[i], errs[i] = encode(m, t.limit(), c.fifo)
			entries[i].Id = entryID(i)
		}
		run := &batchRun{queueName: c.name, errs: errs, sizes: sizes}
		run.call = func(ctx context.Context, indexes []int) ([]types.BatchResultErrorEntry, error) {
			in := &awssqs.SendMessageBatchInput{QueueUrl: &t.url}
			for _, i := range indexes {
				in.Entries = append(in.Entries, entries[i])
			}
			out, err := t.api.SendMessageBatch(ctx, in)
			if err != nil {
				return nil, err
			}
			return out.Failed, nil
		}
		if !c.fifo {
			return run.runAll(ctx)
		}
		groups := make([]string, len(entries))
		for i := range entries {
			groups[i] = aws.ToString(entries[i].MessageGroupId)
		}
		return run.runOrdered(ctx, groups)
	})
	// Either rejection may mean that MaximumMessageSize has changed since it was read.
	if slices.ContainsFunc(errs, func(err error) bool {
		return getErrorCode(err) == "InvalidParameterValue" || c.source != nil && isFieldError(err)
	}) {
		c.known.Store(nil)
	}
	return orNil(errs), err
}

func (c *channel) Count(ctx context.Context) (adapters.Counts, error) {
	var a attributes
	err := c.use(ctx, false, func(t *target) (err error) {
		a, err = t.readAttributes(ctx)
		return err
	})
	if missing(err) && !c.external {
		err = nil
	}
	return adapters.Counts{
		Ready: a.number("ApproximateNumberOfMessages"), Delayed: a.number("ApproximateNumberOfMessagesDelayed"),
		Running: a.number("ApproximateNumberOfMessagesNotVisible"), Watchers: adapters.Unknown,
	}, err
}
