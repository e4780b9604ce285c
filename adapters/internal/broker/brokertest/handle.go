package brokertest

import (
	"fmt"
	"io"
	"sort"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// Reopen returns another handle of the same backend.
func (q *Queue) Reopen(options adapters.QueueOptions) *Queue {
	q.t.Helper()
	handle, err := q.Backend.Queue(options)
	q.ok(nil, err)
	return &Queue{Queue: handle, Backend: q.Backend, Name: options.Name, t: q.t}
}

// Close closes the handle.
func (q *Queue) Close() {
	q.t.Helper()
	q.ok(nil, q.Queue.(io.Closer).Close())
}

func (s Server) testValidatePush(t *testing.T, options adapters.Options) {
	for _, raw := range []bool{false, true} {
		q := Open(t, s.Driver, options, adapters.QueueOptions{Name: fmt.Sprint(options.Prefix, raw), Raw: raw})
		validate := func(pushes ...adapters.Push) adapters.Errors {
			errs, err := q.Queue.(adapters.PushValidator).ValidatePush(t.Context(), pushes)
			q.ok(nil, err)
			return errs
		}
		payload := noise(s.MaxMessage + 1)
		encodeSize := func(size int) adapters.Push { return q.Encode(job.Job{Payload: payload[:size]}) }
		maxSize := sort.Search(len(payload), func(size int) bool { return validate(encodeSize(size+1)) != nil })
		finished := encodeSize(1)
		finished.State = job.Dead
		pushes := []adapters.Push{
			encodeSize(maxSize), encodeSize(maxSize + 1), encodeSize(0), finished,
			q.Encode(job.Job{Payload: []byte("\x00\xff")}), q.Encode(job.Job{Payload: []byte("x"), Priority: 1}),
		}
		validationErrs := validate(pushes...)
		if counts := s.readExactCounts(q); counts.Ready != 0 {
			t.Errorf("raw=%t: ValidatePush stored %d jobs", raw, counts.Ready)
		}
		pushErrs, err := q.Push(t.Context(), pushes)
		if q.ok(nil, err); pushErrs.At(0) != nil || pushErrs.At(1) == nil {
			t.Errorf("raw=%t: Push returned %v for payloads of %d and %d bytes", raw, pushErrs, maxSize, maxSize+1)
		}
		for i := range pushes {
			if actual, expected := fmt.Sprint(validationErrs.At(i)), fmt.Sprint(pushErrs.At(i)); actual != expected {
				t.Errorf("raw=%t, item %d: ValidatePush returned %s, Push returned %s", raw, i, actual, expected)
			}
		}
	}
}

func (s Server) testCloseHandle(t *testing.T, options adapters.Options) {
	queueOptions := adapters.QueueOptions{Name: "q"}
	first := Open(t, s.Driver, options, queueOptions)
	second := first.Reopen(queueOptions)
	first.Add(job.Job{}, job.Job{})
	delivery := second.Next()
	first.Close()
	first.Close() // must not release the second handle's reference
	second.Change(delivery.Receipt, adapters.Delete, nil)
	second.Close()
	third := first.Reopen(queueOptions)
	third.Change(third.Next().Receipt, adapters.Delete, nil)
}
