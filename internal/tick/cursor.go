package tick

import (
	"context"
	"encoding/json/v2"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// Cursor is how far the fleet has come with one schedule. The zero value is that
// of a schedule which nothing has seen yet.
type Cursor struct {
	// Timetable is the [Plan.Timetable] that Through was reached by. It is empty once
	// the schedule has ended, so that one which is prolonged starts afresh.
	Timetable string `json:"timetable,omitempty"`
	// Through is the instant up to which every tick has been dealt with.
	Through time.Time `json:"through,omitzero"`
	// Last is the latest tick that made a job, and Runs how many have.
	Last   time.Time `json:"last,omitzero"`
	Runs   int       `json:"runs,omitzero"`
	Paused bool      `json:"paused,omitzero"`
}

// Pass moves the cursor up to the instant, and never back.
func (c *Cursor) Pass(instant time.Time) {
	if instant.After(c.Through) {
		c.Through = instant.UTC()
	}
}

// Adopt makes the cursor p's. If it was another timetable's, p's ticks count only
// from now on.
func (c *Cursor) Adopt(p *Plan, now time.Time) {
	if c.Timetable != p.Timetable() {
		c.Timetable = p.Timetable()
		c.Pass(now)
	}
}

// Timetable changes whenever the instants of p's ticks do.
func (p *Plan) Timetable() string {
	return p.Timezone + " " + strings.Join(strings.Fields(p.Cron), " ")
}

// CursorKey is where p's cursor is stored.
func (p *Plan) CursorKey() string {
	if p.Added {
		return addedCursorPrefix + p.Name
	}
	return declaredCursorPrefix + p.Name
}

// Record is a cursor as it was read.
type Record struct {
	Cursor
	Key string
	// Version is empty if nothing is stored.
	Version string
	// Damaged is set if what is stored could not be read. Cursor is then zero.
	Damaged bool
}

// Read returns a record for each of at most adapters.MaxBatch keys, and the store's time.
func Read(ctx context.Context, state adapters.State, keys ...string) ([]Record, time.Time, error) {
	snapshot, err := state.Read(ctx, keys...)
	if err != nil {
		return nil, time.Time{}, err
	}
	records, found := make([]Record, len(keys)), snapshot.Entries
	for i, key := range keys {
		r := &records[i]
		r.Key = key
		if len(found) > 0 && found[0].Key == key {
			if json.Unmarshal(found[0].Value, &r.Cursor) != nil {
				r.Cursor, r.Damaged = Cursor{}, true
			}
			r.Version, found = found[0].Version, found[1:]
		}
	}
	return records, snapshot.Now.UTC(), nil
}

// Update stores what change makes of each record, and leaves that in records. One
// that another writer got to first is read and changed again. stored, which may be
// nil, is told of each write that took effect.
func Update(ctx context.Context, state adapters.State, records []Record,
	change func(i int, r Record) Cursor, stored func(i int, before, after Cursor),
) error {
	pending := make([]int, len(records))
	for i := range pending {
		pending[i] = i
	}
	next := make([]Cursor, len(records))
	for {
		pending = slices.DeleteFunc(pending, func(i int) bool {
			next[i] = change(i, records[i])
			return next[i] == records[i].Cursor
		})
		if len(pending) == 0 {
			return nil
		}
		swaps := make([]adapters.Swap, len(pending))
		for n, i := range pending {
			value, err := json.Marshal(next[i])
			if err != nil {
				return err
			}
			swaps[n] = adapters.Swap{Key: records[i].Key, Version: records[i].Version, Value: value}
		}
		versions, err := state.Swap(ctx, swaps...)
		if err != nil {
			return err
		}
		var lost []int
		var keys []string
		for n, i := range pending {
			if versions[n] == "" {
				lost, keys = append(lost, i), append(keys, records[i].Key)
				continue
			}
			if stored != nil {
				stored(i, records[i].Cursor, next[i])
			}
			records[i] = Record{Cursor: next[i], Key: records[i].Key, Version: versions[n]}
		}
		if pending = lost; len(pending) == 0 {
			return nil
		}
		fresh, _, err := Read(ctx, state, keys...)
		if err != nil {
			return err
		}
		for n, i := range pending {
			records[i] = fresh[n]
		}
	}
}

// Edit changes the one cursor of p, given the store's time.
func (p *Plan) Edit(ctx context.Context, state adapters.State, edit func(c *Cursor, now time.Time)) error {
	records, now, err := Read(ctx, state, p.CursorKey())
	if err != nil {
		return err
	}
	return Update(ctx, state, records, func(_ int, r Record) Cursor {
		edit(&r.Cursor, now)
		return r.Cursor
	}, nil)
}
