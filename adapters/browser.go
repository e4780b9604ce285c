package adapters

import (
	"context"
	"time"

	"github.com/hostler-dev/hostler/job"
)

// Browser shows stored jobs. Its records carry receipts, so reviving,
// cancelling, deleting and retention are all [Queue.Settle].
type Browser interface {
	// List returns one page, at a cost that does not grow with the queue. Ready jobs
	// come in the order of a FIFO claim and the rest by [Record.At], where the server
	// can order them. A walk over all pages shows once each job that stays unchanged,
	// even if the jobs of earlier pages are settled on the way.
	//
	// A state that [Limits] rules out gives errors.ErrUnsupported. So does an ID
	// without a State that is not found among the states that can be listed, if
	// there are others.
	List(ctx context.Context, query Query) (Page, error)
}

// Query selects jobs.
type Query struct {
	// State is required, unless ID is set.
	State job.State
	// ID selects one job. The page is empty if there is none.
	ID string
	// Before and After, where set, keep done or dead jobs with After < At <= Before.
	Before, After time.Time
	// Reverse turns the order round, where the server can order jobs.
	Reverse bool
	// Bare lets the adapter leave out Body and Status.
	Bare bool
	// Cursor is the previous page's, or empty. It is printable ASCII, and a
	// malformed one is an error.
	Cursor string
	// Limit is the most records, from 1 to [MaxBatch]. A page also ends with the
	// record that takes it past [MaxBatchBytes].
	Limit int
}

// Page is part of a listing.
type Page struct {
	Records []Record
	// Cursor is empty on the last page. Other pages may hold no records.
	Cursor string
	// Now is the store's time.
	Now time.Time
}

// Record is a stored job. Its receipt holds until the job is next claimed or
// settled. Where a server is browsed by claiming, it holds only until the next
// page is asked for, and at most a minute.
type Record struct {
	Receipt
	Body, Status []byte
	State        job.State
	// At is when a delayed or ready job is due, when a running job's lease ends,
	// when a dead job died, and until when a done job is to be kept.
	At time.Time
}
