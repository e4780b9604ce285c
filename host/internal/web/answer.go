package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// Header values are shared between answers, which saves making them for each.
var (
	typeJSON  = []string{"application/json"}
	typeLines = []string{"application/x-ndjson"}
	typeBytes = []string{"application/octet-stream"}
	noSniff   = []string{"nosniff"}
	noStore   = []string{"no-store"}
)

// problem is an error as a caller sees it.
type problem struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
	// Field is the key of a job, or the parameter, that is wrong.
	Field string `json:"field,omitempty"`
	// ID is the job that the request did store, or may have.
	ID string `json:"id,omitempty"`
}

func (p *problem) Error() string { return p.Message }

var (
	errNotRunning = &problem{status: http.StatusServiceUnavailable, Code: "not_running", Message: "the host is not running"}
	errStopping   = &problem{status: http.StatusServiceUnavailable, Code: "not_running", Message: "the host is stopping"}
)

func invalidf(format string, args ...any) error {
	return &problem{status: http.StatusBadRequest, Code: "invalid", Message: fmt.Sprintf(format, args...)}
}

// problemOf returns a copy that the caller may change.
func problemOf(err error) *problem {
	// A message may quote what the caller sent.
	const maxMessage = 500
	p := problem{status: http.StatusServiceUnavailable, Code: "backend_error", Message: err.Error()}
	if known, ok := errors.AsType[*problem](err); ok {
		p = *known
	} else if field, ok := errors.AsType[*job.FieldError](err); ok {
		p.status, p.Code, p.Field = http.StatusBadRequest, "invalid", text.Clean(field.Field, maxMessage)
	} else if _, ok := errors.AsType[*client.UnknownQueueError](err); ok {
		p.status, p.Code = http.StatusNotFound, "unknown_queue"
	} else if _, ok := errors.AsType[*client.UnknownScheduleError](err); ok {
		p.status, p.Code = http.StatusNotFound, "unknown_schedule"
	}
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		p.Code = "outcome_unknown"
	case errors.Is(err, client.ErrNotFound):
		p.status, p.Code = http.StatusNotFound, "unknown_job"
	case errors.Is(err, client.ErrFinished):
		p.status, p.Code = http.StatusConflict, "finished"
	case errors.Is(err, client.ErrNoState):
		p.status, p.Code = http.StatusNotImplemented, "no_state"
	case errors.Is(err, errors.ErrUnsupported):
		p.status, p.Code = http.StatusNotImplemented, "unsupported"
	}
	p.Message = text.Clean(p.Message, maxMessage)
	return &p
}

// appendJSON appends one line. It is not for jobs, whose payloads it would rewrite.
func appendJSON(dst []byte, value any) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		// Only a stored time that is out of range can cause this.
		return appendJSON(dst, map[string]*problem{"error": problemOf(err)})
	}
	return buffer.Bytes()
}

func (c *call) send(status int, value any) error {
	return c.write(status, typeJSON, appendJSON(nil, value))
}

func (c *call) fail(err error) {
	p := problemOf(c.explain(err))
	_ = c.send(p.status, map[string]*problem{"error": p})
}

// write sends a whole answer. It returns nil, as a handler that has answered does: if
// the caller is gone there is nobody to tell.
func (c *call) write(status int, contentType []string, body []byte) error {
	const autoLength = 2 << 10 // below this, net/http sets the length itself
	if len(body) >= autoLength {
		c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	c.begin(status, contentType)
	_ = c.put(body)
	return nil
}

func (c *call) begin(status int, contentType []string) {
	header := c.w.Header()
	header["Content-Type"], header["X-Content-Type-Options"], header["Cache-Control"] = contentType, noSniff, noStore
	c.w.WriteHeader(status)
}

func (c *call) put(data []byte) error {
	// An embedding program's server may not support deadlines, and then sets its own.
	_ = http.NewResponseController(c.w).SetWriteDeadline(c.handler.limits.deadline(int64(len(data))))
	_, err := c.w.Write(data)
	return err
}

// longAnswer is the answer of an operation on many jobs, or a line of it.
type longAnswer[T any] struct {
	Result *T       `json:"result,omitempty"`
	Error  *problem `json:"error,omitempty"`
}

// progress returns a function that sends its argument as a line now and then, if the
// caller asked for that. A failed write ends the request's context.
func progress[T any](c *call) func(T) {
	wanted, next := c.params.flag("progress"), time.Time{}
	return func(sofar T) {
		if wanted && time.Now().After(next) {
			c.stream(map[string]T{"progress": sofar})
			next = time.Now().Add(c.handler.limits.progress)
		}
	}
}

func (c *call) stream(line any) {
	if !c.streaming {
		c.streaming = true
		c.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the lines back
		c.begin(http.StatusOK, typeLines)
	}
	if c.put(appendJSON(nil, line)) == nil {
		_ = http.NewResponseController(c.w).Flush()
	}
}

// finish ends an operation on many jobs. With an error, result is what was done before it.
func finish[T any](c *call, result *T, err error) error {
	answer, status := longAnswer[T]{Result: result}, http.StatusOK
	if err != nil {
		answer.Error = problemOf(c.explain(err))
		status = answer.Error.status
	}
	switch {
	case c.streaming || err == nil && c.params.flag("progress"):
		c.stream(answer)
		return nil
	case err != nil:
		return c.send(status, answer)
	}
	return c.send(status, result)
}
