package table

import (
	"cmp"
	"math"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

func (t *Table) claim(c adapters.Claim) (adapters.Batch, error) {
	t.recoverLapsed()
	batch := adapters.Batch{Now: t.now, Deliveries: make([]adapters.Delivery, 0, min(c.Max, t.ready.Len()))}
	for room := cmp.Or(c.MaxBytes, adapters.MaxBatchBytes); room >= 0 && len(batch.Deliveries) < c.Max && t.ready.Len() > 0; {
		r := *t.head(c.LIFO)
		body, status, err := t.content(&r)
		if err != nil {
			return adapters.Batch{}, err
		}
		r.Phase, r.Until, r.Version = Running, t.after(c.Lease), t.next()
		t.write(r)
		room -= r.Body.Size
		batch.Deliveries = append(batch.Deliveries, adapters.Delivery{
			Receipt: r.receipt(), Body: body, Status: status, Due: time.UnixMilli(r.Due), Lapses: r.Lapses, Lease: c.Lease,
		})
	}
	if len(batch.Deliveries) == 0 {
		batch.Next = t.untilNext()
	}
	return batch, nil
}

// recoverLapsed puts each job whose lease has run out back in the place that it had.
func (t *Table) recoverLapsed() {
	for first, ok := t.running.Min(); ok && first.Until <= t.millis(); first, ok = t.running.Min() {
		r := *first
		r.Phase, r.Until, r.Version = Waiting, 0, t.next()
		r.Lapses++
		t.write(r)
	}
}

// head returns the ready job whose turn it is. There must be one.
func (t *Table) head(lifo bool) *Row {
	r, _ := t.ready.Min()
	if lifo {
		t.ready.DescendLessOrEqual(&Row{Priority: r.Priority, Due: math.MaxInt64}, func(last *Row) bool {
			r = last
			return false
		})
	}
	return r
}

func (t *Table) untilNext() time.Duration {
	next := int64(math.MaxInt64)
	if r, ok := t.delayed.Min(); ok {
		next = r.Due
	}
	if r, ok := t.running.Min(); ok {
		next = min(next, r.Until)
	}
	if next == math.MaxInt64 {
		return 0
	}
	return time.UnixMilli(next).Sub(t.now)
}
