package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/job"
)

const (
	maxBody = job.MaxJSON
	// A body up to smallBody is bounded by the number of connections alone. A larger
	// one counts against uploadMemory three times: as it was sent, parsed and encoded.
	smallBody    = 16 << 10
	bodyCopies   = 3
	uploadMemory = 256 << 20
	// slowestRate is the bytes a second that earn a large body or answer more time.
	slowestRate = 256 << 10
)

// limits is the times that a handler allows.
type limits struct {
	// transfer is how long a client has to send a small request or take a small answer.
	transfer time.Duration
	// turn is how long a request waits for room among the others.
	turn time.Duration
	// health is how long a loop may take over one turn.
	health time.Duration
	// progress is the least time between two lines of it.
	progress time.Duration
}

var defaultLimits = limits{transfer: 10 * time.Second, turn: 5 * time.Second, health: 3 * time.Second, progress: 250 * time.Millisecond}

func (l *limits) deadline(bytes int64) time.Time {
	return time.Now().Add(l.transfer + time.Duration(bytes)*time.Second/slowestRate)
}

// load is a class of requests that cost alike. Each has its own room, so that a crowd
// of one does not shut out the others.
type load int

const (
	loadLight  load = iota // reads no job
	loadPage               // holds a page of jobs
	loadLong               // works through any number of pages
	loadUpload             // is bounded by its body's size
	loadLines              // holds an outcome for each line
	loadWait               // polls for a job's end
)

func newGates() map[load]*semaphore.Weighted {
	gates := map[load]*semaphore.Weighted{}
	for l, atOnce := range map[load]int64{loadLight: 64, loadPage: 8, loadLong: 4, loadLines: 8, loadWait: 1024} {
		gates[l] = semaphore.NewWeighted(atOnce)
	}
	return gates
}

// timeout is 0 where only each call to the backend has one.
func (l load) timeout() time.Duration {
	if l == loadLong {
		return 0
	}
	return 30 * time.Second
}

func (c *call) enter(l load) (leave func(), err error) { return c.reserve(c.handler.gates[l], 1) }

func (c *call) reserve(room *semaphore.Weighted, n int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.handler.limits.turn)
	defer cancel()
	if err := room.Acquire(ctx, n); errors.Is(err, context.Canceled) {
		return nil, err
	} else if err != nil {
		return nil, c.rejectAsBusy()
	}
	return func() { room.Release(n) }, nil
}

// rejectAsBusy returns the error for a request that exceeds a concurrency limit.
func (c *call) rejectAsBusy() error {
	c.w.Header().Set("Retry-After", "1")
	return &problem{status: http.StatusTooManyRequests, Code: "busy", Message: "too many such requests are under way; nothing was done, so try again"}
}

var errBodyTooLarge = &problem{
	status: http.StatusRequestEntityTooLarge, Code: "too_large", Message: "the body is larger than the limit of 32 MiB; nothing was stored",
}

// readBody returns the whole body, so that one which is cut short stores nothing.
// release is never nil, and is to be called when the request is over.
func (c *call) readBody() (body []byte, release func(), err error) {
	release = func() {}
	length := c.r.ContentLength
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, release, &problem{status: http.StatusUnsupportedMediaType, Code: "invalid", Message: "send the body without a Content-Encoding"}
	}
	switch {
	case length > maxBody:
		return nil, release, errBodyTooLarge
	case length < 0:
		// Many clients send even a small body without its length.
		if body, err = io.ReadAll(io.LimitReader(c.r.Body, smallBody)); err != nil || len(body) < smallBody {
			return body, release, readProblem(err)
		}
		length = maxBody
	case length <= smallBody:
		body = make([]byte, length)
		_, err = io.ReadFull(c.r.Body, body)
		return body, release, readProblem(err)
	}
	free, err := c.reserve(c.handler.uploads, bodyCopies*length)
	if err != nil {
		return nil, release, err
	}
	buffer := bytes.NewBuffer(body)
	buffer.Grow(int(max(c.r.ContentLength, 0)) + bytes.MinRead)
	if _, err = buffer.ReadFrom(io.LimitReader(&pacedBody{call: c, began: c.handler.limits.deadline(0)}, maxBody+1)); buffer.Len() > maxBody {
		return nil, free, errBodyTooLarge
	}
	return buffer.Bytes(), free, readProblem(err)
}

// pacedBody gives a client more time only for what it has sent, so that one which
// stalls soon gives back the memory that it had reserved.
type pacedBody struct {
	call  *call
	began time.Time
	read  int64
}

func (b *pacedBody) Read(p []byte) (int, error) {
	// An embedding program's server may not support deadlines, and then sets its own.
	_ = http.NewResponseController(b.call.w).SetReadDeadline(b.began.Add(time.Duration(b.read) * time.Second / slowestRate))
	n, err := b.call.r.Body.Read(p)
	b.read += int64(n)
	return n, err
}

func readProblem(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &problem{status: http.StatusRequestTimeout, Code: "too_slow", Message: "the body came too slowly; nothing was stored"}
	}
	return invalidf("cannot read the body, so nothing was stored: %v", err)
}

func tooLargef(format string, args ...any) error {
	return &problem{status: http.StatusRequestEntityTooLarge, Code: "too_large", Message: fmt.Sprintf(format, args...)}
}
