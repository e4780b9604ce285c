package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// ErrCorrupt means that a whole record of the window breaks the protocol, which
// no crash can cause: the plugin is at fault.
var ErrCorrupt = errors.New("the plugin's journal breaks the protocol")

// Progress is how far a plugin has come through a window.
//
// If it was read after the deadline, or after the process died, no job past
// Started() will ever run, except that a live plugin always runs the first.
type Progress struct {
	// Results are those of the window's first len(Results) jobs, in order.
	Results []*protocol.Result
	// Running says that the next job has a start and neither a result nor a back.
	// A live plugin may yet find that it is late, and hand it back.
	Running bool
	// Back says that the next job was late: it and the rest never ran.
	Back bool
}

// Started is how many of the window's jobs have finished or are running.
func (p Progress) Started() int {
	if p.Running {
		return len(p.Results) + 1
	}
	return len(p.Results)
}

// Reader is the host's side of a journal. It is for one goroutine, and trusts
// nothing in the file: it reads at most MaxSize bytes and three records a job.
type Reader struct {
	file io.ReaderAt
}

// Create creates an empty journal at path, and allocates its first [ReservedSize] bytes.
func Create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(zeros[:]); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return file, nil
}

var zeros [ReservedSize]byte

// NewReader reads from the file that the host created and has kept open.
func NewReader(file io.ReaderAt) *Reader { return &Reader{file: file} }

// Read reports on the window with this sequence, whose jobs have these tickets.
// The plugin may be writing meanwhile. With an error it returns what came before the fault.
func (r *Reader) Read(sequence uint64, tickets []uint64) (Progress, error) {
	var progress Progress
	var buffer bytes.Buffer
	source := bufio.NewReader(io.NewSectionReader(r.file, 0, MaxSize))
	for {
		body, err := nextBody(source, sequence, &buffer)
		if errors.Is(err, io.EOF) {
			return progress, nil
		}
		if err != nil {
			return progress, fmt.Errorf("read the journal: %w", err)
		}
		if err := progress.apply(body, tickets); err != nil {
			return progress, err
		}
	}
}

// nextBody returns io.EOF where the window's whole records end.
func nextBody(source *bufio.Reader, sequence uint64, buffer *bytes.Buffer) ([]byte, error) {
	header, err := source.Peek(headerSize + keySize)
	if err != nil {
		return nil, err
	}
	length, sum := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint32(header[4:])
	if length < keySize || length > MaxSize || binary.LittleEndian.Uint64(header[headerSize:]) != sequence {
		return nil, io.EOF
	}
	// The buffer grows with the bytes that are there, not with the length claimed.
	buffer.Reset()
	if _, err := io.CopyN(buffer, source, headerSize+int64(length)); err != nil {
		return nil, err
	}
	body := buffer.Bytes()[headerSize:]
	if crc32.ChecksumIEEE(body) != sum {
		return nil, io.EOF
	}
	return body, nil
}

func (p *Progress) apply(body []byte, tickets []uint64) error {
	ticket, kind := binary.LittleEndian.Uint64(body[8:]), body[keySize-1]
	next := len(p.Results)
	if p.Back || next == len(tickets) || ticket != tickets[next] {
		return fmt.Errorf("%w: ticket %d is out of turn", ErrCorrupt, ticket)
	}
	switch {
	case kind == kindStart && !p.Running:
		p.Running = true
	case kind == kindBack && p.Running && next > 0:
		p.Running, p.Back = false, true
	case kind == kindResult && p.Running:
		result := new(protocol.Result)
		if err := proto.Unmarshal(body[keySize:], result); err != nil || result.GetTicket() != ticket {
			return fmt.Errorf("%w: the result of ticket %d is unreadable", ErrCorrupt, ticket)
		}
		p.Running, p.Results = false, append(p.Results, result)
	default:
		return fmt.Errorf("%w: record %q of ticket %d is out of turn", ErrCorrupt, kind, ticket)
	}
	return nil
}
