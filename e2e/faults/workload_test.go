package faults_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

const (
	// lease is as short as a busy machine can be trusted to renew in time.
	lease = 3 * time.Second

	limitedQueue = "limited" // has a concurrency limit
	relayQueue   = "relay"   // is forwarded to onwardQueue by the built-in plugin
	onwardQueue  = "onward"  // also takes follow-ups
	sharedQueue  = "shared"  // runs several jobs in each process, and has on_done
	stampQueue   = "stamps"  // takes the follow-ups that differ between runs
	hookQueue    = "hooks"   // takes on_done of sharedQueue and on_dead of harness.Queue

	// Only the recovery trial has these.
	longQueue       = "long"
	tickQueue       = "ticks"
	hostKillerQueue = "killer"

	uniqueKeys = 20
	keep       = 24 * time.Hour
)

// answer is what the producer was told.
type answer int

const (
	// refused jobs met a held unique key, or were never sent.
	refused answer = iota
	unknown
	accepted
)

// order is one job, known by its payload, and how its push went.
type order struct {
	job    job.Job
	script script.Script
	// doomed jobs are meant to die.
	doomed bool
	// parent is the job of which this is the follow-up.
	parent *order
	// optional is set for the follow-up of a run whose result was not stored.
	optional bool

	answer           answer
	sent, acceptedAt time.Time
	// doubted is set if any push of it had an unknown outcome.
	doubted bool
}

// pushed returns the order that the producer sent for o's sake.
func (o *order) pushed() *order {
	if o.parent != nil {
		return o.parent
	}
	return o
}

// forwarded reports whether a host stored the job that runs.
func (o *order) forwarded() bool { return o.parent != nil || o.job.Queue == relayQueue }

// fails reports whether the job's own script fails the given attempt.
func (o *order) fails(attempt int) bool {
	return o.doomed || attempt <= max(o.script.Fail, o.script.Crashes)
}

func sum(payload []byte) string { return fmt.Sprintf("%x", sha256.Sum256(payload)) }

func uniqueKey(n int) string { return fmt.Sprint("key-", n) }

// workload returns n jobs to push, and the follow-ups that they will make.
// A broker needs keepAll: only a record shows that a job lost a lease, and so was copied.
func workload(random *rand.Rand, n int, keepAll bool) (orders, followUps []*order) {
	for serial := 1; serial <= n; serial++ {
		o := &order{job: job.Job{Queue: harness.Queue, Keep: keep}, script: script.Script{
			Serial: serial, Pad: strings.Repeat("é\x00\"", random.IntN(20)),
		}}
		if random.IntN(2) == 0 {
			o.job.ID = fmt.Sprint("job-", serial)
		}
		j, s := &o.job, &o.script
		switch roll := random.IntN(1000); {
		case serial%2000 == 500:
			s.Sleep = lease * 4 / 3
		case roll < 5:
			s.Sleep, s.Scratch, s.Spawn = between(random, 20*time.Millisecond, 300*time.Millisecond), true, roll == 0
		case roll < 7:
			s.Crashes, s.Scratch = 1, true
		case roll < 8:
			s.Crash, j.MaxAttempts, o.doomed = true, 2, true
		case roll < 11:
			s.Fail, j.MaxAttempts, o.doomed = 3, 3, true
		case roll < 14:
			s.Permanent, o.doomed = "it cannot be done", true
		case roll < 35:
			s.Fail = 1 + random.IntN(2)
		case roll < 50:
			j.Delay = between(random, time.Millisecond, 2*time.Second)
		case roll < 65:
			child := &order{parent: o, script: script.Script{Serial: n + serial, Fail: roll % 2}}
			child.job = job.Job{Queue: onwardQueue, Payload: child.script.Payload()}
			s.Enqueue, followUps = []job.Job{child.job}, append(followUps, child)
		case roll < 80:
			j.Queue = relayQueue
		case roll < 90:
			j.Queue, s.Sleep = limitedQueue, 2*time.Millisecond
		case roll < 105:
			j.Unique, s.Fail = uniqueKey(random.IntN(uniqueKeys)), roll%2
		case roll < 115:
			s.Scratch = true
		case roll < 130:
			s.EnqueueStamp = stampQueue
		case roll < 160:
			j.Queue, s.Sleep, s.Fail = sharedQueue, between(random, 0, 20*time.Millisecond), roll%2
			if serial%20 == 0 && roll%2 == 0 && roll < 140 {
				s.Crashes = 1
			}
		case roll < 545 && !keepAll:
			j.Keep = 0
		}
		j.Payload = s.Payload()
		orders = append(orders, o)
	}
	return orders, followUps
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// produce pushes orders as a careful producer would: it sends again what surely was
// not stored, and what has an id of its own.
func produce(ctx context.Context, c *client.Client, orders []*order) error {
	for deadline := time.Now().Add(2 * poll.Timeout); len(orders) > 0; {
		jobs := make([]job.Job, len(orders))
		for i, o := range orders {
			if jobs[i] = o.job; o.sent.IsZero() {
				o.sent = time.Now()
			}
		}
		var again []*order
		var failure error
		for i, result := range c.EnqueueBatch(ctx, jobs) {
			o := orders[i]
			if errors.Is(result.Err, client.ErrOutcomeUnknown) {
				o.answer, o.doubted = unknown, true
			}
			switch {
			case result.Err == nil && (!result.Duplicate || result.ID == o.job.ID):
				o.answer, o.acceptedAt = accepted, time.Now()
			case result.Err != nil && (o.job.ID != "" || !o.doubted):
				again, failure = append(again, o), result.Err
			}
		}
		if orders = again; failure != nil {
			if ctx.Err() != nil || time.Now().After(deadline) {
				return failure
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil
}
