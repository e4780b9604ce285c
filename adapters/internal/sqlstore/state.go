package sqlstore

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/hostler-dev/hostler/adapters"
)

// state is an [adapters.State].
type state struct{ store *Store }

// entry is a row of {state}.
type entry struct {
	name, content    []byte
	version, expires int64
}

func (e *entry) public() adapters.Entry {
	return adapters.Entry{Key: string(e.name), Value: e.content, Version: versionText(e.version)}
}

func versionText(version int64) string { return strconv.FormatInt(version, 36) }

func keyBytes(key string) []byte { return []byte(key) }

const selectEntries = "SELECT name, version, expires_us, content FROM {state}{by_primary} WHERE "

func eachEntry(f func(*entry)) func(Row) error {
	return func(r Row) error {
		e := new(entry)
		err := r.Scan(&e.name, &e.version, &e.expires, &e.content)
		f(e)
		return err
	}
}

func (s state) Read(ctx context.Context, keys ...string) (snapshot adapters.Snapshot, err error) {
	err = s.store.read(ctx, func(t *tx) error {
		found := map[string]*entry{}
		if len(keys) > 0 {
			t.query(eachEntry(func(e *entry) { found[string(e.name)] = e }), selectEntries+"name {in_bytes}", collect(keys, keyBytes))
		}
		if err := t.readTime(); err != nil {
			return err
		}
		snapshot.Now = timeOf(t.now)
		for _, key := range keys {
			if e := found[key]; e != nil && e.expires > t.now {
				snapshot.Entries = append(snapshot.Entries, e.public())
			}
		}
		return nil
	})
	return snapshot, err
}

func (s state) Scan(ctx context.Context, prefix, after string, limit int) (snapshot adapters.Snapshot, err error) {
	first := prefix
	if after != "" {
		first = max(prefix, after+"\x00")
	}
	// This is the last key that has the prefix.
	last := append([]byte(prefix), bytes.Repeat([]byte{0xff}, max(adapters.MaxKey-len(prefix), 0))...)
	err = s.store.read(ctx, func(t *tx) error {
		if err := t.readTime(); err != nil {
			return err
		}
		snapshot.Now = timeOf(t.now)
		t.query(eachEntry(func(e *entry) { snapshot.Entries = append(snapshot.Entries, e.public()) }),
			selectEntries+"name >= ? AND name <= ? AND expires_us > ? ORDER BY name LIMIT ?",
			[]byte(first), last, t.now, int64(min(max(limit, 0), adapters.MaxBatch)))
		return t.flush()
	})
	return snapshot, err
}

func (s state) Swap(ctx context.Context, swaps ...adapters.Swap) ([]string, error) {
	if err := adapters.CheckSwaps(swaps); err != nil {
		return nil, err
	}
	if len(swaps) == 0 {
		return nil, nil
	}
	var versions []string
	err := s.store.write(ctx, func(t *tx) error {
		stored := map[string]*entry{}
		t.query(func(r Row) error {
			e := new(entry)
			err := r.Scan(&e.name, &e.version, &e.expires)
			stored[string(e.name)] = e
			return err
		}, "SELECT name, version, expires_us FROM {state}{by_primary} WHERE name {in_bytes}{lock}",
			collect(swaps, func(swap adapters.Swap) []byte { return []byte(swap.Key) }))
		if err := t.readTime(); err != nil {
			return err
		}
		var changed map[string]*entry
		versions, changed = applySwaps(swaps, stored, t.now)
		t.writeEntries(stored, changed)
		// Sweeping a batch for every few writes is enough to keep up with them.
		const sweepEvery = 16
		if rand.N(sweepEvery) < len(changed) {
			return t.sweepEntries()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return versions, nil
}

// applySwaps returns the outcome of each swap, and what the changed keys end up as.
func applySwaps(swaps []adapters.Swap, stored map[string]*entry, now int64) (versions []string, changed map[string]*entry) {
	versions, changed = make([]string, len(swaps)), map[string]*entry{}
	for i, swap := range swaps {
		current := ""
		if e := changed[swap.Key]; e != nil {
			if len(e.content) > 0 {
				current = versionText(e.version)
			}
		} else if e := stored[swap.Key]; e != nil && e.expires > now {
			current = versionText(e.version)
		}
		if swap.Version != current && swap.Version != adapters.AnyVersion {
			continue
		}
		e := &entry{name: []byte(swap.Key), content: swap.Value, version: newToken(), expires: never}
		if swap.TTL != 0 {
			e.expires = now + swap.TTL.Microseconds()
		}
		versions[i], changed[swap.Key] = versionText(e.version), e
	}
	return versions, changed
}

// writeEntries fails, and so repeats the transaction, if another has created one
// of the new keys meanwhile.
func (t *tx) writeEntries(stored, changed map[string]*entry) {
	var added, replaced []*entry
	var removed [][]byte
	// In order, so that two transactions do not each wait for the other's new key.
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		switch e, exists := changed[key], stored[key] != nil; {
		case len(e.content) > 0 && exists:
			replaced = append(replaced, e)
		case len(e.content) > 0:
			added = append(added, e)
		case exists:
			removed = append(removed, e.name)
		}
	}
	t.insert("{state}", entryColumns(added)...)
	t.update("{state}", entryColumns(replaced)...)
	t.removeEntries(removed)
}

func entryColumns(entries []*entry) []Column {
	return []Column{
		bytesColumn("name", entries, func(e *entry) []byte { return e.name }),
		intColumn("version", entries, func(e *entry) int64 { return e.version }),
		intColumn("expires_us", entries, func(e *entry) int64 { return e.expires }),
		bytesColumn("content", entries, func(e *entry) []byte { return e.content }),
	}
}

func (t *tx) removeEntries(names [][]byte) {
	if len(names) > 0 {
		t.exec("{delete} FROM {state} AS t{by_primary} WHERE name {in_bytes} AND version > 0", names)
	}
}

func (t *tx) sweepEntries() error {
	var expired [][]byte
	t.query(func(r Row) error {
		expired = append(expired, nil)
		return r.Scan(&expired[len(expired)-1])
	}, "SELECT name FROM {state}{by_expiry} WHERE expires_us <= ? ORDER BY expires_us LIMIT ?{skip_locked}", t.now, int64(adapters.MaxBatch))
	err := t.flush()
	t.removeEntries(expired)
	return err
}
