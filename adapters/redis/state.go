package redis

import (
	"context"
	"crypto/rand"

	"github.com/hostler-dev/hostler/adapters"
)

type state struct {
	*backend
	keys keyspace
}

func (b *backend) State() adapters.State {
	// No queue's name starts with a dot. The order is that of lua/state.lua.
	return &state{b, newKeyspace(b.prefix+":{.state}:", "versions", "values", "order", "expiry")}
}

func (s *state) Read(ctx context.Context, keys ...string) (adapters.Snapshot, error) {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = key
	}
	var snapshot adapters.Snapshot
	_, err := s.collect(ctx, &snapshot, readScript, args...)
	return snapshot, err
}

func (s *state) Scan(ctx context.Context, prefix, after string, limit int) (adapters.Snapshot, error) {
	// Looking further than the limit gets past expired entries in fewer calls.
	const leastStep = 100
	var snapshot adapters.Snapshot
	for {
		low := "[" + prefix
		if after >= prefix {
			low = "(" + after
		}
		var err error
		after, err = s.collect(ctx, &snapshot, scanScript, prefix, low, max(limit-len(snapshot.Entries), leastStep))
		if err != nil {
			return adapters.Snapshot{}, err
		}
		if after == "" || len(snapshot.Entries) >= limit {
			snapshot.Entries = snapshot.Entries[:min(max(limit, 0), len(snapshot.Entries))]
			return snapshot, nil
		}
	}
}

// collect adds the entries that a script finds, and returns the key to go on from.
func (s *state) collect(ctx context.Context, snapshot *adapters.Snapshot, reader script, args ...any) (string, error) {
	r, err := s.ask(ctx, reader, s.keys, args...)
	if err != nil {
		return "", err
	}
	snapshot.Now = r.time(0)
	rows := r.list(2)
	for i := range rows {
		row := rows.list(i)
		snapshot.Entries = append(snapshot.Entries, adapters.Entry{Key: row.text(0), Version: row.text(1), Value: row.bytes(2)})
	}
	return r.text(1), nil
}

func (s *state) Swap(ctx context.Context, swaps ...adapters.Swap) ([]string, error) {
	if err := adapters.CheckSwaps(swaps); err != nil {
		return nil, err
	}
	args := append(make([]any, 0, 1+4*len(swaps)), rand.Text())
	for _, swap := range swaps {
		args = append(args, swap.Key, swap.Version, swap.Value, millis(swap.TTL))
	}
	r, err := s.ask(ctx, swapScript, s.keys, args...)
	if err != nil {
		return nil, err
	}
	versions := make([]string, len(r))
	for i := range r {
		versions[i] = r.text(i)
	}
	return versions, nil
}
