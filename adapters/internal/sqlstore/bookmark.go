package sqlstore

import (
	"sync"
	"time"
)

// bookmark lets a claim go on from where the last one ended. While a backlog
// drains, the entries of claimed jobs pile up at the head of the index until the
// server clears them away, and stepping over them would come to cost more than the
// claim itself. The price is that a job which falls due, or which another process
// puts ahead of the bookmark, is passed over for at most bookmarkLife.
type bookmark struct {
	mu      sync.Mutex
	at      *position
	lifo    bool
	expires time.Time
	// claimed counts the jobs since a claim last found none.
	claimed int
}

const (
	bookmarkLife = 250 * time.Millisecond
	// bookmarkAfter is about how many dead entries cost as much as a round trip.
	bookmarkAfter = 10_000
)

func (b *bookmark) get(lifo bool) *position {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lifo != lifo || time.Now().After(b.expires) {
		return nil
	}
	return b.at
}

func (b *bookmark) set(w *walk, backlog bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.claimed += len(w.rows)
	switch {
	case len(w.rows) == 0:
		b.at, b.claimed = nil, 0
	case backlog || b.claimed < bookmarkAfter:
		b.at = nil
	default:
		last := w.rows[len(w.rows)-1].position
		b.at, b.lifo = &last, w.timeDown
		if w.after == nil {
			b.expires = time.Now().Add(bookmarkLife)
		}
	}
}

func (b *bookmark) drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expires = time.Time{}
}
