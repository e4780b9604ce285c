package process

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/sdk"
)

const (
	// tailSize is such that the tails of both streams and the exit status fit in a stored error.
	tailSize = 1536
	// tailReportDelay is the time from a write to its report. A faster command sends none.
	tailReportDelay = 10 * time.Millisecond
)

// streamTail holds the last tailSize bytes of one stream.
type streamTail struct {
	data      []byte
	truncated bool
}

func (t *streamTail) appendData(data []byte) {
	t.truncated = t.truncated || len(t.data)+len(data) > tailSize
	t.data = append(t.data, data[max(len(data)-tailSize, 0):]...)
	t.data = t.data[max(len(t.data)-tailSize, 0):]
}

func (t *streamTail) String() string {
	// Cleaning can triple the size, and the host would then drop the middle of the error.
	cleaned := strings.TrimSpace(text.Clean(string(t.data), 3*tailSize))
	if t.truncated || len(cleaned) > tailSize {
		return sdk.CutMark + " " + strings.ToValidUTF8(cleaned[max(len(cleaned)-tailSize, 0):], "")
	}
	return cleaned
}

// outputTail holds the end of a command's stdout and stderr. It also reports them to the
// host as they change, since a kill of the process tree leaves no chance to send a result.
type outputTail struct {
	mu             sync.Mutex
	stdout, stderr streamTail
	// job receives the reports, and is nil between jobs.
	job *sdk.Job
	// reportTimer is set while a report is due.
	reportTimer *time.Timer
}

// beginJob discards the earlier output, and reports to job until endJob is called.
func (t *outputTail) beginJob(job *sdk.Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stdout, t.stderr, t.job = streamTail{}, streamTail{}, job
}

func (t *outputTail) endJob() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reportTimer != nil {
		t.reportTimer.Stop()
	}
	t.job, t.reportTimer = nil, nil
}

// teeStreams returns writers that record each stream, and then write it to stdout or stderr.
func (t *outputTail) teeStreams(stdout, stderr io.Writer) (io.Writer, io.Writer) {
	return &tailWriter{t, &t.stdout, stdout}, &tailWriter{t, &t.stderr, stderr}
}

type tailWriter struct {
	tail   *outputTail
	stream *streamTail
	next   io.Writer
}

func (w *tailWriter) Write(data []byte) (int, error) {
	t := w.tail
	t.mu.Lock()
	w.stream.appendData(data)
	if t.job != nil && t.reportTimer == nil {
		t.reportTimer = time.AfterFunc(tailReportDelay, t.sendReport)
	}
	t.mu.Unlock()
	return w.next.Write(data)
}

func (t *outputTail) sendReport() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reportTimer = nil; t.job != nil {
		t.job.SetOutputTail(t.formatLocked())
	}
}

func (t *outputTail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.formatLocked()
}

// formatLocked labels the streams if both have text. Stderr is last, since an error's
// last line is the one that summaries show.
func (t *outputTail) formatLocked() string {
	stdout, stderr := t.stdout.String(), t.stderr.String()
	if stdout == "" || stderr == "" {
		return stdout + stderr
	}
	return "stdout: " + stdout + "\nstderr: " + stderr
}

func (t *outputTail) formatStderr() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stderr.String()
}
