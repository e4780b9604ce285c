package health

import "time"

const (
	// minOutage is the shortest interval without a successful call that counts as an outage.
	minOutage = time.Second
	// SettleGrace is how long claims wait after a long outage. Every host retries its
	// renewals and settlements within that time, so no job whose result is waiting to be
	// recorded is claimed again.
	SettleGrace = 1500 * time.Millisecond
)

// History describes a backend's outages: the intervals in which every call to it failed.
type History struct {
	// failing is set while no call has succeeded since the last failure. failingSince
	// is then the zero time if no call has ever succeeded.
	failing      bool
	failingSince time.Time
	// The latest outage that has ended.
	outageEnd     time.Time
	outageLength  time.Duration
	lastFailureAt time.Time
}

func (h *History) recordFailure(callStart, lastSuccessAt, now time.Time) {
	h.lastFailureAt = now
	if h.failing {
		return
	}
	if h.failing, h.failingSince = true, lastSuccessAt; !lastSuccessAt.IsZero() && callStart.After(lastSuccessAt) {
		h.failingSince = callStart
	}
}

func (h *History) recordSuccess(now time.Time) {
	if length := now.Sub(h.failingSince); h.failing && length >= minOutage {
		h.outageEnd, h.outageLength = now, length
	}
	h.failing = false
}

// IsInLongOutage reports whether the backend has been unreachable for so long that leases
// of the given length may have expired. A claim must then not be the first call to reach it.
func (h History) IsInLongOutage(lease time.Duration, now time.Time) bool {
	return h.failing && now.Sub(h.failingSince) >= max(lease/2, minOutage)
}

// GetClaimsResumeTime returns when claims may start after the latest outage.
func (h History) GetClaimsResumeTime(lease time.Duration) time.Time {
	if h.outageLength < lease/2 {
		return time.Time{}
	}
	return h.outageEnd.Add(SettleGrace)
}

// ExplainsLostLease reports whether a lease that is found expired now may have expired in
// an outage. One that is tied to a connection can be lost to any failure, however brief.
func (h History) ExplainsLostLease(lease time.Duration, tiedToConnection bool, now time.Time) bool {
	if tiedToConnection && now.Sub(h.lastFailureAt) < lease {
		return true
	}
	return now.Sub(h.GetClaimsResumeTime(lease)) < lease
}
