package job

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/oklog/ulid/v2"

	"github.com/hostler-dev/hostler/internal/clock"
)

var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// NewID returns a ULID. Ids from one process sort in the order they were made,
// which keeps a store's index of them compact.
func NewID() string {
	for {
		// The only error is the counter overflowing within one millisecond.
		if id, err := ulid.New(ulid.Now(), entropy); err == nil {
			return id.String()
		}
	}
}

// DeriveID returns the id of a job that stems from b, such as a follow-up. It
// is the same on every delivery of b, and differs for each label and for a later
// job that reuses b's id.
func (b *Body) DeriveID(label string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%s", b.Queue, b.ID, clock.Millis(b.Enqueued), label))
	var id ulid.ULID
	copy(id[:], sum[:])
	// A time that no ULID can hold leaves the hash in its place, which serves too.
	_ = id.SetTime(ulid.Timestamp(b.Enqueued))
	return id.String()
}
