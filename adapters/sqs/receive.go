package sqs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// Receive makes one request, and more of them concurrently if that came back full.
func (c *channel) Receive(ctx context.Context, request broker.Request) (messages []broker.Message, err error) {
	isLongPoll := request.Wait > 0
	if c.skipsShortPoll.Swap(false) && !isLongPoll {
		return nil, nil
	}
	// Several messages of one group may come in one response, and would run concurrently.
	perRequest := maxEntries
	if c.fifo {
		perRequest = 1
	}
	err = c.use(ctx, true, func(t *target) (err error) {
		// A request with no wait samples only some of the servers, or waits for as long as
		// the queue's own setting says.
		minWait := time.Duration(min(t.attributes.number("ReceiveMessageWaitTimeSeconds"), 1)) * time.Second
		if request.Wait = max(request.Wait, minWait); request.Thorough {
			request.Wait = max(request.Wait, time.Second)
		}
		messages, err = c.receive(ctx, t, min(request.Max, perRequest), request)
		if err != nil || len(messages) < perRequest {
			return err
		}
		responseBytes := 1
		for _, m := range messages {
			responseBytes += len(m.Data)
		}
		more := request
		more.Wait, more.Max = minWait, min(request.Max, perRequest*(request.MaxBytes/responseBytes))-perRequest
		if c.fifo {
			messages = append(messages, c.probeGroups(ctx, t, more)...)
			c.skipsShortPoll.Store(isLongPoll && c.skippedProbeCount.Load() > 0)
		} else {
			messages = append(messages, c.receiveConcurrently(ctx, t, perRequest, more)...)
		}
		return nil
	})
	return messages, err
}

// probeGroups receives from a FIFO queue's other groups, doubling the number of requests
// for as long as each returns a message. Empty requests count towards the queue's quota,
// so each one suspends probing for several receives.
func (c *channel) probeGroups(ctx context.Context, t *target, request broker.Request) (messages []broker.Message) {
	const receivesPerEmptyRequest = 8
	if c.skippedProbeCount.Load() > 0 {
		c.skippedProbeCount.Add(-1)
		return nil
	}
	for size := 1; size <= parallelCalls && len(messages) < request.Max; size *= 2 {
		round := request
		round.Max = min(size, request.Max-len(messages))
		received := c.receiveConcurrently(ctx, t, 1, round)
		messages = append(messages, received...)
		if emptyCount := round.Max - len(received); emptyCount > 0 {
			c.skippedProbeCount.Store(int32(emptyCount * receivesPerEmptyRequest))
			break
		}
	}
	return messages
}

// receiveConcurrently makes up to parallelCalls requests. It ignores their errors, since
// a lasting one fails the first request of the next Receive.
func (c *channel) receiveConcurrently(ctx context.Context, t *target, perRequest int, request broker.Request) []broker.Message {
	responses := make([][]broker.Message, parallelCalls)
	var requests sync.WaitGroup
	for i := 0; i < parallelCalls && i*perRequest < request.Max; i++ {
		requests.Go(func() { responses[i], _ = c.receive(ctx, t, min(request.Max-i*perRequest, perRequest), request) })
	}
	requests.Wait()
	return slices.Concat(responses...)
}

func (c *channel) receive(ctx context.Context, t *target, n int, request broker.Request) ([]broker.Message, error) {
	start, seconds := time.Now(), leaseSeconds(request.Lease)
	attributeNames := []string{headerAttribute, metaAttribute}
	if c.bare {
		attributeNames = []string{"All"}
	}
	out, err := t.api.ReceiveMessage(ctx, &awssqs.ReceiveMessageInput{
		QueueUrl: &t.url, MaxNumberOfMessages: int32(n), VisibilityTimeout: seconds, WaitTimeSeconds: int32(broker.RoundUp(request.Wait)),
		MessageAttributeNames:       attributeNames,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	if len(out.Messages) == 0 {
		return nil, nil
	}
	lease, ceiling := time.Duration(seconds)*time.Second, c.backend.getLeaseCeiling(start)
	messages := make([]broker.Message, len(out.Messages))
	for i, m := range out.Messages {
		r := &receipt{handle: aws.ToString(m.ReceiptHandle), ceiling: ceiling}
		r.hold(lease)
		a := attributes(m.Attributes)
		sent := a.number("SentTimestamp")
		messages[i] = broker.Message{
			Handle: r, ID: aws.ToString(m.MessageId), Lease: lease, Sent: time.UnixMilli(cmp.Or(sent, start.UnixMilli())),
			Age:    time.Duration(max(a.number("ApproximateFirstReceiveTimestamp")-sent, 0)) * time.Millisecond,
			Lapses: int(max(a.number("ApproximateReceiveCount")-1, 0)),
		}
		if c.bare {
			messages[i].Data, messages[i].Meta = []byte(aws.ToString(m.Body)), convertAttributes(m.MessageAttributes)
		} else {
			messages[i].Header, messages[i].Data = decode(&m)
			messages[i].Meta = decodeMeta(&m)
		}
	}
	return messages, nil
}

func leaseSeconds(lease time.Duration) int32 {
	return int32(broker.RoundUp(min(max(lease, time.Second), maxLease)))
}
