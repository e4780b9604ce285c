package redis

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func (q *queue) Push(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	hasProducerPush := slices.ContainsFunc(jobs, func(p adapters.Push) bool { return !isNeededToDrain(p) })
	errs, err := q.pushBatch(ctx, jobs, !hasProducerPush)
	if hasProducerPush && goredis.IsOOMError(err) && slices.ContainsFunc(jobs, isNeededToDrain) {
		return q.pushNeededToDrain(ctx, jobs, err)
	}
	return errs, err
}

// isNeededToDrain reports whether a host must store p before it can settle another job:
// p is a follow-up, a hook, or the finished job of a broker whose state backend this is.
func isNeededToDrain(p adapters.Push) bool { return p.FollowUp || p.State.Final() }

// pushNeededToDrain stores the jobs that are exempt from maxmemory, and fails the others with oomErr.
func (q *queue) pushNeededToDrain(ctx context.Context, jobs []adapters.Push, oomErr error) (adapters.Errors, error) {
	errs := slices.Repeat(adapters.Errors{oomErr}, len(jobs))
	var exempt []adapters.Push
	var indexes []int
	for i, p := range jobs {
		if isNeededToDrain(p) {
			exempt, indexes = append(exempt, p), append(indexes, i)
		}
	}
	exemptErrs, err := q.pushBatch(ctx, exempt, true)
	if err != nil {
		return nil, err
	}
	for i, index := range indexes {
		errs[index] = exemptErrs.At(i)
	}
	return errs, nil
}

// pushBatch stores jobs with one script, which runs at maxmemory only if allowOOM is set.
func (q *queue) pushBatch(ctx context.Context, jobs []adapters.Push, allowOOM bool) (adapters.Errors, error) {
	push, pushRaw := pushScript, pushRawScript
	if allowOOM {
		push, pushRaw = pushAllowOOMScript, pushRawAllowOOMScript
	}
	if q.raw {
		return q.pushRaw(ctx, pushRaw, jobs)
	}
	const runSize = 9 // the values that lua/push.lua expects before each run
	var (
		errs  adapters.Errors
		blobs map[string][]byte
		args  = append(make([]any, 0, 1+runSize+2*len(jobs)), q.sent.allNew(jobs))
		last  *adapters.Push
		count *int
	)
	for i := range jobs {
		p := &jobs[i]
		if err := checkPush(p); err != nil {
			errs.Set(i, len(jobs), err)
			continue
		}
		body, blob := p.Body, ""
		if len(body) > maxInline {
			if blobs == nil {
				blobs = map[string][]byte{}
			}
			body, blob = nil, rand.Text()
			blobs[blob] = p.Body
		}
		if last == nil || !shareRun(last, p) {
			state, at := "waiting", int64(0)
			if p.State.Final() {
				state = string(p.State)
			}
			if !p.At.IsZero() {
				at = p.At.Add(time.Millisecond - 1).UnixMilli()
			}
			rank := binary.BigEndian.AppendUint16(nil, uint16(job.MaxPriority-p.Priority))
			count = new(int)
			args = append(args, count, rank, millis(p.Delay), at, state, p.Unique, p.Status, blob, len(p.Body))
		}
		*count++
		args, last = append(args, p.ID, body), p
	}
	err := q.stage(ctx, blobs)
	if allowOOM && goredis.IsOOMError(err) {
		err = q.stageAllowOOM(ctx, blobs)
	}
	if err == nil {
		errs, err = q.change(ctx, push, len(jobs), errs, args)
	}
	if goredis.IsOOMError(err) {
		q.unstage(ctx, blobs)
	}
	return errs, err
}

// sentIDs spares the server looking up generated ids, which is a fifth of a push.
type sentIDs struct {
	mu      sync.Mutex
	highest string
}

// allNew reports whether no id of jobs can be stored: each was generated, and is above
// every generated one that came before, so this is no repeated call.
func (s *sentIDs) allNew(jobs []adapters.Push) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := true
	for i := range jobs {
		if p := &jobs[i]; p.Named || p.ID <= s.highest {
			all = false
		} else {
			s.highest = p.ID
		}
	}
	return all
}

// checkPush refuses what does not fit in a job's head.
func checkPush(p *adapters.Push) error {
	if p.ID == "" || len(p.ID) > math.MaxUint8 {
		return &job.FieldError{Field: "id", Problem: fmt.Sprintf("must be 1 to %d bytes", job.MaxName)}
	}
	if p.Priority < -job.MaxPriority || p.Priority > job.MaxPriority {
		return &job.FieldError{Field: "priority", Problem: fmt.Sprintf("must be between %d and %d", -job.MaxPriority, job.MaxPriority)}
	}
	return nil
}

func shareRun(a, b *adapters.Push) bool {
	return isPlain(a) && isPlain(b) && a.Priority == b.Priority && a.Delay == b.Delay && a.At.Equal(b.At)
}

func isPlain(p *adapters.Push) bool {
	return p.State == "" && p.Unique == "" && len(p.Status) == 0 && len(p.Body) <= maxInline
}

func (q *queue) pushRaw(ctx context.Context, s script, jobs []adapters.Push) (adapters.Errors, error) {
	var errs adapters.Errors
	payloads := make([]any, 0, len(jobs))
	for i, p := range jobs {
		if p.State != "" {
			errs.Set(i, len(jobs), &job.FieldError{Field: "state", Problem: "cannot be pushed to a raw queue"})
		} else if body, err := job.DecodeBody(p.Body); err != nil {
			errs.Set(i, len(jobs), &job.FieldError{Field: "payload", Problem: "cannot be read: " + err.Error()})
		} else {
			payloads = append(payloads, body.Payload)
		}
	}
	return q.change(ctx, s, len(jobs), errs, payloads)
}
