package adapters

import (
	"context"
	"fmt"
	"time"
)

// The limits of [State].
const (
	MaxKey   = 512
	MaxValue = 1 << 20
)

// AnyVersion as [Swap.Version] makes the write unconditional.
const AnyVersion = "*"

// State is a small durable map with compare-and-swap and expiry. The registry,
// pause flags, schedule cursors and fleet-wide limits are built on it.
//
// An expired entry is absent to every method. The adapter frees its space in
// passing, a bounded number at a time.
type State interface {
	// Read returns the entries that exist among at most [MaxBatch] keys, in the order
	// of keys. With no keys it still tells the time.
	Read(ctx context.Context, keys ...string) (Snapshot, error)
	// Scan returns, in byte order, the first limit entries (at most [MaxBatch]) whose
	// keys start with prefix and sort after the key after. Fewer means no more.
	Scan(ctx context.Context, prefix, after string, limit int) (Snapshot, error)
	// Swap applies each of at most [MaxBatch] swaps atomically, on its own. It returns
	// for each a version that the key never had before, or "" if the comparison failed.
	Swap(ctx context.Context, swaps ...Swap) ([]string, error)
}

// Snapshot is what a read found.
type Snapshot struct {
	Entries []Entry
	// Now is the store's time.
	Now time.Time
}

// Entry is one key of a [State].
type Entry struct {
	Key     string
	Value   []byte
	Version string
}

// Swap is one conditional write.
type Swap struct {
	Key string
	// Version is what the entry must have now: "" if it must be absent.
	Version string
	// Value is the new content. An empty one removes the entry.
	Value []byte
	// TTL is how long the entry lasts, and 0 for ever.
	TTL time.Duration
}

// CheckSwaps refuses a key above [MaxKey] and a value above [MaxValue].
func CheckSwaps(swaps []Swap) error {
	for _, swap := range swaps {
		if len(swap.Key) > MaxKey || len(swap.Value) > MaxValue {
			return fmt.Errorf("a state entry has a key of %d bytes and a value of %d; the limits are %d and %d",
				len(swap.Key), len(swap.Value), MaxKey, MaxValue)
		}
	}
	return nil
}

// Walk visits, in order, every entry whose key starts with prefix, and returns the
// store's time.
func Walk(ctx context.Context, state State, prefix string, visit func(Entry)) (time.Time, error) {
	const pageSize = 200
	for after := ""; ; {
		page, err := state.Scan(ctx, prefix, after, pageSize)
		if err != nil {
			return time.Time{}, err
		}
		for _, entry := range page.Entries {
			visit(entry)
			after = entry.Key
		}
		if len(page.Entries) < pageSize {
			return page.Now, nil
		}
	}
}
