package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
)

var requestLimit = batch.Limit{Count: adapters.MaxBatch, Bytes: adapters.MaxBatchBytes}

// load is the jobs of one request.
type load struct {
	pushes []adapters.Push
	bytes  int
}

func (l *load) fits(push *adapters.Push) bool {
	return requestLimit.Fits(len(l.pushes), l.bytes, len(push.Body))
}

func (l *load) add(push adapters.Push) {
	l.pushes = append(l.pushes, push)
	l.bytes += len(push.Body)
}

// chunk is the part of a batch that goes to one queue in one request.
type chunk struct {
	load
	queue *queue
	// maxCount is the queue's Limits.MaxPushCount.
	maxCount int
	// positions says where in the batch each job is.
	positions []int
}

type pushFunc func(context.Context, *queue, []adapters.Push) (adapters.Errors, error)

// enqueueAll encodes the next chunk while the last is on its way. Only one is
// sent at a time, which keeps the order.
func (c *Client) enqueueAll(ctx context.Context, jobs []job.Job, push pushFunc, followUp bool) []Enqueued {
	b := chunkSender{push: push, results: make([]Enqueued, len(jobs))}
	var (
		sending sync.WaitGroup
		chunks  []*chunk
		filling = map[*queue]*chunk{}
		now     = time.Now()
		span    = tracing.FromContext(ctx)
	)
	for i := range jobs {
		q, encoded, err := c.prepare(&jobs[i], span, now, followUp)
		if err != nil {
			b.results[i] = Enqueued{ID: jobs[i].ID, Err: err}
			continue
		}
		open := filling[q]
		if open == nil {
			open = &chunk{queue: q, maxCount: q.Limits().MaxPushCount}
			filling[q], chunks = open, append(chunks, open)
		} else if !open.fits(&encoded) || len(open.pushes) == open.maxCount {
			full := *open
			sending.Wait()
			sending.Go(func() { b.send(ctx, &full) })
			room := min(len(full.pushes), len(jobs)-i)
			*open = chunk{queue: q, maxCount: full.maxCount, pushes: make([]adapters.Push, 0, room), positions: make([]int, 0, room)}
			now = time.Now()
		}
		open.add(encoded)
		open.positions = append(open.positions, i)
	}
	sending.Wait()
	for _, last := range chunks {
		b.send(ctx, last)
	}
	return b.results
}

// chunkSender sends the chunks of one call, and collects their results.
type chunkSender struct {
	push     pushFunc
	results  []Enqueued
	failures []failedRequest
}

type failedRequest struct {
	queue *queue
	err   error
}

// blocks reports whether to send no more to q: that would pass the jobs that
// failed, or wait again for a server that cannot be reached.
func (f failedRequest) blocks(q *queue) bool {
	_, unreachable := errors.AsType[net.Error](f.err)
	return f.queue == q || unreachable && f.queue.backend == q.backend
}

func (b *chunkSender) send(ctx context.Context, part *chunk) {
	errs, err := b.try(ctx, part)
	for i, position := range part.positions {
		if err != nil {
			b.results[position] = Enqueued{ID: part.pushes[i].ID, Err: err}
		} else {
			b.results[position] = outcome(&part.pushes[i], errs.At(i))
		}
	}
}

func (b *chunkSender) try(ctx context.Context, part *chunk) (adapters.Errors, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, f := range b.failures {
		if f.blocks(part.queue) {
			// Not wrapped: unlike that of the earlier jobs, this outcome is certain.
			return nil, fmt.Errorf("not sent, because an earlier job failed (%s)", f.err.Error())
		}
	}
	errs, err := b.push(ctx, part.queue, part.pushes)
	if err != nil {
		b.failures = append(b.failures, failedRequest{part.queue, err})
	} else if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, adapters.ErrRequestFailed) }); i >= 0 {
		b.failures = append(b.failures, failedRequest{part.queue, errs[i]})
	}
	return errs, err
}
