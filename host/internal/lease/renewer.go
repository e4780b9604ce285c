package lease

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const never = math.MaxInt64

var errConnectionLost = errors.New("a connection that held leases was lost")

// claim is the leases of one batch. Tracking them together costs nothing for each of the
// many jobs that finish long before their first renewal.
type claim struct {
	renewer      *Renewer
	leases       []Lease
	openCount    atomic.Int32
	stopWatching []func() bool
}

// Renewer renews the leases of one queue. It needs [Renewer.Run].
type Renewer struct {
	store        adapters.Queue
	backend      *health.Backend
	duration     time.Duration
	storesStatus bool
	openCount    atomic.Int64
	wakeup       notify.Signal

	mu     sync.Mutex
	claims map[*claim]struct{}
	wakeAt int64
}

// NewRenewer returns a renewer that extends each lease by duration.
func NewRenewer(store adapters.Queue, backend *health.Backend, duration time.Duration) *Renewer {
	return &Renewer{
		store: store, backend: backend, duration: duration, storesStatus: store.Limits().Browse,
		wakeup: notify.NewSignal(), claims: map[*claim]struct{}{}, wakeAt: never,
	}
}

// Track returns a lease for each delivery of a claim that began at claimedAt, on
// protocol.Now's clock. deliveries must not be empty.
func (r *Renewer) Track(ctx context.Context, deliveries []adapters.Delivery, claimedAt int64) []Lease {
	c := &claim{renewer: r, leases: make([]Lease, len(deliveries))}
	c.openCount.Store(int32(len(deliveries)))
	r.openCount.Add(int64(len(deliveries)))
	byConnection := map[context.Context][]*Lease{}
	renewAt := int64(never)
	for i := range deliveries {
		l, d := &c.leases[i], &deliveries[i]
		l.Receipt, l.claim, l.duration = d.Receipt, c, d.Lease
		l.restart(claimedAt)
		renewAt = min(renewAt, l.renewAt)
		if d.Broken != nil {
			byConnection[d.Broken] = append(byConnection[d.Broken], l)
		}
	}
	for broken, leases := range byConnection {
		c.stopWatching = append(c.stopWatching, context.AfterFunc(broken, func() { r.handleBrokenConnection(leases) }))
	}
	// After a long poll, much of a lease may have passed for all that the host knows. If
	// this renewal fails, the kill times keep the jobs from running without a lease.
	if protocol.Now() >= renewAt+(renewAt-claimedAt) {
		_, _ = r.renewDue(ctx, []*claim{c})
	}
	r.mu.Lock()
	r.claims[c] = struct{}{}
	r.mu.Unlock()
	r.wakeBy(renewAt)
	return c.leases
}

// handleBrokenConnection reports no failure for a connection that an adapter closes once its
// last job is settled.
func (r *Renewer) handleBrokenConnection(leases []*Lease) {
	anyRunning := false
	for _, l := range leases {
		anyRunning = l.markLost() || anyRunning
	}
	if anyRunning {
		r.backend.RecordFailure(time.Now(), errConnectionLost)
	}
}

func (r *Renewer) untrack(c *claim) {
	r.openCount.Add(-1)
	if c.openCount.Add(-1) > 0 {
		return
	}
	for _, stop := range c.stopWatching {
		stop()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.claims, c)
}

// Count returns the number of leases that have not been closed.
func (r *Renewer) Count() int { return int(r.openCount.Load()) }

// Holders yields each running job with its id.
func (r *Renewer) Holders() iter.Seq2[string, Holder] {
	return func(yield func(string, Holder) bool) {
		for l := range iterateLeases(r.listClaims()) {
			l.mu.Lock()
			holder := l.holder
			l.mu.Unlock()
			if holder != nil && !yield(l.ID, holder) {
				return
			}
		}
	}
}

func (r *Renewer) listClaims() []*claim {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.claims))
}

func iterateLeases(claims []*claim) iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		for _, c := range claims {
			for i := range c.leases {
				if !yield(&c.leases[i]) {
					return
				}
			}
		}
	}
}

func (r *Renewer) wakeBy(at int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at < r.wakeAt {
		r.wakeAt = at
		r.wakeup.Notify()
	}
}

// Run renews leases until ctx ends. It keeps trying after a lease's kill time, since the
// receipt stays valid until another claim takes the job.
func (r *Renewer) Run(ctx context.Context) {
	for failureCount := 0; r.waitUntilDue(ctx); {
		next, err := r.renewDue(ctx, r.listClaims())
		if err == nil {
			failureCount = 0
		} else {
			failureCount++
			// A longer delay would let a short lease expire after the outage has ended.
			clock.Sleep(ctx, min(health.RetryBackoff.Delay(failureCount), r.duration/10))
		}
		r.wakeBy(next)
	}
}

func (r *Renewer) waitUntilDue(ctx context.Context) bool {
	for ctx.Err() == nil {
		r.mu.Lock()
		wakeAt, now := r.wakeAt, protocol.Now()
		if wakeAt <= now {
			r.wakeAt = never
			r.mu.Unlock()
			return true
		}
		r.mu.Unlock()
		var timer <-chan time.Time
		if wakeAt != never {
			timer = time.After(time.Duration(wakeAt - now))
		}
		select {
		case <-ctx.Done():
		case <-r.wakeup:
		case <-timer:
		}
	}
	return false
}

// renewDue renews the leases that are due or nearly so, and returns when to look again.
func (r *Renewer) renewDue(ctx context.Context, claims []*claim) (next int64, err error) {
	var due []*Lease
	next, horizon := never, protocol.Now()+int64(min(statusDelay/10, r.duration/20))
	for l := range iterateLeases(claims) {
		l.mu.Lock()
		switch {
		case l.closed || l.lost:
		case l.renewAt <= horizon:
			due = append(due, l)
		default:
			next = min(next, l.renewAt)
		}
		l.mu.Unlock()
	}
	for leases := range slices.Chunk(due, adapters.MaxBatch) {
		err = cmp.Or(r.Renew(ctx, leases), err)
	}
	if len(due) > 0 {
		next = horizon
	}
	return next, err
}

// Renew extends at most [adapters.MaxBatch] leases now, and stores their holders' statuses
// where the store can. It returns an error unless each was either extended or found lost.
func (r *Renewer) Renew(ctx context.Context, leases []*Lease) error {
	extensions := make([]adapters.Extension, len(leases))
	startedAt, statusBytes, killAt := protocol.Now(), 0, int64(never)
	for i, l := range leases {
		extensions[i].Receipt, killAt = l.Receipt, min(killAt, l.KillTime())
		l.mu.Lock()
		holder := l.holder
		l.renewalFailing = l.renewalFailing || startedAt < l.KillTime()
		l.mu.Unlock()
		if holder != nil && r.storesStatus && statusBytes < adapters.MaxBatchBytes {
			extensions[i].Status = holder.EncodeStatus()
			statusBytes += len(extensions[i].Status)
		}
	}
	// A connection that has gone silent must be abandoned in time to try another.
	timeout := min(max(time.Duration(killAt-startedAt)/3, time.Second), health.CallTimeout)
	var errs adapters.Errors
	err := r.backend.Call(ctx, timeout, func(ctx context.Context) (err error) {
		errs, err = r.store.Extend(ctx, extensions, r.duration)
		return err
	})
	if err != nil {
		return err
	}
	for i, l := range leases {
		switch itemErr := errs.At(i); {
		case itemErr == nil:
			l.mu.Lock()
			if !l.lost {
				l.restart(startedAt)
			}
			l.mu.Unlock()
		case errors.Is(itemErr, adapters.ErrStale):
			l.markLost()
		default:
			err = itemErr
		}
	}
	return err
}
