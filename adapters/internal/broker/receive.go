package broker

import (
	"context"
	"time"
)

// retryIdleInterval is for how long an empty receive from the Retry channel makes another
// unnecessary while Main has jobs, on a server with Limits.Approximate.
const retryIdleInterval = time.Second

// received is a leased message that has not been delivered yet.
type received struct {
	*Message
	channel Channel
	// requestedAt is no later than the start of its lease.
	requestedAt time.Time
}

// receive returns messages from either channel. It calls them with lasting, and starts
// no call after ctx has ended.
func (q *queue) receive(ctx, lasting context.Context, request Request) ([]received, error) {
	if q.server.Retry == nil {
		return q.receiveFrom(lasting, q.server.Main, request)
	}
	if !q.server.Limits.Approximate || request.Wait == 0 {
		return q.receiveInTurn(ctx, lasting, request)
	}
	// While both channels have jobs, each long poll but the first would return too late for its claim.
	if !q.isRetryIdle() {
		immediate := request
		immediate.Wait = 0
		if got, err := q.receiveInTurn(ctx, lasting, immediate); len(got) > 0 || err != nil {
			return got, err
		}
	}
	return q.pollChannels(ctx, lasting, request)
}

func (q *queue) isRetryIdle() bool {
	emptyAt := q.retryEmptyAt.Load()
	return q.server.Limits.Approximate && emptyAt != nil && (time.Since(*emptyAt) < retryIdleInterval || q.polls.hasDetached(q.server.Retry))
}

// receiveInTurn asks one channel after the other. It waits only on Main, so a retry can
// be late by request.Wait.
func (q *queue) receiveInTurn(ctx, lasting context.Context, request Request) ([]received, error) {
	channels, isRetryIdle := []Channel{q.server.Retry, q.server.Main}, q.isRetryIdle()
	if q.crowded.Swap(false) || isRetryIdle {
		channels, request.Wait = []Channel{q.server.Main, q.server.Retry}, 0
	}
	var got []received
	for i, channel := range channels {
		if len(got) == request.Max || len(got) > 0 && isRetryIdle || ctx.Err() != nil {
			break
		}
		if q.polls.hasDetached(channel) { // which would have received any message
			continue
		}
		part := request
		part.Max -= len(got)
		if i == 0 || len(got) > 0 {
			part.Wait = 0
		}
		messages, err := q.receiveFrom(lasting, channel, part)
		if got = append(got, messages...); err != nil {
			return got, err
		}
		if channel == q.server.Retry && len(messages) == request.Max {
			q.crowded.Store(true)
		}
	}
	return got, ctx.Err()
}

func (q *queue) receiveFrom(ctx context.Context, channel Channel, request Request) ([]received, error) {
	requestedAt := time.Now()
	messages, err := channel.Receive(ctx, request)
	got := make([]received, len(messages))
	for i := range messages {
		got[i] = received{&messages[i], channel, requestedAt}
	}
	if channel == q.server.Retry {
		var emptyAt *time.Time
		if len(got) == 0 && err == nil {
			emptyAt = new(time.Now())
		}
		q.retryEmptyAt.Store(emptyAt)
	}
	return got, err
}
