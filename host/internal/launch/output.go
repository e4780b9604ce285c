package launch

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/hostler-dev/hostler/internal/text"
)

const (
	// A longer line is logged in pieces.
	longestLine = 4 << 10
	// tailSize leaves room for the cause in a job's stored error.
	tailSize = 3 << 10
	// A panic that was printed longer before the end than this did not cause it.
	panicLife = 5 * time.Second
	// Each process may log this many lines a second, and that many at once.
	lineRate, lineBurst = 100, 500
)

// output takes what a plugin prints. It never parses it: to the host it is only text.
type output struct {
	logger  hclog.Logger
	limiter *rate.Limiter

	mu      sync.Mutex
	dropped int
	// tail is the end of stderr, and panicked the start of the latest Go panic in it,
	// whose first lines say more than its last.
	tail, panicked []byte
	panickedAt     time.Time
	// firstLine is the first that stdout had.
	firstLine string
}

func newOutput(logger hclog.Logger) *output {
	return &output{logger: logger, limiter: rate.NewLimiter(lineRate, lineBurst)}
}

func (o *output) stdout(line []byte) {
	o.mu.Lock()
	if o.firstLine == "" {
		o.firstLine = text.Clean(string(bytes.TrimSpace(line)), 200)
	}
	o.mu.Unlock()
	o.log("stdout", line)
}

func (o *output) stderr(line []byte) {
	o.mu.Lock()
	if o.tail = append(o.tail, line...); len(o.tail) > 2*tailSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailSize:]...)
	}
	if bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: ")) {
		o.panicked, o.panickedAt = o.panicked[:0], time.Now()
	}
	if !o.panickedAt.IsZero() {
		o.panicked = append(o.panicked, line[:min(len(line), tailSize-len(o.panicked))]...)
	}
	o.mu.Unlock()
	o.log("stderr", line)
}

func (o *output) log(stream string, line []byte) {
	if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
		return
	}
	if !o.limiter.Allow() {
		o.mu.Lock()
		o.dropped++
		o.mu.Unlock()
		return
	}
	if o.limiter.Tokens() >= 1 { // or a steady flood would double its own lines
		o.logDropped()
	}
	o.logger.Info("plugin output", stream, text.Line(strings.ReplaceAll(string(line), "\t", "    ")))
}

func (o *output) logDropped() {
	o.mu.Lock()
	dropped := o.dropped
	o.dropped = 0
	o.mu.Unlock()
	if dropped > 0 {
		o.logger.Warn("plugin printed too fast, so lines were left out of the log", "lines", dropped)
	}
}

// lastStderr returns the ending for an error message, or "" if stderr was silent.
func (o *output) lastStderr() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.tail[max(0, len(o.tail)-tailSize):]
	if !o.panickedAt.IsZero() && time.Since(o.panickedAt) < panicLife {
		last = o.panicked
	}
	if last = bytes.TrimSpace(last); len(last) == 0 {
		return ""
	}
	return "\n  last stderr: " + text.Clean(string(last), tailSize)
}

func (o *output) firstStdout() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.firstLine
}

// lineWriter passes on whole lines with their newlines, and longer ones in pieces.
type lineWriter struct {
	emit func(line []byte)

	mu      sync.Mutex
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for line := range bytes.Lines(data) {
		for len(line) > 0 {
			n := min(len(line), longestLine-len(w.partial))
			w.partial, line = append(w.partial, line[:n]...), line[n:]
			if len(w.partial) == longestLine || w.partial[len(w.partial)-1] == '\n' {
				w.emit(w.partial)
				w.partial = w.partial[:0]
			}
		}
	}
	return len(data), nil
}

// flush passes on a last line that has no newline.
func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.partial) > 0 {
		w.emit(w.partial)
		w.partial = nil
	}
}

// drain copies a pipe until it ends or its deadline passes, and closes it.
func (w *lineWriter) drain(pipe *os.File) {
	// Hiding the file's WriteTo keeps the copy to the small buffer.
	_, _ = io.CopyBuffer(w, struct{ io.Reader }{pipe}, make([]byte, longestLine))
	pipe.Close()
	w.flush()
}
