package broker

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
)

// releaseTimeout bounds the release of the jobs that no caller waits for. It starts when
// the receive has ended, and allows for retries of throttled requests.
const releaseTimeout = 15 * time.Second

// lease is a message that this process has received.
type lease struct {
	record
	channel Channel
	handle  Handle
	// lapses is what the delivery reported.
	lapses int
	length time.Duration
	// sure is the time up to which the lease holds without asking the server.
	sure atomic.Pointer[time.Time]
	// replaced says that an interrupted Settle has stored the job's next state.
	replaced bool
	// nextPin is the pinEnd of that state.
	nextPin time.Time
	// isUnpinned is set once Extend has deleted the original of a running copy.
	isUnpinned atomic.Bool
}

// sureUntil leaves a quarter of a lease for the calls that settle it.
func sureUntil(start time.Time, length time.Duration) *time.Time {
	until := start.Add(length - length/4)
	return &until
}

// Claim does not cut a receive short when ctx ends, because the server might lease
// a message to nobody. It waits for the answer and hands back what came.
func (q *queue) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	if err := ctx.Err(); err != nil {
		return adapters.Batch{}, err
	}
	request := Request{
		Max: claim.Max, MaxBytes: cmp.Or(claim.MaxBytes, adapters.MaxBatchBytes),
		Lease: claim.Lease, Wait: min(claim.Wait, q.server.Limits.LongPoll),
	}
	if q.server.Retry == nil { // two channels take turns, claim by claim
		request.Chosen = claim.Chosen
	}
	lasting, cancel := clock.WithGracePeriod(ctx, request.Wait+tidyTime)
	defer cancel()
	for {
		q.leases.sweep(time.Now())
		got, err := q.receive(ctx, lasting, request)
		limit, cancelled := request, ctx.Err()
		if cancelled != nil {
			limit.Max = 0
		}
		releaseCtx, cancelRelease := clock.WithGracePeriod(ctx, releaseTimeout)
		batch, dispatchErr := q.dispatch(releaseCtx, got, limit)
		cancelRelease()
		if len(batch.Deliveries) > 0 {
			return batch, nil
		}
		if err = cmp.Or(cancelled, err, dispatchErr); err != nil || len(got) == 0 {
			return batch, err
		}
		// Jobs that are due may wait behind those that were not.
		if request.Wait = min(request.Wait, time.Second); !q.server.Limits.Approximate {
			request.Wait = 0
		}
	}
}

// dispatch delivers the runnable jobs among got, up to the Max and MaxBytes of limit,
// and settles the others. One that it fails to settle returns when its lease expires.
func (q *queue) dispatch(ctx context.Context, got []received, limit Request) (adapters.Batch, error) {
	batch := adapters.Batch{Now: time.Now(), Deliveries: make([]adapters.Delivery, 0, len(got))}
	var undelivered, superseded []*item
	totalBytes := 0
	for _, r := range got {
		l := &lease{record: read(r.Message, q.raw && r.channel == q.server.Main), channel: r.channel, handle: r.Handle, length: r.Lease}
		l.lapses = l.record.lapses + r.Lapses
		l.sure.Store(sureUntil(r.requestedAt, r.Lease))
		switch {
		case q.isSuperseded(l, r.Message):
			superseded = append(superseded, &item{lease: l})
		case l.isParked():
			undelivered = append(undelivered, &item{lease: l, record: l.record, change: &adapters.Change{Action: adapters.Dead, Status: l.status}})
		case q.server.MaxDelay > 0 && l.delay > max(q.server.MaxDelay, r.Age):
			undelivered = append(undelivered, putOff(l, l.delay-r.Age))
		case len(batch.Deliveries) == limit.Max || totalBytes > limit.MaxBytes || q.isPinExpiring(l):
			undelivered = append(undelivered, handBack(l))
		default:
			d := q.deliver(l, r.Message, batch.Now)
			totalBytes += len(d.Body)
			batch.Deliveries = append(batch.Deliveries, d)
		}
	}
	deleteErr := applyLeased(superseded, func(c Channel, handles []Handle) (adapters.Errors, error) { return c.Delete(ctx, handles) })
	return batch, cmp.Or(q.settleLeased(ctx, undelivered), deleteErr)
}

// putOff starts the next leg of a delay that is longer than the server's longest.
func putOff(l *lease, delay time.Duration) *item {
	return &item{lease: l, record: l.record, change: &adapters.Change{Action: adapters.Retry, Status: l.status, Delay: delay}}
}

// handBack releases a job that no host has seen, so its lapses are still to be shown.
func handBack(l *lease) *item {
	it := &item{lease: l, record: l.record, change: &adapters.Change{Action: adapters.Release, Status: l.status}}
	it.lapses = l.lapses
	return it
}

func (q *queue) deliver(l *lease, m *Message, now time.Time) adapters.Delivery {
	token := strconv.FormatUint(q.serial.Add(1), 10)
	q.leases.put(token, l, now.Add(l.length))
	due := m.Sent.Add(l.delay)
	if due.After(now) {
		due = now
	}
	return adapters.Delivery{
		ID: l.id, Token: token, Body: l.body(q.name), Status: l.status,
		Due: due, Lapses: l.lapses, Lease: q.getReportedLease(l), Broken: m.Handle.Broken(),
	}
}

func (q *queue) Extend(ctx context.Context, extensions []adapters.Extension, length time.Duration) (adapters.Errors, error) {
	items := newItems(len(extensions))
	for i, e := range extensions {
		var held bool
		if items[i].lease, held = q.leases.get(e.Token); !held || items[i].lease.id != e.ID {
			items[i].err = adapters.ErrStale
		}
	}
	start := time.Now()
	err := applyLeased(alive(items), func(c Channel, handles []Handle) (adapters.Errors, error) {
		return c.Touch(ctx, handles, length)
	})
	if err == nil {
		err = q.releaseExpiringPins(ctx, items)
	}
	if err != nil {
		return nil, err
	}
	for i, it := range items {
		if it.err == nil {
			// Which of the two lengths was granted depends on the server.
			it.lease.sure.Store(sureUntil(start, min(length, it.lease.length)))
			q.leases.update(extensions[i].Token, it.lease, time.Now().Add(max(length, it.lease.length)))
		}
	}
	return outcomes(items), nil
}
