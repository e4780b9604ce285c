// Package table is the logic of a queue, and of State, over rows that are indexed
// in this process. The memory adapter keeps a table and nothing else; the file
// adapter also writes each change to a log, from which other processes follow it.
package table

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"time"

	"github.com/google/btree"
)

// Store guards one table.
type Store interface {
	// Use gives f the table to itself, advanced to the present, and keeps what f
	// changed: through a power cut if durable is set. If f fails, it must have
	// changed nothing, or have failed to read a blob.
	Use(ctx context.Context, durable bool, f func(*Table) error) error
	// Watch is adapters.Queue.Watch.
	Watch(ctx context.Context, wake func())
}

// Phase says what a row is. The values are stored.
type Phase uint8

// The phases of a job, and that of an entry of State.
const (
	Waiting Phase = iota + 1 // delayed or ready
	Running
	Done
	Dead
	Entry
)

// Row is a job or an entry. Times are Unix milliseconds.
type Row struct {
	ID, Unique string
	Phase      Phase
	Priority   int
	// Due is when the job became ready, or will.
	Due int64
	// Until is when a lease ends, a job died, or a done job or an entry expires.
	Until int64
	// Place orders the rows that have the same time.
	Place uint64
	// Version changes whenever the receipts for the row are spent.
	Version      uint64
	Lapses       int
	Body, Status Blob
}

func (r *Row) unfinished() bool { return r.Phase == Waiting || r.Phase == Running }

// Blob is bytes that are either in Data or, once a store has moved them, at Offset.
type Blob struct {
	Data     []byte
	Size     int
	Offset   int64
	Checksum uint32
}

func newBlob(data []byte) Blob {
	if len(data) == 0 {
		return Blob{}
	}
	return Blob{Data: bytes.Clone(data), Size: len(data)}
}

type index = btree.BTreeG[*Row]

// Table is not safe for concurrent use.
type Table struct {
	// Load reads a blob that the store has moved out of memory.
	Load func(Blob) ([]byte, error)
	// Counter is the last place or version that was given out.
	Counter uint64

	now     time.Time
	rows    map[string]*Row
	holders map[string]string // the id that holds each unique key
	bytes   int64
	changes Changes

	ready, delayed, running, done, dead, entries, expiring *index
}

// Changes is what one use did to a table.
type Changes struct {
	// IDs names the rows that were written or removed, some perhaps twice.
	IDs []string
	// Wake is set if a job was pushed, released or retried.
	Wake bool
}

// New returns an empty table.
func New() *Table {
	const degree = 32
	byDue := func(a, b *Row) bool { return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.Place, b.Place)) < 0 }
	byUntil := func(a, b *Row) bool { return cmp.Or(cmp.Compare(a.Until, b.Until), cmp.Compare(a.Place, b.Place)) < 0 }
	byTurn := func(a, b *Row) bool { return a.Priority > b.Priority || a.Priority == b.Priority && byDue(a, b) }
	now := time.Now()
	return &Table{
		// Starting from the clock keeps a store that was wiped from reusing versions.
		Counter: uint64(now.UnixMicro()),
		now:     now,
		rows:    map[string]*Row{},
		holders: map[string]string{},
		ready:   btree.NewG(degree, byTurn), delayed: btree.NewG(degree, byDue),
		running: btree.NewG(degree, byUntil), done: btree.NewG(degree, byUntil), dead: btree.NewG(degree, byUntil),
		entries:  btree.NewG(degree, func(a, b *Row) bool { return a.ID < b.ID }),
		expiring: btree.NewG(degree, byUntil),
	}
}

// Run advances the table to the present, calls f and reports what it changed.
// The report is valid until the next call.
func (t *Table) Run(f func(*Table) error) (Changes, error) {
	t.now = time.Now()
	for r, ok := t.delayed.Min(); ok && r.Due <= t.millis(); r, ok = t.delayed.Min() {
		t.delayed.DeleteMin()
		t.ready.ReplaceOrInsert(r)
	}
	t.changes = Changes{IDs: t.changes.IDs[:0]}
	err := f(t)
	return t.changes, err
}

// Get returns nil if there is no such row. A store may move the row's blobs, and
// must change nothing else.
func (t *Table) Get(id string) *Row { return t.rows[id] }

// Rows yields every row, on the terms of [Table.Get].
func (t *Table) Rows() iter.Seq[*Row] { return maps.Values(t.rows) }

// Size returns the number of rows, and the bytes in their names and blobs.
func (t *Table) Size() (rows int, bytes int64) { return len(t.rows), t.bytes }

// Set adds or replaces a row, without reporting it as a change.
func (t *Table) Set(row Row) {
	r := t.rows[row.ID]
	if r == nil {
		r = new(Row)
		t.rows[row.ID] = r
	} else {
		t.unindex(r)
	}
	*r = row
	t.bytes += r.size()
	if r.Unique != "" && r.unfinished() {
		t.holders[r.Unique] = r.ID
	}
	if r.Phase == Waiting && r.Due > t.millis() {
		t.delayed.ReplaceOrInsert(r)
	} else {
		t.indexOf(r.Phase).ReplaceOrInsert(r)
	}
	if r.Phase == Entry && r.Until != 0 {
		t.expiring.ReplaceOrInsert(r)
	}
}

// Unset removes a row if it is there, without reporting it as a change.
func (t *Table) Unset(id string) {
	if r := t.rows[id]; r != nil {
		t.unindex(r)
		delete(t.rows, id)
	}
}

func (t *Table) unindex(r *Row) {
	t.bytes -= r.size()
	if r.Unique != "" && t.holders[r.Unique] == r.ID {
		delete(t.holders, r.Unique)
	}
	if _, found := t.indexOf(r.Phase).Delete(r); !found {
		t.delayed.Delete(r)
	}
	if r.Phase == Entry {
		t.expiring.Delete(r)
	}
}

func (r *Row) size() int64 { return int64(len(r.ID) + len(r.Unique) + r.Body.Size + r.Status.Size) }

func (t *Table) indexOf(phase Phase) *index {
	return [...]*index{Waiting: t.ready, Running: t.running, Done: t.done, Dead: t.dead, Entry: t.entries}[phase]
}

func (t *Table) write(row Row) {
	t.Set(row)
	t.changes.IDs = append(t.changes.IDs, row.ID)
}

func (t *Table) remove(id string) {
	t.Unset(id)
	t.changes.IDs = append(t.changes.IDs, id)
}

func (t *Table) next() uint64 {
	t.Counter++
	return t.Counter
}

func (t *Table) millis() int64 { return t.now.UnixMilli() }

// after rounds up, so that no delay or lease ends early.
func (t *Table) after(d time.Duration) int64 {
	if d <= 0 {
		return t.millis()
	}
	return t.now.Add(d).Add(time.Millisecond - 1).UnixMilli()
}

// read returns bytes that the caller may keep and change.
func (t *Table) read(b Blob) ([]byte, error) {
	if b.Data != nil || b.Size == 0 {
		return bytes.Clone(b.Data), nil
	}
	return t.Load(b)
}

func (t *Table) content(r *Row) (body, status []byte, err error) {
	if body, err = t.read(r.Body); err != nil {
		return nil, nil, err
	}
	status, err = t.read(r.Status)
	return body, status, err
}
