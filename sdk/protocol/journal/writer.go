package journal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// keepSize is the most file and buffer that is kept from one window for the next.
const keepSize = 4 << 20

// Writer is the plugin's side of a journal. It is for one goroutine. After an
// error the plugin must start no more jobs.
type Writer struct {
	file     *os.File
	sequence uint64
	offset   int64
	pending  []byte
}

// Open opens the journal that the host has created. Child processes do not inherit it.
func Open(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return &Writer{file: file}, nil
}

// Close closes the file and leaves it for the host to read.
func (w *Writer) Close() error { return w.file.Close() }

// Begin turns to a new window.
func (w *Writer) Begin(sequence uint64) error {
	large := w.offset > keepSize
	w.sequence, w.offset = sequence, 0
	if large {
		w.pending = nil
		if err := w.file.Truncate(ReservedSize); err != nil {
			return fmt.Errorf("shrink the journal: %w", err)
		}
	}
	return nil
}

// Start records the previous job's result, nil for a window's first job, and that
// the job with this ticket is about to start. Read the clock only after it returns.
func (w *Writer) Start(previous *protocol.Result, ticket uint64) error {
	if previous != nil {
		if err := w.addResult(previous); err != nil {
			return err
		}
	}
	w.seal(w.add(kindStart, ticket))
	return w.flush()
}

// Back records that the job named by the last Start was late and did not run.
func (w *Writer) Back(ticket uint64) error {
	w.seal(w.add(kindBack, ticket))
	return w.flush()
}

// Finish records the result of the last job that the window runs.
func (w *Writer) Finish(last *protocol.Result) error {
	if err := w.addResult(last); err != nil {
		return err
	}
	return w.flush()
}

func (w *Writer) addResult(result *protocol.Result) (err error) {
	start := w.add(kindResult, result.GetTicket())
	if w.pending, err = (proto.MarshalOptions{}).MarshalAppend(w.pending, result); err != nil {
		return fmt.Errorf("encode a result for the journal: %w", err)
	}
	w.seal(start)
	return nil
}

// add begins a record and returns its place, for seal.
func (w *Writer) add(kind byte, ticket uint64) int {
	start := len(w.pending)
	w.pending = append(w.pending, make([]byte, headerSize)...)
	w.pending = binary.LittleEndian.AppendUint64(w.pending, w.sequence)
	w.pending = binary.LittleEndian.AppendUint64(w.pending, ticket)
	w.pending = append(w.pending, kind)
	return start
}

// seal fills in the header of the last record.
func (w *Writer) seal(start int) {
	header, body := w.pending[start:], w.pending[start+headerSize:]
	binary.LittleEndian.PutUint32(header, uint32(len(body)))
	binary.LittleEndian.PutUint32(header[4:], crc32.ChecksumIEEE(body))
}

func (w *Writer) flush() error {
	size := int64(len(w.pending))
	w.pending = append(w.pending, make([]byte, headerSize)...)
	_, err := w.file.WriteAt(w.pending, w.offset)
	w.pending = w.pending[:0]
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	w.offset += size
	return nil
}
