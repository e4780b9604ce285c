// Package isolation finds the job that kills its host, or a process that it shares,
// without slowing or killing the jobs that ran beside it.
//
// A run that is lost with its host or its shared process adds one to the job's count of
// consecutive losses. One loss changes nothing. From the second, the job is isolated: it
// runs beside only a limited number of other isolated jobs, and beside fewer after each
// further loss, until it runs alone and a loss can only be its own.
package isolation

// Isolated jobs with these many losses or more always run alone.
const exclusiveLossCount = 4

// limitFactor is by how much each loss divides the number of isolated jobs that run together.
const limitFactor = 16

// Policy holds the rules for one queue.
type Policy struct {
	// MaxLost is the queue's max_lost, or 0 for no limit.
	MaxLost int
	// CountsAhead says that the store can update the status of a leased job. An isolated
	// run is then counted as lost before it starts, so that a job that was only claimed
	// when its host died is not.
	CountsAhead bool
}

// GetThreshold returns the number of losses from which a job is isolated.
func (p Policy) GetThreshold() int {
	if p.MaxLost == 1 || p.MaxLost == 2 {
		return 1
	}
	return 2
}

// CountLosses returns a claimed job's consecutive losses, from the count in its status
// and the leases that have expired since it was last settled.
func (p Policy) CountLosses(storedCount, expiredLeases int, expiredInOutage bool) int {
	threshold := p.GetThreshold()
	switch {
	case expiredLeases == 0:
		return storedCount
	case storedCount < threshold && expiredInOutage:
		return storedCount
	case storedCount < threshold:
		// None of those runs was isolated, so they say no more than that it should be.
		return min(storedCount+expiredLeases, threshold)
	case p.CountsAhead && expiredInOutage:
		return max(storedCount-1, threshold)
	case p.CountsAhead || expiredInOutage:
		return storedCount
	}
	return storedCount + 1
}

// IsExhausted reports whether a job whose lease has just expired is to be dead.
func (p Policy) IsExhausted(lossCount int) bool { return p.MaxLost > 0 && lossCount >= p.MaxLost }

// GetLimit returns how many isolated jobs may run at once while this one does, or 0 if it
// is not isolated. The last run that max_lost allows has a limit of 1.
func (p Policy) GetLimit(lossCount int) int {
	if lossCount < p.GetThreshold() {
		return 0
	}
	exclusiveFrom := exclusiveLossCount
	if p.MaxLost > 0 {
		exclusiveFrom = min(exclusiveFrom, p.MaxLost-1)
	}
	limit := 1
	for range exclusiveFrom - lossCount {
		limit *= limitFactor
	}
	return limit
}
