package sdk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// MaxResult is how many bytes of a result are kept. A longer one is truncated, and its
// job is marked result_truncated.
const MaxResult = job.MaxResult

// CutMark stands where output was left out.
const CutMark = text.CutMark

// maxError is generous, since the host shortens errors to what it stores.
const maxError = 64 << 10

func (r *run) prepare(s *session, from *protocol.Job) {
	r.session = s
	r.result.Ticket = from.GetTicket()
	// With no parent to register with, this makes no channel and takes no shared lock.
	r.ctx, r.cancel = context.WithCancel(tracing.FromMeta(from.GetMeta()).Attach(context.Background()))
	r.job = Job{
		ID: from.GetId(), Queue: from.GetQueue(), Kind: from.GetKind(),
		Payload: from.GetPayload(), Meta: from.GetMeta(),
		Attempt: int(from.GetAttempt()), Timeout: time.Duration(from.GetTimeout()),
		run: r,
	}
}

// execute runs the job and fills in its result.
func (r *run) execute() {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := recover()
		if cause == nil {
			// The goroutine cannot be saved. A crash at least blames this job.
			panic("a job called runtime.Goexit")
		}
		r.finish(nil, fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack()))
		// It may have left a lock held, which the next job should not pay for.
		r.result.Retire = true
	}()
	if err := r.ctx.Err(); err != nil {
		r.finish(nil, err)
	} else {
		// finish is covered too, since it calls the methods of the executor's error.
		r.finish(r.session.executor.Execute(r.ctx, &r.job))
	}
	returned = true
}

func (r *run) finish(output []byte, err error) {
	r.mu.Lock()
	r.finished = true
	r.mu.Unlock()
	r.cancel()

	// The copy lets an executor reuse its buffer while the result waits to be sent.
	r.result.Output, r.result.OutputTruncated = bytes.Clone(truncateOutput(output)), len(output) > MaxResult
	if err == nil {
		err = r.followUpErr
	}
	if err == nil {
		r.result.Outcome = protocol.Outcome_OUTCOME_DONE
		return
	}
	r.result.Outcome, r.result.FollowUps, r.followUpBytes = protocol.Outcome_OUTCOME_FAILED, nil, 0
	r.result.Error = []byte(text.Clean(err.Error(), maxError))
	if v, ok := errors.AsType[*verdict](err); ok {
		r.result.Outcome, r.result.Delay = v.outcome, v.delay
		r.result.Interrupted, r.result.OutOfMemory = v.interrupted, v.outOfMemory
	} else {
		r.result.Interrupted = r.scratchExhausted
	}
}

// truncateOutput returns at most the first MaxResult bytes. UTF-8 text is truncated at a
// character boundary, so that it remains text.
func truncateOutput(output []byte) []byte {
	if len(output) <= MaxResult {
		return output
	}
	for end := MaxResult; end > MaxResult-utf8.UTFMax; end-- {
		if utf8.RuneStart(output[end]) && utf8.Valid(output[:end]) {
			return output[:end]
		}
	}
	return output[:MaxResult]
}

// size is about how much of a message the finished job's result takes.
func (r *run) size() int {
	return noteOverhead + len(r.result.Output) + len(r.result.Error) + r.followUpBytes
}
