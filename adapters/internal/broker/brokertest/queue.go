package brokertest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// Queue is an open queue with shorthands that end the test if a call fails.
type Queue struct {
	adapters.Queue
	Backend adapters.Backend
	Name    string
	t       testing.TB
}

// Options returns options with a prefix of their own and, if state is set, a state backend.
func Options(t testing.TB, url string, state bool) adapters.Options {
	options := adapters.Options{URL: url, Prefix: "t" + rand.Text()[:8]}
	if state {
		options.State = openBackend(t, memory.Driver(), adapters.Options{URL: "memory:"})
	}
	return options
}

// Open opens a queue as a new process would.
func Open(t testing.TB, driver adapters.Driver, options adapters.Options, queue adapters.QueueOptions) *Queue {
	t.Helper()
	q := &Queue{Backend: openBackend(t, driver, options), Name: queue.Name, t: t}
	var err error
	q.Queue, err = q.Backend.Queue(queue)
	q.ok(nil, err)
	return q
}

func (q *Queue) ok(errs adapters.Errors, err error) {
	q.t.Helper()
	if err := cmp.Or(err, errors.Join(errs...)); err != nil {
		q.t.Fatal(err)
	}
}

// Encode makes a push as the client does.
func (q *Queue) Encode(j job.Job) adapters.Push {
	q.t.Helper()
	j.Queue = q.Name
	body := job.NewBody(j, time.Now())
	data, err := body.Encode(nil)
	q.ok(nil, err)
	return adapters.Push{ID: body.ID, Body: data, Named: body.Named, Unique: j.Unique, Priority: j.Priority, Delay: j.Delay}
}

// Offer pushes one job and returns its outcome.
func (q *Queue) Offer(j job.Job) error {
	q.t.Helper()
	errs, err := q.Push(q.t.Context(), []adapters.Push{q.Encode(j)})
	q.ok(nil, err)
	return errs.At(0)
}

// Add pushes jobs that must be accepted.
func (q *Queue) Add(jobs ...job.Job) {
	q.t.Helper()
	pushes := make([]adapters.Push, len(jobs))
	for i, j := range jobs {
		pushes[i] = q.Encode(j)
	}
	q.ok(q.Push(q.t.Context(), pushes))
}

// Try claims once, with a long lease unless claim has one.
func (q *Queue) Try(claim adapters.Claim) []adapters.Delivery {
	q.t.Helper()
	claim.Lease = cmp.Or(claim.Lease, 10*time.Minute)
	batch, err := q.Claim(q.t.Context(), claim)
	q.ok(nil, err)
	return batch.Deliveries
}

// Next waits for a job.
func (q *Queue) Next() adapters.Delivery {
	q.t.Helper()
	var got []adapters.Delivery
	poll.Until(q.t, "a job", func() bool {
		got = q.Try(adapters.Claim{Max: 1})
		return len(got) > 0
	})
	return got[0]
}

// Change settles one job.
func (q *Queue) Change(receipt adapters.Receipt, action adapters.Action, status []byte) {
	q.t.Helper()
	q.ok(q.Settle(q.t.Context(), []adapters.Change{{Receipt: receipt, Action: action, Status: status}}))
}

// Dead returns the dead job with the given id.
func (q *Queue) Dead(id string) adapters.Record {
	q.t.Helper()
	page, err := q.List(q.t.Context(), adapters.Query{State: job.Dead, ID: id, Limit: 1})
	if q.ok(nil, err); len(page.Records) != 1 {
		q.t.Fatalf("found %d dead jobs with the id %q", len(page.Records), id)
	}
	return page.Records[0]
}

// Counts is Count.
func (q *Queue) Counts() adapters.Counts {
	q.t.Helper()
	counts, err := q.Count(q.t.Context())
	q.ok(nil, err)
	return counts
}

// Payload decodes a body.
func (q *Queue) Payload(data []byte) []byte {
	q.t.Helper()
	body, err := job.DecodeBody(data)
	q.ok(nil, err)
	return body.Payload
}
