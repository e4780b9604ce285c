package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// deduplicationWindow is for how long a [Pinner] drops a message with a repeated id.
const deduplicationWindow = 5 * time.Minute

// deduplicator chooses [Outgoing.DeduplicationID], so that a repeated push has the id of
// the first. The job's id alone would not do in general: the server would silently drop
// a later job that reuses it.
type deduplicator struct {
	mu sync.Mutex
	// unconfirmed holds, by job id, the pushes of named jobs whose outcome is unknown. The
	// caller may encode such a job again, with another body.
	unconfirmed map[string]unconfirmedPush
}

type unconfirmedPush struct {
	deduplicationID string
	failedAt        time.Time
}

// assignIDs sets the deduplication id of each item, which corresponds to the push of the same index.
func (d *deduplicator) assignIDs(pushes []adapters.Push, items []*item) {
	for i, p := range pushes {
		hash := sha256.New()
		hash.Write([]byte(p.ID))
		// A follow-up without a guard has no other protection from a second run of its parent.
		if !p.FollowUp || items[i].named {
			hash.Write(p.Body)
		}
		items[i].deduplicationID = hex.EncodeToString(hash.Sum(nil))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.unconfirmed, func(_ string, p unconfirmedPush) bool { return time.Since(p.failedAt) > deduplicationWindow })
	for _, it := range items {
		if earlier, ok := d.unconfirmed[it.id]; ok {
			it.deduplicationID = earlier.deduplicationID
		}
	}
}

// recordOutcomes takes the items of a push and the error of the whole call.
func (d *deduplicator) recordOutcomes(items []*item, callErr error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unconfirmed == nil {
		d.unconfirmed = map[string]unconfirmedPush{}
	}
	for _, it := range items {
		switch {
		case !it.named:
		case it.err == nil && callErr == nil:
			delete(d.unconfirmed, it.id)
		case it.err == nil || errors.Is(it.err, adapters.ErrRequestFailed):
			d.unconfirmed[it.id] = unconfirmedPush{it.deduplicationID, time.Now()}
		}
	}
}
