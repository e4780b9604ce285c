//go:build unix

package file

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/hostler-dev/hostler/adapters/internal/table"
)

// A log is a random marker, written twice, and then frames. A frame is one batch:
//
//	marker | size of blobs (8) | size of records (4) | checksum (4) | blobs | records
//
// The records are the table's counter and then whole rows, which refer to blobs in
// this frame or an earlier one. So a reader skips the blobs, and a row makes sense
// even if an earlier frame is damaged. The checksum covers the records, which come
// last, so a frame that was cut short never passes. It also covers the frame's
// offset, so a copy of a frame inside a payload does not pass either.
const (
	markerSize = 8
	logStart   = 2 * markerSize
	headerSize = markerSize + 8 + 4 + 4
)

type marker [markerSize]byte

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
	errDamaged = errors.New("damaged frame")
)

func frameChecksum(offset, blobBytes int64, records []byte) uint32 {
	place := order.AppendUint64(order.AppendUint64(nil, uint64(offset)), uint64(blobBytes))
	return crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, records)
}

// frame is a frame being built.
type frame struct {
	offset    int64
	blobs     [][]byte
	blobBytes int64
	records   []byte
}

func newFrame(offset int64, counter uint64) *frame {
	return &frame{offset: offset, records: binary.AppendVarint(nil, int64(counter))}
}

func (f *frame) end() int64 { return f.offset + headerSize + f.blobBytes + int64(len(f.records)) }

func (f *frame) addNumbers(numbers ...int64) {
	for _, n := range numbers {
		f.records = binary.AppendVarint(f.records, n)
	}
}

func (f *frame) addText(s string) {
	f.addNumbers(int64(len(s)))
	f.records = append(f.records, s...)
}

// addRemoval writes a phase that no row has.
func (f *frame) addRemoval(id string) {
	f.addText(id)
	f.addNumbers(0)
}

// addRow moves the row's new blobs into the frame, and points the row at them.
func (f *frame) addRow(r *table.Row) {
	f.addText(r.ID)
	f.addNumbers(int64(r.Phase), int64(r.Priority), r.Due, r.Until, int64(r.Place), int64(r.Version), int64(r.Lapses))
	f.addText(r.Unique)
	for _, b := range []*table.Blob{&r.Body, &r.Status} {
		if b.Data != nil {
			f.blobs = append(f.blobs, b.Data)
			b.Offset, b.Checksum, b.Data = f.offset+headerSize+f.blobBytes, crc32.Checksum(b.Data, castagnoli), nil
			f.blobBytes += int64(b.Size)
		}
		f.addNumbers(int64(b.Size), b.Offset, int64(b.Checksum))
	}
}

func (f *frame) writeTo(w io.Writer, m marker) error {
	header := order.AppendUint64(m[:], uint64(f.blobBytes))
	header = order.AppendUint32(header, uint32(len(f.records)))
	header = order.AppendUint32(header, frameChecksum(f.offset, f.blobBytes, f.records))
	for _, part := range append(append([][]byte{header}, f.blobs...), f.records) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// readFrame returns the records of the frame at offset, and where it ends. It fails
// with io.ErrUnexpectedEOF if the frame goes on past size, or with errDamaged.
func readFrame(log io.ReaderAt, m marker, offset, size int64) (records []byte, end int64, err error) {
	var header [headerSize]byte
	room := size - offset - headerSize
	if room < 0 {
		return nil, 0, io.ErrUnexpectedEOF
	}
	if _, err := log.ReadAt(header[:], offset); err != nil {
		return nil, 0, err
	}
	if marker(header[:markerSize]) != m {
		return nil, 0, errDamaged
	}
	blobBytes, recordBytes := order.Uint64(header[markerSize:]), int64(order.Uint32(header[markerSize+8:]))
	if blobBytes > uint64(room) || recordBytes > room-int64(blobBytes) {
		return nil, 0, io.ErrUnexpectedEOF
	}
	start := offset + headerSize + int64(blobBytes)
	records = make([]byte, recordBytes)
	if _, err := log.ReadAt(records, start); err != nil {
		return nil, 0, err
	}
	if frameChecksum(offset, int64(blobBytes), records) != order.Uint32(header[markerSize+12:]) {
		return nil, 0, errDamaged
	}
	return records, start + recordBytes, nil
}

// applyRecords replays the records of a frame that ends at end.
func applyRecords(t *table.Table, records []byte, end int64) error {
	d := decoder{rest: records}
	t.Counter = max(t.Counter, uint64(d.number()))
	for len(d.rest) > 0 && !d.failed {
		id, phase := d.text(), table.Phase(d.upTo(int64(table.Entry)))
		if phase == 0 {
			if !d.failed {
				t.Unset(id)
			}
			continue
		}
		row := table.Row{
			ID: id, Phase: phase, Priority: int(d.number()), Due: d.number(), Until: d.number(),
			Place: uint64(d.number()), Version: uint64(d.number()), Lapses: int(d.number()),
			Unique: d.text(), Body: d.blob(end), Status: d.blob(end),
		}
		if !d.failed {
			t.Set(row)
		}
	}
	if d.failed {
		return errDamaged
	}
	return nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) upTo(most int64) int64 {
	n := d.number()
	if n < 0 || n > most {
		d.failed = true
		return 0
	}
	return n
}

func (d *decoder) text() string {
	n := d.number()
	if n < 0 || n > int64(len(d.rest)) {
		d.failed = true
		return ""
	}
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) blob(end int64) table.Blob {
	size := d.upTo(end)
	return table.Blob{Size: int(size), Offset: d.upTo(end - size), Checksum: uint32(d.number())}
}
