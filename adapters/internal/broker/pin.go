package broker

import (
	"context"
	"errors"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// While a job of a [Pinner] is retried as a copy, its original stays leased (pinned) and
// blocks its group. The server delivers the original again when the pin ends, so by then
// one of the two must be deleted: the original if a host has the copy in time, and
// otherwise the copy.
//
// These divide Limits.MaxLease into the periods before a pin's end. The comments give
// the results for 12 hours.
const (
	// In the last hour, a new copy gets no pin.
	pinMinimumDivisor = 12
	// In the last 30 minutes, whoever has the copy deletes the original.
	pinExpiryDivisor = 24
	// A running copy is renewed at least every 20 minutes, so once within that period.
	pinRenewalDivisor = 36
	// In the last minute, deleting the original could race with its delivery.
	pinRaceDivisor = 720
)

// assignPin sets the pin of the item's next copy, or clears it if too little of it would
// remain when the copy is due.
func (q *queue) assignPin(it *item) {
	if q.pinner != nil && it.lease.channel == q.server.Main {
		it.pin, it.pinEnd = q.pinner.Pin(it.lease.handle)
	}
	if it.pin != "" && time.Until(it.pinEnd) < it.delay+q.server.Limits.MaxLease/pinMinimumDivisor {
		it.pin, it.pinEnd = "", time.Time{}
	}
}

func (q *queue) hasPin(l *lease) bool { return q.pinner != nil && l.pin != "" }

func (q *queue) isPinExpiring(l *lease) bool {
	return q.hasPin(l) && time.Until(l.pinEnd) < q.server.Limits.MaxLease/pinExpiryDivisor
}

// isSuperseded reports whether m is a copy whose original runs instead. A copy that was
// received before does not qualify, since its host may have deleted the original.
func (q *queue) isSuperseded(l *lease, m *Message) bool {
	return q.hasPin(l) && m.Lapses == 0 && time.Until(l.pinEnd) < q.server.Limits.MaxLease/pinRaceDivisor
}

// getReportedLease understates a long lease of a pinned copy, so that the host renews it in time.
func (q *queue) getReportedLease(l *lease) time.Duration {
	if !q.hasPin(l) {
		return l.length
	}
	return min(l.length, q.server.Limits.MaxLease/pinRenewalDivisor)
}

// releaseExpiringPins deletes the originals of running copies before they are delivered again.
func (q *queue) releaseExpiringPins(ctx context.Context, items []*item) error {
	expiring := pick(items, func(it *item) bool { return q.isPinExpiring(it.lease) && !it.lease.isUnpinned.Load() })
	if err := q.deleteOriginals(ctx, expiring); err != nil {
		return err
	}
	for _, it := range alive(expiring) {
		it.lease.isUnpinned.Store(true)
	}
	return nil
}

// movePins extends the leases of the originals that have just got a copy, and deletes
// those whose copies no longer need them. It returns the items that remain to be deleted.
func (q *queue) movePins(ctx context.Context, items []*item) ([]*item, error) {
	becomesPinned := func(it *item) bool { return it.lease.channel == q.server.Main && !it.lease.nextPin.IsZero() }
	for _, it := range pick(items, becomesPinned) {
		errs, err := q.server.Main.Touch(ctx, []Handle{it.lease.handle}, time.Until(it.lease.nextPin))
		if err != nil {
			return nil, err
		}
		it.err = errs.At(0)
	}
	err := q.deleteOriginals(ctx, pick(items, func(it *item) bool {
		return it.lease.pin != "" && it.lease.nextPin.IsZero() && !it.lease.isUnpinned.Load()
	}))
	return pick(items, func(it *item) bool { return !becomesPinned(it) }), err
}

// deleteOriginals does not fail an item whose pin is stale.
func (q *queue) deleteOriginals(ctx context.Context, copies []*item) error {
	err := apply(copies, func(it *item) string { return it.lease.pin },
		func(tokens []string) (adapters.Errors, error) { return q.pinner.Unpin(ctx, tokens) })
	for _, it := range copies {
		if errors.Is(it.err, adapters.ErrStale) {
			it.err = nil
		}
	}
	return err
}
