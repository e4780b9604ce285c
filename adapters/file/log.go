//go:build unix

package file

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostler-dev/hostler/adapters/internal/table"
)

const (
	logName       = "log"
	damagedPrefix = "damaged."
	bufferSize    = 256 << 10
)

// log is an open log and the table that it describes. Its user holds the lock of
// its folder.
type log struct {
	file   *os.File
	info   fs.FileInfo
	marker marker
	table  *table.Table
	// end is how far the table has followed the file.
	end    int64
	writer *bufio.Writer
}

// openLog opens the log in dir, or makes an empty one, without reading any frame.
func openLog(dir string) (*log, error) {
	path := filepath.Join(dir, logName)
	l := &log{table: table.New(), end: logStart, writer: bufio.NewWriterSize(nil, bufferSize)}
	l.table.Load = l.load
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = replaceFile(path, l.writeSnapshot)
	} else if err == nil {
		// Whoever put this log in place may have died before making that durable.
		err = syncFolder(dir)
	}
	if err != nil {
		return nil, err
	}
	if l.file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	if err := l.readStart(); err != nil {
		l.file.Close()
		return nil, err
	}
	return l, nil
}

func (l *log) readStart() (err error) {
	if l.info, err = l.file.Stat(); err != nil {
		return err
	}
	var start [logStart]byte
	if _, err := l.file.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	l.marker = marker(start[:markerSize])
	// With a wrong marker every frame would seem damaged, and the queue empty.
	if l.info.Size() < logStart || l.marker != marker(start[markerSize:]) || l.marker == (marker{}) {
		return fmt.Errorf("%s does not start as a log does; restore it, or move it away to start with no jobs", l.file.Name())
	}
	return nil
}

// follow applies the frames that others have appended, up to size.
func (l *log) follow(size int64) error {
	for l.end < size {
		records, end, err := readFrame(l.file, l.marker, l.end, size)
		if err == nil {
			err = applyRecords(l.table, records, end)
		}
		cutShort := errors.Is(err, io.ErrUnexpectedEOF)
		if cutShort || errors.Is(err, errDamaged) {
			if end, err = l.findMarker(l.end+1, size); err == nil && cutShort && end == size {
				// Its writer died, so nobody was told that it was stored.
				return l.file.Truncate(l.end)
			}
			l.keepDamaged()
		}
		if err != nil {
			return err
		}
		l.end = end
	}
	return nil
}

// findMarker returns the offset of the next marker, or size.
func (l *log) findMarker(from, size int64) (int64, error) {
	buffer := make([]byte, bufferSize)
	for ; from < size; from += bufferSize - markerSize {
		chunk := buffer[:min(bufferSize, size-from)]
		if _, err := l.file.ReadAt(chunk, from); err != nil {
			return 0, err
		}
		if i := bytes.Index(chunk, l.marker[:]); i >= 0 {
			return from + int64(i), nil
		}
	}
	return size, nil
}

// keepDamaged gives the log a second name, which outlasts compaction and which Ping
// reports. The name may be there already, and failing to make it must not stop the queue.
func (l *log) keepDamaged() {
	path := l.file.Name()
	_ = os.Link(path, filepath.Join(filepath.Dir(path), fmt.Sprintf("%s%x", damagedPrefix, l.marker)))
}

// load returns nil for a damaged blob, so that its job dies and blocks nothing.
func (l *log) load(b table.Blob) ([]byte, error) {
	data := make([]byte, b.Size)
	if _, err := l.file.ReadAt(data, b.Offset); err != nil {
		return nil, err
	}
	if crc32.Checksum(data, castagnoli) != b.Checksum {
		l.keepDamaged()
		return nil, nil
	}
	return data, nil
}

// append writes the present state of the named rows. If it fails, the table no
// longer matches the file.
func (l *log) append(ids []string) error {
	f := newFrame(l.end, l.table.Counter)
	for _, id := range ids {
		if row := l.table.Get(id); row != nil {
			f.addRow(row)
		} else {
			f.addRemoval(id)
		}
	}
	l.writer.Reset(io.NewOffsetWriter(l.file, l.end))
	err := f.writeTo(l.writer, l.marker)
	if err == nil {
		err = l.writer.Flush()
	}
	if err != nil {
		// This gives a full disk its room back. The next reader would do it too.
		_ = l.file.Truncate(l.end)
		return err
	}
	l.end = f.end()
	return nil
}

// wasteful reports whether most of the log is out of date. Compacting only then
// keeps its cost in proportion to the writes that led to it.
func (l *log) wasteful() bool {
	const rowBytes, least = 80, 1 << 20
	rows, content := l.table.Size()
	return l.end > 2*(content+int64(rows)*rowBytes)+least
}

// writeSnapshot writes a new log that holds just the table's rows.
func (l *log) writeSnapshot(to *os.File) error {
	var m marker
	rand.Read(m[:])
	l.writer.Reset(to)
	if _, err := l.writer.Write(append(m[:], m[:]...)); err != nil {
		return err
	}
	f := newFrame(logStart, l.table.Counter)
	for stored := range l.table.Rows() {
		row := *stored
		for _, b := range []*table.Blob{&row.Body, &row.Status} {
			if b.Size == 0 {
				continue
			}
			data, err := l.load(*b)
			if err != nil {
				return err
			}
			*b = table.Blob{Data: data, Size: len(data)}
		}
		if f.addRow(&row); f.end()-f.offset >= bufferSize {
			if err := f.writeTo(l.writer, m); err != nil {
				return err
			}
			f = newFrame(f.end(), l.table.Counter)
		}
	}
	if err := f.writeTo(l.writer, m); err != nil {
		return err
	}
	return l.writer.Flush()
}
