package table

import (
	"context"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
)

// State is an [adapters.State] over a store.
type State struct{ Store Store }

// Read implements [adapters.State].
func (s State) Read(ctx context.Context, keys ...string) (adapters.Snapshot, error) {
	return ask(ctx, s.Store, false, func(t *Table) (adapters.Snapshot, error) {
		var rows []*Row
		for _, key := range keys {
			if r := t.rows[key]; t.live(r) {
				rows = append(rows, r)
			}
		}
		return t.snapshot(rows)
	})
}

// Scan implements [adapters.State].
func (s State) Scan(ctx context.Context, prefix, after string, limit int) (adapters.Snapshot, error) {
	return ask(ctx, s.Store, false, func(t *Table) (adapters.Snapshot, error) {
		var rows []*Row
		t.entries.AscendGreaterOrEqual(&Row{ID: max(prefix, after)}, func(r *Row) bool {
			if len(rows) >= limit || !strings.HasPrefix(r.ID, prefix) {
				return false
			}
			if r.ID > after && t.live(r) {
				rows = append(rows, r)
			}
			return true
		})
		return t.snapshot(rows)
	})
}

// Swap implements [adapters.State].
func (s State) Swap(ctx context.Context, swaps ...adapters.Swap) ([]string, error) {
	if err := adapters.CheckSwaps(swaps); err != nil {
		return nil, err
	}
	return ask(ctx, s.Store, true, func(t *Table) ([]string, error) {
		// Freeing more than can be added keeps expired entries from piling up.
		t.freeExpired(len(swaps) + 64)
		versions := make([]string, len(swaps))
		for i, swap := range swaps {
			versions[i] = t.swap(swap)
		}
		return versions, nil
	})
}

func (t *Table) swap(s adapters.Swap) string {
	current := ""
	if r := t.rows[s.Key]; t.live(r) {
		current = r.token()
	}
	if s.Version != current && s.Version != adapters.AnyVersion {
		return ""
	}
	n := t.next()
	r := Row{ID: s.Key, Phase: Entry, Place: n, Version: n, Body: newBlob(s.Value)}
	if s.TTL != 0 {
		r.Until = t.after(s.TTL)
	}
	if len(s.Value) == 0 {
		t.remove(r.ID)
	} else {
		t.write(r)
	}
	return r.token()
}

func (t *Table) live(r *Row) bool { return r != nil && (r.Until == 0 || r.Until > t.millis()) }

func (t *Table) freeExpired(most int) {
	for range most {
		r, ok := t.expiring.Min()
		if !ok || t.live(r) {
			return
		}
		t.remove(r.ID)
	}
}

func (t *Table) snapshot(rows []*Row) (adapters.Snapshot, error) {
	snapshot := adapters.Snapshot{Now: t.now}
	for _, r := range rows {
		value, err := t.read(r.Body)
		if err != nil {
			return snapshot, err
		}
		snapshot.Entries = append(snapshot.Entries, adapters.Entry{Key: r.ID, Value: value, Version: r.token()})
	}
	return snapshot, nil
}
