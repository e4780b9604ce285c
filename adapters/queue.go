package adapters

import (
	"context"
	"time"

	"github.com/hostler-dev/hostler/job"
)

// The most that a caller passes to, or asks of, one call. A single job may be
// larger than MaxBatchBytes allows for. An adapter splits a batch further if its
// server needs that.
const (
	MaxBatch      = 1000
	MaxBatchBytes = 8 << 20
)

// QueueOptions describes one queue of a backend.
type QueueOptions struct {
	// Name has passed job.CheckQueueName.
	Name string
	// Source is the server's own name for the queue, if that is not Name.
	Source string
	// Raw means that other programs write and read the source. Claim wraps each
	// of their messages in a body, as the payload of a job with a new id, which it
	// keeps through retries and death. Push writes the payload alone.
	Raw bool
	// Lease, if not 0, is what claims will ask for, for a server that fixes a job's
	// lease when it is pushed.
	Lease time.Duration
}

// Queue stores the jobs of one queue.
//
// Methods that take a batch return an error per item, and a second error if the
// call as a whole failed. After the second kind, any of the items may have taken
// effect, and the caller may repeat the call.
type Queue interface {
	Browser

	// Limits says what this queue can do, without I/O.
	Limits() Limits

	// Push durably stores new jobs, in order. An item fails with [ErrDuplicate] if
	// its id is stored in any state, else with a [*UniqueError] if an unfinished job
	// has its key (earlier items of the batch count for both), or with a
	// *job.FieldError if the server can never take it.
	Push(ctx context.Context, jobs []Push) (Errors, error)

	// Claim leases jobs that are due, and jobs whose lease has lapsed: the highest
	// priority first, and within one priority in the order in which they became
	// due. It may return fewer than there are, but not none. What it cannot read it
	// returns as it is, with a nil Body if that is missing.
	Claim(ctx context.Context, claim Claim) (Batch, error)

	// Extend restarts leases, each for lease or for the fixed [Delivery.Lease] of a
	// server that grants its own. The receipts stay valid. An item fails with
	// [ErrStale] once its job was settled or its lapse was acted on.
	Extend(ctx context.Context, leases []Extension, lease time.Duration) (Errors, error)

	// Settle applies each change if its receipt, from Claim or List, still holds, and
	// fails it with [ErrStale] if not. That spends the receipt. Reviving a finished
	// job fails with a [*UniqueError] if its key has been taken since.
	Settle(ctx context.Context, changes []Change) (Errors, error)

	// Count is cheap enough to call every second.
	Count(ctx context.Context) (Counts, error)

	// Watch calls wake, which must not block, soon after any process pushes,
	// releases or retries a job (delayed ones too), and whenever it may have missed
	// that. It returns when ctx ends, or at once if the adapter cannot tell.
	// Callers poll as well.
	Watch(ctx context.Context, wake func())
}

// PushValidator is implemented by a [Queue] whose server has a limit that [Limits]
// cannot report without I/O.
type PushValidator interface {
	// ValidatePush stores nothing. An item fails with the *job.FieldError with which
	// [Queue.Push] would reject it.
	ValidatePush(ctx context.Context, jobs []Push) (Errors, error)
}

// AccessChecker is implemented by a [Queue] whose server grants permissions per queue.
type AccessChecker interface {
	// CheckAccess changes nothing. It fails, naming the server's queue, if jobs could not
	// be pushed or, with consume, could not be claimed and settled.
	CheckAccess(ctx context.Context, consume bool) error
}

// Limits is what a queue can do. Validation refuses the settings and job fields
// that need more, and adaptertest reads it to know what to expect.
type Limits struct {
	// MaxPayload is 0 unless it is lower than job.MaxPayload. Push enforces a limit
	// that only the server knows.
	MaxPayload int
	// MaxPushCount, if not 0, is the most jobs that one Push can be expected to store
	// within a caller's timeout.
	MaxPushCount int
	// MinLease and MaxLease bound Claim.Lease, where they are not 0.
	MinLease, MaxLease time.Duration
	// Precision is what the server rounds delays and leases up to; 0 for a millisecond.
	Precision time.Duration

	Ordered  bool // jobs of one priority are claimed in order
	LIFO     bool // Claim.LIFO
	Priority bool // Push.Priority
	Delay    bool // Push.Delay and Push.At; a Retry can always be delayed
	Options  bool // a pushed body is stored whole, not just its payload
	IDs      bool // a repeated id is refused
	Unique   bool // Push.Unique
	Keep     bool // Done jobs are stored and listed; if not, Done means Delete
	Browse   bool // unfinished jobs are listed; dead ones always are
	Fenced   bool // a stale receipt never changes a job
	Shared   bool // other processes see the same jobs
	// Approximate says that only an empty long poll proves the queue empty: counts lag,
	// and a claim that does not wait may miss jobs.
	Approximate bool

	// Poll is how often to claim from a queue that seems empty.
	Poll time.Duration
	// LongPoll is the longest Claim.Wait, and 0 if Claim never waits.
	LongPoll time.Duration
}

// Push is a new job.
type Push struct {
	ID string
	// Body is opaque, except to a raw queue. It never changes.
	Body []byte
	// Named is set if the id was not generated for this push, so may be stored already.
	Named bool
	// FollowUp is set for a follow-up or a hook, which a host must store before it can
	// settle the job that produced it. A server that rejects new jobs for lack of space
	// accepts these if it can, since otherwise it could not be drained.
	FollowUp bool
	Unique   string
	Priority int
	// The job is due after Delay, or at At if that is set and still to come.
	Delay time.Duration
	At    time.Time

	// State is empty for a job that is to run. A backend that has State also takes
	// job.Dead, and job.Done to be kept for Delay, each with a Status: that is how it
	// keeps finished jobs for a server that cannot.
	State  job.State
	Status []byte
}

// Claim asks for jobs.
type Claim struct {
	// Max is at least 1.
	Max int
	// MaxBytes ends the batch with the job whose body takes it past this size. 0
	// means [MaxBatchBytes].
	MaxBytes int
	Lease    time.Duration
	// LIFO takes the newest first within each priority.
	LIFO bool
	// Wait lets a server with long polling wait this long for a first job. If ctx
	// ends meanwhile, no job is left leased.
	Wait time.Duration
	// Chosen, if set, may be called once Max jobs have been picked and any claim that
	// starts now will get those that follow them. The caller can then start one while
	// these leases are still being written. It does not block, and may be called again.
	Chosen func()
}

// Batch is what a claim got.
type Batch struct {
	Deliveries []Delivery
	// Now is the store's time.
	Now time.Time
	// Next is set on an empty batch, if it is known, to how long until a delayed
	// job is due or a lease lapses.
	Next time.Duration
}

// Receipt is the right to change one job, as it was claimed or listed.
type Receipt struct {
	ID string
	// Token means something only to the Queue that issued it.
	Token string
}

// Delivery is a leased job.
type Delivery struct {
	Receipt
	Body, Status []byte
	// Due is when the job became ready, if that is known.
	Due time.Time
	// Lapses counts the job's leases that ran out since it was pushed or last settled.
	Lapses int
	// Lease is what was really granted. It began no earlier than the call did.
	Lease time.Duration
	// Broken, if not nil, ends when the lease is lost before its time, as when it
	// belongs to a connection. Many deliveries may share one.
	Broken context.Context
}

// Extension renews one lease.
type Extension struct {
	Receipt
	// Status, if not nil, replaces the stored one where Limits.Browse is set, so
	// that a running job's progress shows. It does not reset Lapses.
	Status []byte
}

// Action is what a [Change] does to a job.
type Action uint8

// Delete, Done and Dead free the job's unique key.
const (
	// Delete removes the job.
	Delete Action = iota + 1
	// Release makes a claimed job ready at once, in the place that it had if the
	// server keeps order.
	Release
	// Retry makes the job due after Delay. It also revives a finished job.
	Retry
	// Done finishes the job, which is then to be kept for Delay.
	Done
	// Dead finishes the job, which stays until it is settled again.
	Dead
)

// Change is the next state of one job.
type Change struct {
	Receipt
	Action Action
	// Status replaces the stored one, even if it is empty. A server that is short of
	// room may drop logs and shorten errors, never the counts.
	Status []byte
	Delay  time.Duration
	// DropBody, with Done, keeps only the id and the status.
	DropBody bool
}

// Unknown stands in [Counts] for what a server cannot tell.
const Unknown = -1

// Counts is the size of a queue. A job is ready from the moment it is due, and
// running until a claim has acted on its lapsed lease.
type Counts struct {
	Ready, Delayed, Running, Done, Dead int64
	// OldestWait is how long the longest-waiting ready job has been due.
	OldestWait time.Duration
	// Watchers is how many consumers the server itself sees.
	Watchers int64
}
