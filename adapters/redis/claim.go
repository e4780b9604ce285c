package redis

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const (
	// auditEvery is how often a claim also looks for jobs that have lost their place.
	auditEvery = 2 * time.Second
	// maxTidying is how many steps of moving due and lapsed jobs a claim waits for, so
	// that it can take the best of them. A larger herd is left to later claims.
	maxTidying = 32
)

func (q *queue) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	return use(ctx, q.backend, func() (adapters.Batch, error) { return q.claim(ctx, claim) }, q.handBack)
}

func (q *queue) claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	last := q.audited.Load()
	audit := last == nil || time.Since(*last) > auditEvery
	if audit {
		q.audited.Store(new(time.Now()))
	}
	stem := ""
	if q.raw {
		stem = newIDStem()
	}
	for step := 0; ; {
		deadline := cmp.Or(q.clock.Load(), q.initialClock.Load()).computeDeadline(ctx, q.target.options.ReadTimeout)
		r, lease, err := q.run(ctx, claimScript, q.keys, min(max(claim.Max, 1), adapters.MaxBatch),
			cmp.Or(claim.MaxBytes, adapters.MaxBatchBytes), millis(claim.Lease), claim.LIFO, audit && step == 0, step < maxTidying, stem, deadline)
		if err != nil {
			return adapters.Batch{}, err
		}
		if len(r) == 0 {
			step++
			continue
		}
		q.clock.Store(newClockSample(r.time(0)))
		if pastDeadline := len(r) == 1; !pastDeadline {
			// The jobs are leased now, so read them even if only to hand them back.
			deliveries, err := q.deliveries(context.WithoutCancel(ctx), r, lease, claim.Lease)
			return adapters.Batch{Deliveries: deliveries, Now: r.time(0), Next: time.Duration(r.number(1)) * time.Millisecond}, err
		}
		// A caller that is still waiting had an outdated clock sample, and retries with the new one.
		if err := ctx.Err(); err != nil {
			return adapters.Batch{}, err
		}
	}
}

// deliveries reads the answer of lua/claim.lua.
func (q *queue) deliveries(ctx context.Context, r reply, lease callID, length time.Duration) ([]adapters.Delivery, error) {
	members, records := r.text(2), r.list(3)
	if len(records) == 0 {
		return nil, nil
	}
	deliveries := make([]adapters.Delivery, len(records))
	blobs := map[int]string{}
	for extras := r.list(4); len(extras) > 0; extras = extras[4:] {
		i := int(extras.number(0)) - 1
		deliveries[i].Lapses, deliveries[i].Status = int(extras.number(1)), extras.bytes(2)
		if blob := extras.text(3); blob != "" {
			blobs[i] = blob
		}
	}
	bodies, err := q.fetch(ctx, blobs)
	if err != nil {
		return nil, err
	}
	var tokens strings.Builder
	tokens.Grow(len(members))
	for i := range deliveries {
		end := headSize + int(members[idSizeAt])
		head, id := members[:headSize], members[headSize:end]
		members = members[end:]
		record, held := records[i].(string)
		if !held {
			continue
		}
		d := &deliveries[i]
		d.Receipt = leaseReceipt(&tokens, id, lease, i+1, head[flagsAt]&flagNoted == 0)
		d.Due, d.Lease = readTime(head[dueAt:]), length
		if _, isBlob := blobs[i]; !isBlob || bodies[i] != nil {
			d.Body = q.body(id, record, bodies[i])
		}
	}
	return slices.DeleteFunc(deliveries, func(d adapters.Delivery) bool { return d.Token == "" }), nil
}

// handBack releases a batch that came after its caller gave up. Jobs that have
// lapsed before are left to lapse again, since releasing would erase their count.
func (q *queue) handBack(batch adapters.Batch) {
	var changes []adapters.Change
	for _, d := range batch.Deliveries {
		if d.Lapses == 0 {
			changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Release, Status: d.Status})
		}
	}
	_, _ = q.Settle(q.closed, changes) // failing that, the leases run out
}
