// Package jsonl reads jobs from JSON Lines, as people save them.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostler-dev/hostler/job"
)

const (
	// readSize and maxChunkLines bound a chunk, but for one long line.
	readSize      = 1 << 20
	maxChunkLines = 5000
)

// LineError says what is wrong with one line.
type LineError struct {
	Line int
	Err  error
}

// Chunk is a run of lines that are enqueued together.
type Chunk struct {
	Jobs []job.Job
	// Lines has the number of each job's line.
	Lines []int
	// Skipped is the bad lines that were passed over.
	Skipped []LineError
	// Stop is why reading ended after these lines, if not at the end of the input.
	Stop *LineError
}

// Reader turns JSON Lines into chunks of jobs.
type Reader struct {
	Source io.Reader
	// From is the first line to take, counted from 1.
	From int
	// KeepGoing passes over a bad line instead of stopping at it.
	KeepGoing bool
	// Defaults supplies the options that a line omits.
	Defaults job.Job
	// Complete fills in and checks a parsed job.
	Complete func(*job.Job) error
	// Emit takes each chunk, and returns false to end the reading.
	Emit func(Chunk) bool

	pending Chunk
	ended   bool
}

var errLineTooLong = fmt.Errorf("the line is longer than the limit of %d bytes (32 MiB)", job.MaxJSON)

// Run reads until the input ends, a line stops it, or Emit has had enough.
func (r *Reader) Run() {
	lines := bufio.NewReader(transform.NewReader(bufio.NewReaderSize(r, readSize), unicode.BOMOverride(transform.Nop)))
	var line []byte
	for number, last := 1, false; !last && !r.ended; number++ {
		var err error
		line, err = readLine(lines, line[:0])
		if last = err != nil; last && !errors.Is(err, io.EOF) {
			r.pending.Stop = &LineError{max(number, r.From), err}
		} else if number >= r.From {
			r.add(number, line)
		}
		if r.pending.Stop != nil || len(r.pending.Lines)+len(r.pending.Skipped) == maxChunkLines {
			r.flush()
		}
	}
	r.flush()
}

// Read hands over the lines so far before it waits for more, so that a slow pipe
// holds none back.
func (r *Reader) Read(p []byte) (int, error) {
	if r.flush(); r.ended {
		return 0, io.ErrClosedPipe
	}
	return r.Source.Read(p)
}

func (r *Reader) flush() {
	if r.ended || len(r.pending.Jobs) == 0 && len(r.pending.Skipped) == 0 && r.pending.Stop == nil {
		return
	}
	r.ended = !r.Emit(r.pending) || r.pending.Stop != nil
	room := len(r.pending.Jobs)
	r.pending = Chunk{Jobs: make([]job.Job, 0, room), Lines: make([]int, 0, room)}
}

// readLine appends one line, without its line feed, and gives up as soon as that is too long.
func readLine(lines *bufio.Reader, line []byte) ([]byte, error) {
	for {
		part, err := lines.ReadSlice('\n')
		line = append(line, bytes.TrimSuffix(part, []byte("\n"))...)
		if len(line) > job.MaxJSON {
			return nil, errLineTooLong
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// IsArray reports whether data starts as a JSON array does.
func IsArray(data []byte) bool { return jsontext.Value(data).Kind() == jsontext.KindBeginArray }

func (r *Reader) add(number int, line []byte) {
	// Files that were joined with cat have a byte order mark at each seam.
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	j, err := job.ParseJSONWithDefaults(line, &r.Defaults)
	switch {
	case err == nil:
		err = r.Complete(&j)
	case IsArray(line):
		err = fmt.Errorf("%w; JSON Lines has one JSON object on each line, and no enclosing array", err)
	case !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		err = fmt.Errorf("%w; each line must be one whole JSON object, and end with LF or CRLF", err)
	}
	switch {
	case err == nil:
		r.pending.Jobs, r.pending.Lines = append(r.pending.Jobs, j), append(r.pending.Lines, number)
	case r.KeepGoing:
		r.pending.Skipped = append(r.pending.Skipped, LineError{number, err})
	default:
		r.pending.Stop = &LineError{number, err}
	}
}
