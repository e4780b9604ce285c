// Package lease keeps the leases of claimed jobs: it renews them, and knows the time by
// which each job must be dead if its renewals fail.
package lease

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// A lease is renewed after this fraction of it, and the rest outlasts an outage.
	renewalDivisor = 6
	// A job is killed at most this long before its lease expires. That covers the time
	// that a kill takes, and clocks that run at different rates.
	maxKillMargin = 2 * time.Second
	// statusDelay is how soon a running job's logs and progress reach the store.
	statusDelay = time.Second
)

// Holder is the running job that a lease covers. No lock of the lease is held during a call.
type Holder interface {
	// EncodeStatus returns the status to store with a renewal.
	EncodeStatus() []byte
	// HandleLeaseLoss is called when the job may already be leased to another host.
	HandleLeaseLoss()
}

// Lease is one job's lease, from its claim until [Lease.Close]. It is safe for concurrent
// use. Times are on protocol.Now's clock.
type Lease struct {
	adapters.Receipt
	claim    *claim
	duration time.Duration
	killAt   atomic.Int64

	mu           sync.Mutex
	holder       Holder
	renewAt      int64
	lost, closed bool
	// renewalFailing is set from a timely attempt at renewal until one succeeds.
	renewalFailing bool
}

// restart needs the lock, once the lease is shared.
func (l *Lease) restart(startedAt int64) {
	l.renewAt, l.renewalFailing = startedAt+int64(l.duration/renewalDivisor), false
	l.killAt.Store(startedAt + int64(l.duration-min(l.duration/5, maxKillMargin)))
}

// KillTime returns when the job must be dead unless the lease is renewed first.
func (l *Lease) KillTime() int64 { return l.killAt.Load() }

// SetHolder sets the running job, or clears it with nil.
func (l *Lease) SetHolder(holder Holder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holder = holder
}

// IsLost reports whether the receipt is known to be stale.
func (l *Lease) IsLost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// IsRenewalFailing tells an outage from a frozen host: it reports whether a renewal that
// began before the kill time has yet to succeed.
func (l *Lease) IsRenewalFailing() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewalFailing
}

// StoreStatusSoon advances the next renewal, which stores the holder's status.
func (l *Lease) StoreStatusSoon() {
	if renewer := l.claim.renewer; renewer.storesStatus {
		at := protocol.Now() + int64(statusDelay)
		l.mu.Lock()
		l.renewAt = min(l.renewAt, at)
		l.mu.Unlock()
		renewer.wakeBy(at)
	}
}

// Close ends the renewals of a job that has been settled or lost. It is called once.
func (l *Lease) Close() {
	l.mu.Lock()
	l.closed, l.holder = true, nil
	l.mu.Unlock()
	l.claim.renewer.untrack(l.claim)
}

// markLost reports whether the lease had a running job.
func (l *Lease) markLost() bool {
	l.mu.Lock()
	holder := l.holder
	l.lost = true
	l.killAt.Store(protocol.Now())
	l.mu.Unlock()
	if holder != nil {
		holder.HandleLeaseLoss()
	}
	return holder != nil
}
