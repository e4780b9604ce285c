package fetcher

import "sync"

// Budget bounds how many jobs a host runs in its life. The zero value sets no bound.
type Budget struct {
	mu sync.Mutex
	// reservedCount counts the jobs claimed or being claimed, less those that were released.
	limit, reservedCount, usedCount int
	onExhausted                     func()
}

// SetLimit sets the bound, with 0 for none. onExhausted is called, possibly more than
// once, when that many jobs have run.
func (b *Budget) SetLimit(jobCount int, onExhausted func()) {
	b.mu.Lock()
	b.limit, b.onExhausted = jobCount, onExhausted
	b.mu.Unlock()
	b.Account(0, 0)
}

// reserve grants up to count jobs, each of which must be passed to Account.
func (b *Budget) reserve(count int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limit > 0 {
		count = max(min(count, b.limit-b.reservedCount), 0)
	}
	b.reservedCount += count
	return count
}

func (b *Budget) isBounded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit > 0
}

// Account records that usedCount reserved jobs have run, and that unusedCount will not.
func (b *Budget) Account(usedCount, unusedCount int) {
	b.mu.Lock()
	b.usedCount += usedCount
	b.reservedCount -= unusedCount
	isExhausted, onExhausted := b.limit > 0 && b.usedCount >= b.limit, b.onExhausted
	b.mu.Unlock()
	if isExhausted {
		onExhausted()
	}
}
