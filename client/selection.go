package client

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

const (
	// selectionSize is the most jobs in a selection from [Client.SelectDead].
	selectionSize = adapters.MaxBatch
	// scanSelectionSize replaces it where dead jobs have no index by time, since each
	// selection then costs a scan from the first of them.
	scanSelectionSize = 5 * adapters.MaxBatch
)

// Selection identifies dead jobs that were counted, in 8 bytes each, so that a later
// change reaches no others. A job that was retried and has died again is another. Its
// text form is valid in any process that has the queue.
type Selection struct {
	// first and last bound the times of death, in Unix milliseconds.
	first, last int64
	// fingerprints is sorted once the selection is complete.
	fingerprints []int64
}

// Len returns the number of jobs.
func (s *Selection) Len() int { return len(s.fingerprints) }

func (s *Selection) add(queue string, r *adapters.Record) {
	died := r.At.UnixMilli()
	if s.Len() == 0 {
		s.first, s.last = died, died
	}
	s.first, s.last = min(s.first, died), max(s.last, died)
	s.fingerprints = append(s.fingerprints, computeFingerprint(queue, r.ID, died))
}

func (s *Selection) contains(queue string, r *adapters.Record) bool {
	return containsFingerprint(s.fingerprints, computeFingerprint(queue, r.ID, r.At.UnixMilli()))
}

// getTimeRange returns bounds for adapters.Query, widened for stores that keep finer times.
func (s *Selection) getTimeRange() (after, before time.Time) {
	return time.UnixMilli(s.first - 1), time.UnixMilli(s.last + 1)
}

// MarshalText implements [encoding.TextMarshaler].
func (s Selection) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.BigEndian, slices.Concat([]int64{s.first, s.last}, s.fingerprints))
	return base64.RawURLEncoding.AppendEncode(nil, data), err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Selection) UnmarshalText(text []byte) error {
	const wordBytes, headerWords = 8, 2
	data, err := base64.RawURLEncoding.AppendDecode(nil, text)
	words := make([]int64, len(data)/wordBytes)
	if err != nil || len(data)%wordBytes != 0 || len(words) < headerWords {
		return &job.FieldError{Field: "selection", Problem: "is malformed; pass one unchanged"}
	}
	if _, err := binary.Decode(data, binary.BigEndian, words); err != nil {
		return err
	}
	*s = Selection{first: words[0], last: words[1], fingerprints: words[headerWords:]}
	slices.Sort(s.fingerprints)
	return nil
}

// SelectDead counts the dead jobs that filter selects, and yields them in selections of
// bounded size. Pass each as [DeadFilter.Selection] to change those jobs and no others.
// It ends after an error, and ignores ids that are not those of dead jobs. progress may be
// nil; it receives the number of jobs selected so far.
func (c *Client) SelectDead(ctx context.Context, queue string, filter DeadFilter, progress func(jobs int)) iter.Seq2[*Selection, error] {
	return func(yield func(*Selection, error) bool) {
		walk, err := c.walkDead(ctx, queue, filter)
		if err != nil {
			yield(nil, err)
			return
		}
		size := selectionSize
		if walk.queue.scansDeadJobs() {
			size = scanSelectionSize
		}
		walk.selectJobs(ctx, size, progress)(yield)
	}
}

// selectJobs yields non-empty selections of at most size jobs.
func (w deadWalk) selectJobs(ctx context.Context, size int, progress func(jobs int)) iter.Seq2[*Selection, error] {
	w.bare = true
	return func(yield func(*Selection, error) bool) {
		selection, jobCount := &Selection{}, 0
		flush := func() bool {
			full := selection
			selection = &Selection{}
			slices.Sort(full.fingerprints)
			return full.Len() == 0 || yield(full, nil)
		}
		for records, err := range w.batches(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range records {
				if selection.add(w.queue.name, &records[i]); selection.Len() == size && !flush() {
					return
				}
			}
			if jobCount += len(records); progress != nil {
				progress(jobCount)
			}
		}
		flush()
	}
}

// containsFingerprint searches sorted.
func containsFingerprint(sorted []int64, fingerprint int64) bool {
	_, found := slices.BinarySearch(sorted, fingerprint)
	return found
}

// computeFingerprint hashes a job's identity. died is 0 for an unfinished job.
func computeFingerprint(queue, id string, died int64) int64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(queue+"\x00"+id), uint64(died)))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
