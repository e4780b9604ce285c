// Package logwriter keeps a blocked log from blocking the program that writes it.
package logwriter

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// bufferSize is how many bytes may wait for the output before a Write has to wait too.
	bufferSize = 1 << 20
	// chunkSize is the most bytes of whole lines in one write to the output. Up to
	// PIPE_BUF, other writers to the same pipe cannot split a line.
	chunkSize = 4 << 10
	// blockedTimeout is how long one write may take before the output counts as blocked.
	blockedTimeout = time.Second
	// flushTimeout is how long Flush waits for each write to the output.
	flushTimeout = 2 * time.Second
)

var totalDroppedLines atomic.Int64

// DroppedLines returns the number of lines that the writers of this process have dropped.
func DroppedLines() int64 { return totalDroppedLines.Load() }

// Writer passes lines to an output from a goroutine of its own, which runs only while
// lines are waiting. When its buffer is full, Write waits for an output that is slow
// and drops lines for one that is blocked. It is safe for concurrent use.
type Writer struct {
	// options are the logger's, with the real Output.
	options hclog.LoggerOptions

	mu      sync.Mutex
	pending bytes.Buffer
	// progress is closed when the current write to the output returns, and is nil when
	// there is none. That write began at writeStarted.
	progress     chan struct{}
	writeStarted time.Time
	// droppedLines counts those that the log has not yet reported.
	droppedLines int
}

// NewLogger returns a logger that reaches options.Output through a [Writer].
func NewLogger(options hclog.LoggerOptions) (hclog.Logger, *Writer) {
	w := &Writer{options: options}
	options.Output = w
	return hclog.New(&options), w
}

// Write queues whole lines. It never fails.
func (w *Writer) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.pending.Len() >= bufferSize {
		if !w.waitForProgress(context.Background(), blockedTimeout-time.Since(w.writeStarted)) {
			w.countDropped(lines)
			return len(lines), nil
		}
	}
	w.pending.Write(lines)
	if w.progress == nil {
		w.progress, w.writeStarted = make(chan struct{}), time.Now()
		go w.writePending()
	}
	return len(lines), nil
}

// Flush waits until every queued line is written, the output is blocked, or ctx ends.
func (w *Writer) Flush(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.progress != nil {
		if !w.waitForProgress(ctx, flushTimeout) {
			return
		}
	}
}

// waitForProgress releases the lock, and reports whether the current write returned in time.
func (w *Writer) waitForProgress(ctx context.Context, timeout time.Duration) bool {
	progress := w.progress
	w.mu.Unlock()
	defer w.mu.Lock()
	select {
	case <-progress:
		return true
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return false
}

func (w *Writer) countDropped(lines []byte) {
	count := bytes.Count(lines, []byte("\n"))
	w.droppedLines += count
	totalDroppedLines.Add(int64(count))
}

func (w *Writer) writePending() {
	var chunk []byte
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.pending.Len() > 0 {
		chunk = append(chunk[:0], w.pending.Next(computeChunkLength(w.pending.Bytes()))...)
		w.mu.Unlock()
		written, err := w.options.Output.Write(chunk)
		w.mu.Lock()
		if err != nil {
			w.countDropped(chunk[written:])
		} else if w.droppedLines > 0 {
			w.reportDropped()
		}
		close(w.progress)
		w.progress, w.writeStarted = make(chan struct{}), time.Now()
	}
	w.progress = nil
}

// computeChunkLength returns the length of the whole lines that fit in a chunk, or
// chunkSize if the first line is longer.
func computeChunkLength(pending []byte) int {
	if len(pending) <= chunkSize {
		return len(pending)
	}
	if index := bytes.LastIndexByte(pending[:chunkSize], '\n'); index >= 0 {
		return index + 1
	}
	return chunkSize
}

// reportDropped queues a line, in the logger's format, where the dropped lines would have been.
func (w *Writer) reportDropped() {
	options := w.options
	options.Output = &w.pending
	hclog.New(&options).Error("log lines were dropped because the output was blocked", "lines", w.droppedLines)
	w.droppedLines = 0
}
