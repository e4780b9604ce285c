package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
)

// groupKey is the entry of a job's meta that names its group on a [Pinner].
const groupKey = "group"

func (q *queue) Push(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	facts, err := q.server.Main.Describe(ctx)
	if err != nil {
		return nil, err
	}
	items := q.preparePush(jobs, facts)
	if q.pinner != nil {
		q.deduplicator.assignIDs(jobs, items)
	}
	send := func(items []*item) error { return q.send(ctx, q.server.Main, items) }
	if q.Limits().IDs {
		err = q.guards.admit(ctx, alive(items), q.archive.refuseKept, send)
	} else {
		err = send(alive(items))
	}
	if q.pinner != nil {
		q.deduplicator.recordOutcomes(items, err)
	}
	return outcomes(items), err
}

// ValidatePush implements [adapters.PushValidator].
func (q *queue) ValidatePush(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	facts, err := q.server.Main.Describe(ctx)
	if err != nil {
		return nil, err
	}
	items := q.preparePush(jobs, facts)
	for _, it := range alive(items) {
		it.err = facts.Validate(q.buildMessage(it, q.server.Main, facts))
	}
	return outcomes(items), nil
}

// preparePush returns an item for each job, with err set if the queue cannot store it.
func (q *queue) preparePush(jobs []adapters.Push, facts Facts) []*item {
	limits := q.Limits()
	items := newItems(len(jobs))
	for i, p := range jobs {
		it := items[i]
		it.record = record{id: p.ID, priority: p.Priority, delay: max(p.Delay, 0), data: p.Body}
		if !p.At.IsZero() {
			it.delay = max(time.Until(p.At), 0)
		}
		if limits.IDs {
			it.named, it.unique = p.Named, p.Unique
		}
		switch {
		case p.State != "":
			it.err = &job.FieldError{Field: "state", Problem: "cannot be set on this backend"}
		case it.delay > 0 && !limits.Delay:
			it.err = &job.FieldError{Field: "delay", Problem: "is not possible on this queue, whose server keeps strict order"}
		case it.priority != 0 && !limits.Priority:
			it.err = &job.FieldError{Field: "priority", Problem: "is not possible on this backend"}
		case q.raw:
			it.err = q.unwrap(&it.record)
		default:
			it.err = q.checkSize(&it.record, facts.Capacity)
		}
	}
	return items
}

// unwrap leaves only what a raw queue stores.
func (q *queue) unwrap(r *record) error {
	if limit := q.server.MaxDelay; limit > 0 && r.delay > limit {
		return &job.FieldError{Field: "delay", Problem: fmt.Sprintf("is at most %s on a raw queue of this backend", limit)}
	}
	body, err := job.DecodeBody(r.data)
	if err != nil {
		return &job.FieldError{Field: "payload", Problem: "cannot be taken from the job: " + err.Error()}
	}
	r.data = body.Payload
	return nil
}

// checkSize refuses a job that would leave no room for the errors of its retries.
// The limit is the same for all jobs but those with unusually long options.
func (q *queue) checkSize(r *record, capacity int) error {
	const headerNumbers = 48
	reserve := min(q.server.Reserve, capacity/2)
	maxPayload := capacity - reserve
	maxBody := capacity - reserve/2 - headerNumbers - len(r.id) - len(r.unique)
	size := len(r.data)
	if size <= min(maxPayload, maxBody) {
		return nil
	}
	if body, err := job.DecodeBody(r.data); err == nil {
		size = len(body.Payload)
		// Tracing must not cost a job its place, so its context takes the errors' room.
		maxBody += min(tracing.FromMeta(body.Meta).Size(), reserve/3)
	}
	if limit := min(maxPayload, maxBody-(len(r.data)-size)); size > limit {
		return TooLarge(size, max(limit, 0))
	}
	return nil
}

// TooLarge is the error for a payload that a server has no room for.
func TooLarge(size, limit int) error {
	return &job.FieldError{Field: "payload", Problem: fmt.Sprintf("is %d bytes; the limit on this backend is %d", size, limit)}
}

// send stores the items' records on a channel.
func (q *queue) send(ctx context.Context, channel Channel, items []*item) error {
	if len(items) == 0 {
		return nil
	}
	facts, err := channel.Describe(ctx)
	if err != nil {
		return err
	}
	return apply(items, func(it *item) Outgoing { return q.buildMessage(it, channel, facts) },
		func(messages []Outgoing) (adapters.Errors, error) { return channel.Send(ctx, messages) })
}

// buildMessage returns the message that stores the item's record on channel.
func (q *queue) buildMessage(it *item, channel Channel, facts Facts) Outgoing {
	isMain := channel == q.server.Main
	message := Outgoing{Data: it.data, Meta: it.meta, Priority: it.priority, Delay: it.delay, DeduplicationID: it.deduplicationID}
	if q.server.MaxDelay > 0 {
		message.Delay = min(message.Delay, q.server.MaxDelay)
	}
	if !isMain || !q.raw {
		message.Header = it.fit(facts)
	}
	if isMain && q.pinner != nil && !q.raw {
		if body, err := job.DecodeBody(it.data); err == nil {
			message.Group = body.Meta[groupKey]
		}
	}
	return message
}
