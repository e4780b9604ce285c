package broker

import (
	"maps"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// table holds what receipts stand for, by token. It forgets, in passing, those that
// their holders never came back for.
type table struct {
	mu      sync.Mutex
	entries map[string]tableEntry
	swept   time.Time
}

type tableEntry struct {
	value *lease
	until time.Time
	// settling is set while a Settle call has the receipt.
	settling bool
}

// put keeps value at least until the given time.
func (t *table) put(token string, value *lease, until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[string]tableEntry{}
	}
	t.entries[token] = tableEntry{value: value, until: until}
}

func (t *table) get(token string) (*lease, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry, ok := t.entries[token]
	return entry.value, ok
}

// update is put for a token that has not been taken meanwhile.
func (t *table) update(token string, value *lease, until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry, ok := t.entries[token]; ok {
		t.entries[token] = tableEntry{value, until, entry.settling}
	}
}

// acquire returns the receipt's lease to one caller only, until put or remove. The lease
// stays visible to get, so that it can be renewed while a change that may fail is applied.
func (t *table) acquire(receipt adapters.Receipt) (*lease, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry, ok := t.entries[receipt.Token]
	if !ok || entry.settling || entry.value.id != receipt.ID {
		return nil, false
	}
	entry.settling = true
	t.entries[receipt.Token] = entry
	return entry.value, true
}

func (t *table) remove(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.entries, token)
}

func (t *table) sweep(now time.Time) {
	const every = time.Minute
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.swept) >= every {
		t.swept = now
		maps.DeleteFunc(t.entries, func(_ string, e tableEntry) bool { return now.Sub(e.until) > every })
	}
}
