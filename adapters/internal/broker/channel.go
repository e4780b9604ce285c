// Package broker makes an adapters.Queue of a server that can send, receive and
// delete messages but neither edit nor list them: Beanstalkd and SQS.
//
// A job is changed by sending a copy and then deleting the original, so a crash
// between the two doubles it and never loses it. Finished jobs, ids and unique
// keys live in a state backend if there is one. If not, dead jobs go to a sibling
// queue that is browsed by receiving and returning its messages.
package broker

import (
	"context"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

// Channel is one of a server's own queues. Batches fail as those of
// adapters.Queue do, and a handle that no longer holds gives adapters.ErrStale.
// Channels are compared with ==. One that implements io.Closer is closed with the last
// handle of its queue, and one may implement adapters.AccessChecker.
type Channel interface {
	// Describe reaches the server only if it does not know the answer yet.
	Describe(ctx context.Context) (Facts, error)
	Send(ctx context.Context, messages []Outgoing) (adapters.Errors, error)
	// Receive leases messages. Those that it returns beside an error are leased too.
	Receive(ctx context.Context, request Request) ([]Message, error)
	// Touch restarts leases. It also takes back a message that was returned.
	Touch(ctx context.Context, handles []Handle, lease time.Duration) (adapters.Errors, error)
	// Return makes messages available again, unchanged.
	Return(ctx context.Context, handles []Handle) (adapters.Errors, error)
	Delete(ctx context.Context, handles []Handle) (adapters.Errors, error)
	// Count fills in Ready, Delayed, Running and Watchers.
	Count(ctx context.Context) (adapters.Counts, error)
}

// Pinner is a channel on which a leased message holds up the rest of its group.
// While a copy is retried elsewhere, the original stays leased to keep its place.
type Pinner interface {
	// Pin returns a token with which any process can delete the message, and the
	// time up to which Touch can keep it leased.
	Pin(handle Handle) (token string, until time.Time)
	// Unpin deletes pinned messages.
	Unpin(ctx context.Context, tokens []string) (adapters.Errors, error)
}

// Facts is what only the server knows.
type Facts struct {
	// Capacity is the most bytes of header and data that one message holds.
	Capacity int
	// Room returns how large a header fits in one message beside data.
	Room func(data []byte) int
	// Spare is how large a header the channel can carry, by other means, beside
	// data that leaves less room than that.
	Spare int
	// MetaRoom returns by how much meta reduces Room. It is needed only by a server
	// that sets Message.Meta.
	MetaRoom func(meta map[string]string) int
	// Validate returns the *job.FieldError with which Send would reject message, or nil.
	Validate func(message Outgoing) error
	// Epoch changes when the server has lost all its messages.
	Epoch string
}

// Outgoing is a message to send.
type Outgoing struct {
	// Header is nil for a bare message, which other programs can read.
	Header, Data []byte
	Priority     int
	// Delay is at most [Server.MaxDelay].
	Delay time.Duration
	// Meta is that of a raw job's original message.
	Meta map[string]string
	// Group and DeduplicationID are set for a [Pinner], which drops a message whose
	// DeduplicationID it has recently stored.
	Group, DeduplicationID string
}

// Request asks for messages.
type Request struct {
	// MaxBytes may be overshot.
	Max, MaxBytes int
	Lease, Wait   time.Duration
	// Thorough asks for certainty that there is no message, where that costs time.
	Thorough bool
	// Chosen is as in adapters.Claim.
	Chosen func()
}

// Message is a received message.
type Message struct {
	Handle Handle
	// ID is the same on every delivery, and no other message has it.
	ID string
	// Header is nil if the message is bare.
	Header, Data []byte
	// Meta holds a bare message's attributes, within a job's limits, or [Outgoing.Meta].
	Meta     map[string]string
	Priority int
	Sent     time.Time
	// Age is no more than the time from Sent to this delivery, by the server's clock.
	Age    time.Duration
	Lapses int
	Lease  time.Duration
}

// Handle is a channel's own record of one delivery.
type Handle interface {
	// Broken is adapters.Delivery.Broken.
	Broken() context.Context
}

// Server describes the channels behind one queue.
type Server struct {
	// Main takes new jobs.
	Main Channel
	// Retry takes the copies that Main cannot: those of a raw queue, which other
	// programs read, and those of a [Pinner]. Otherwise it is nil.
	Retry Channel
	// Dead is unused if there is a state backend.
	Dead Channel

	// Limits holds the fields that depend on the server alone.
	Limits adapters.Limits
	// MaxDelay is the longest delay of one message, or 0 if any will do.
	MaxDelay time.Duration
	// Reserve is the part of a message's capacity that a payload must leave free.
	Reserve int
	// FreeReturn says that Return does not add to Message.Lapses.
	FreeReturn bool
	// ExactCounts says that Count is never out of date.
	ExactCounts bool
}

// RoundUp returns d in whole seconds, which is all that these servers take.
func RoundUp(d time.Duration) int64 { return int64((max(d, 0) + time.Second - 1) / time.Second) }
