package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/jsonl"
	"github.com/hostler-dev/hostler/internal/reply"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
)

const (
	maxLines = 100_000
	maxWait  = 5 * time.Minute
)

func (c *call) enqueue() error {
	c.ctx = tracing.FromHeader(c.r.Header).Attach(c.ctx)
	body, release, err := c.readBody()
	defer release()
	if err != nil {
		return err
	}
	if isLines(c.r.Header.Get("Content-Type")) {
		return c.enqueueLines(body)
	}
	j, err := parseSingleJob(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if err != nil {
		return err
	}
	if err := c.complete(&j); err != nil {
		return err
	}
	if wait := c.params.duration("wait"); wait > 0 {
		return c.enqueueAndWait(j, wait)
	}
	result, err := c.Enqueue(c.ctx, j)
	if err != nil {
		return enqueueProblem(result)
	}
	if result.Duplicate {
		return c.send(http.StatusOK, receipt(0, j.Queue, result))
	}
	return c.send(http.StatusCreated, receipt(0, j.Queue, result))
}

// parseSingleJob names JSON Lines in its error if body seems to hold several jobs.
func parseSingleJob(body []byte) (job.Job, error) {
	j, err := job.ParseJSON(body)
	switch {
	case err == nil:
	case jsonl.IsArray(body):
		err = fmt.Errorf("%w; for several jobs, send JSON Lines (one object on each line, no array) with Content-Type: %s", err, typeLines[0])
	case bytes.Contains(body, []byte("}\n{")) || bytes.Contains(body, []byte("}\r\n{")):
		err = fmt.Errorf("%w; for JSON Lines, send Content-Type: %s", err, typeLines[0])
	}
	return j, err
}

func isLines(contentType string) bool {
	media, _, _ := strings.Cut(contentType, ";")
	return slices.Contains([]string{typeLines[0], "application/jsonl", "application/x-jsonlines"}, strings.ToLower(strings.TrimSpace(media)))
}

// complete gives j the queue that the URL names.
func (c *call) complete(j *job.Job) error {
	switch named := c.params.text("queue"); {
	case j.Queue == "":
		j.Queue = named
	case named != "" && j.Queue != named:
		return &job.FieldError{Field: "queue", Problem: fmt.Sprintf("is %q in the job, but %q in the URL", j.Queue, named)}
	}
	return c.declared(j.Queue)
}

// declared also keeps a configuration with no queues from taking any name, as its client would.
func (c *call) declared(queue string) error {
	if len(c.site.config.Queues) == 0 {
		return &client.UnknownQueueError{Name: queue}
	}
	_, err := c.Limits(queue)
	return err
}

func receipt(line int, queue string, result client.Enqueued) reply.Receipt {
	return reply.Receipt{Line: line, Queue: queue, ID: result.ID, Duplicate: result.Duplicate}
}

func enqueueProblem(result client.Enqueued) *problem {
	p := problemOf(result.Err)
	if errors.Is(result.Err, client.ErrOutcomeUnknown) {
		p.ID = result.ID
	}
	return p
}

func (c *call) enqueueAndWait(j job.Job, wait time.Duration) error {
	if err := c.keepResult(&j); err != nil {
		return err
	}
	leave, err := c.enter(loadWait)
	if err != nil {
		return err
	}
	defer leave()
	before := time.Now().Truncate(time.Millisecond)
	result, err := c.Enqueue(c.ctx, j)
	after := time.Now()
	switch {
	case err != nil:
		return enqueueProblem(result)
	case result.Duplicate && (c.role < operator || result.ID == ""):
		return &problem{
			status: http.StatusConflict, Code: "duplicate", ID: result.ID,
			Message: "nothing was added, since the id or unique key is taken, and this request cannot wait for the job that has it",
		}
	}
	info, err := c.await(j.Queue, result.ID, wait)
	// If the job is deleted meanwhile, someone else can store another under its id.
	another := err == nil && !result.Duplicate && !info.Enqueued.IsZero() && (info.Enqueued.Before(before) || info.Enqueued.After(after))
	switch {
	case another || errors.Is(err, client.ErrNotFound):
		return &problem{
			status: http.StatusGone, Code: "gone", ID: result.ID,
			Message: "the job was stored, and is gone: it was deleted, or it succeeded and its result was not kept",
		}
	case err != nil || !info.State.Final():
		// Whatever ended the wait, the job is stored, and must not be sent again.
		return c.send(http.StatusAccepted, receipt(0, j.Queue, result))
	}
	return c.write(http.StatusOK, typeJSON, append(info.AppendJSON(nil), '\n'))
}

// keepResult makes sure that there will be a result to find.
func (c *call) keepResult(j *job.Job) error {
	limits, err := c.Limits(j.Queue)
	if err != nil {
		return err
	}
	if limits := limits; !limits.Keep || !limits.Options {
		return fmt.Errorf("queue %q cannot keep a job's result to wait for, so nothing was stored: %w", j.Queue, errors.ErrUnsupported)
	}
	if queues := c.site.config.Queues; j.Keep == 0 {
		j.Keep = max(2*maxWait, queues[slices.IndexFunc(queues, func(q config.Queue) bool { return q.Name == j.Queue })].KeepDone)
	}
	return nil
}

// await takes a last look when its time is up or the host stops, since a host that
// drains has usually just finished the job.
func (c *call) await(queue, id string, wait time.Duration) (job.Info, error) {
	const lastLook = 500 * time.Millisecond
	defer c.limitTime(wait)()
	info, err := c.Wait(c.ctx, queue, id)
	if err == nil || c.ctx.Err() == nil {
		return info, err
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), lastLook)
	defer cancel()
	return c.Job(ctx, queue, id)
}

// lineOutcomes is the answer to JSON Lines, in their order.
type lineOutcomes struct {
	out    []byte
	failed bool
	// outage is the first failure of a backend. No later chunk is sent, to wait for it again.
	outage error
}

func (o *lineOutcomes) refuse(line int, p *problem) {
	o.failed = true
	o.out = appendJSON(o.out, struct {
		Line  int      `json:"line"`
		Error *problem `json:"error"`
	}{line, p})
}

func (c *call) enqueueLines(body []byte) error {
	if c.params["wait"] != nil {
		return &job.FieldError{Field: "wait", Problem: "is for one job, and cannot be used with JSON Lines"}
	}
	if lines := bytes.Count(bytes.TrimSpace(body), []byte("\n")) + 1; lines > maxLines {
		return tooLargef("the body has %d lines and the limit is %d; nothing was stored", lines, maxLines)
	}
	leave, err := c.enter(loadLines)
	if err != nil {
		return err
	}
	defer leave()
	var outcomes lineOutcomes
	reader := jsonl.Reader{Source: bytes.NewReader(body), KeepGoing: true, Complete: c.complete, Emit: func(chunk jsonl.Chunk) bool {
		c.storeChunk(chunk, &outcomes)
		return true
	}}
	if reader.Run(); outcomes.failed {
		return c.write(http.StatusMultiStatus, typeLines, outcomes.out)
	}
	return c.write(http.StatusOK, typeLines, outcomes.out)
}

func (c *call) storeChunk(chunk jsonl.Chunk, o *lineOutcomes) {
	var results []client.Enqueued
	if o.outage == nil {
		results = c.EnqueueBatch(c.ctx, chunk.Jobs)
	} else {
		results = slices.Repeat([]client.Enqueued{{Err: o.outage}}, len(chunk.Jobs))
	}
	bad := chunk.Skipped
	for i, result := range results {
		line := chunk.Lines[i]
		for ; len(bad) > 0 && bad[0].Line < line; bad = bad[1:] {
			o.refuse(bad[0].Line, problemOf(bad[0].Err))
		}
		if result.Err == nil {
			o.out = appendJSON(o.out, receipt(line, chunk.Jobs[i].Queue, result))
			continue
		}
		if o.refuse(line, enqueueProblem(result)); o.outage == nil && !client.Refused(result.Err) {
			o.outage = fmt.Errorf("not sent, because line %d failed", line)
		}
	}
	for _, b := range bad {
		o.refuse(b.Line, problemOf(b.Err))
	}
	if chunk.Stop != nil {
		o.refuse(chunk.Stop.Line, problemOf(invalidf("%v; no later line was read", chunk.Stop.Err)))
	}
}
