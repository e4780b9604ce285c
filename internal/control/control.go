// Package control keeps operators' standing orders to a fleet in a backend's
// state: which queues are paused, and which jobs are to be cancelled.
package control

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// The keys are control/QUEUE/pause and control/QUEUE/cancel/ID. A cancel's value is
// when it was given, in Unix milliseconds.
const (
	prefix     = "control/"
	pauseOrder = "pause"
	cancelPart = "cancel/"
)

// Orders is the standing orders, by queue.
type Orders map[string]QueueOrders

// QueueOrders is the standing orders for one queue.
type QueueOrders struct {
	Paused bool
	// Cancels says when each id was cancelled.
	Cancels map[string]time.Time
}

// Cancelled reports whether the job is to be cancelled. An order does not reach a
// job that was enqueued or revived after it was given.
func (o *QueueOrders) Cancelled(id string, body *job.Body, status *job.Status) bool {
	given, ok := o.Cancels[id]
	return ok && !body.Enqueued.After(given) && !status.Revived.After(given)
}

// Read returns all the orders.
func Read(ctx context.Context, state adapters.State) (Orders, error) {
	orders := Orders{}
	_, err := adapters.Walk(ctx, state, prefix, func(entry adapters.Entry) {
		queue, order, _ := strings.Cut(strings.TrimPrefix(entry.Key, prefix), "/")
		o := orders[queue]
		id, isCancel := strings.CutPrefix(order, cancelPart)
		if given, err := strconv.ParseInt(string(entry.Value), 10, 64); isCancel && err == nil {
			if o.Cancels == nil {
				o.Cancels = map[string]time.Time{}
			}
			o.Cancels[id] = time.UnixMilli(given)
		}
		o.Paused = o.Paused || order == pauseOrder
		orders[queue] = o
	})
	return orders, err
}

// SetPaused pauses or resumes a queue.
func SetPaused(ctx context.Context, state adapters.State, queue string, paused bool) error {
	var value []byte
	if paused {
		value = []byte("1")
	}
	return write(ctx, state, key(queue, pauseOrder), value, 0)
}

// Cancel orders the host that has the job, or claims it within ttl, to make it dead.
func Cancel(ctx context.Context, state adapters.State, queue, id string, given time.Time, ttl time.Duration) error {
	return write(ctx, state, key(queue, cancelPart+id), strconv.AppendInt(nil, given.UnixMilli(), 10), ttl)
}

// Withdraw removes an order to cancel.
func Withdraw(ctx context.Context, state adapters.State, queue, id string) error {
	return write(ctx, state, key(queue, cancelPart+id), nil, 0)
}

func key(queue, order string) string { return prefix + queue + "/" + order }

func write(ctx context.Context, state adapters.State, key string, value []byte, ttl time.Duration) error {
	_, err := state.Swap(ctx, adapters.Swap{Key: key, Version: adapters.AnyVersion, Value: value, TTL: ttl})
	return err
}
