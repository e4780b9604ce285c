package broker

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// singleMessageChannel delivers one message, and counts the renewals of its lease.
type singleMessageChannel struct {
	sink
	touchCount int
}

func (*singleMessageChannel) Broken() context.Context { return nil }

func (c *singleMessageChannel) Receive(context.Context, Request) ([]Message, error) {
	return []Message{{Handle: c, ID: "1", Lease: time.Minute}}, nil
}

func (c *singleMessageChannel) Touch(context.Context, []Handle, time.Duration) (adapters.Errors, error) {
	c.touchCount++
	return nil, nil
}

func TestLeaseIsRenewableWhileASettleIsFailing(t *testing.T) {
	channel := new(singleMessageChannel)
	queues, _ := NewQueues(adapters.Options{})
	q, _ := queues.Open(adapters.QueueOptions{Name: "q"}, func(adapters.QueueOptions) (Server, error) { return Server{Main: channel}, nil })
	batch, err := q.Claim(t.Context(), adapters.Claim{Max: 1})
	if err != nil {
		t.Fatal(err)
	}
	receipt := batch.Deliveries[0].Receipt
	changes := []adapters.Change{{Receipt: receipt, Action: adapters.Retry}}
	errRejected := errors.New("send rejected")
	channel.send = func() error {
		if errs, err := q.Extend(t.Context(), []adapters.Extension{{Receipt: receipt}}, time.Minute); errs != nil || err != nil {
			t.Errorf("Extend during Settle returned %v, %v", errs, err)
		}
		if errs, _ := q.Settle(t.Context(), changes); !errors.Is(errs.At(0), adapters.ErrStale) {
			t.Errorf("a concurrent Settle returned %v, expected ErrStale", errs)
		}
		return errRejected
	}
	for attempt := 1; attempt <= 2; attempt++ {
		if _, err := q.Settle(t.Context(), changes); !errors.Is(err, errRejected) || channel.touchCount != attempt {
			t.Errorf("attempt %d returned %v after %d renewals", attempt, err, channel.touchCount)
		}
	}
}
