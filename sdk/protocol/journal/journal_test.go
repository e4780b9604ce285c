package journal_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

var tickets = []uint64{11, 12, 13}

func open(t *testing.T) (*journal.Writer, *os.File) {
	file, err := os.Create(filepath.Join(t.TempDir(), "journal"))
	check(t, err)
	writer, err := journal.Open(file.Name())
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(writer.Close(), file.Close())) })
	return writer, file
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func done(ticket uint64, output []byte) *protocol.Result {
	return &protocol.Result{Ticket: ticket, Outcome: protocol.Outcome_OUTCOME_DONE, Output: output}
}

// record follows the package comment and not the Writer.
func record(sequence, ticket uint64, kind byte, rest ...byte) []byte {
	le := binary.LittleEndian
	body := slices.Concat(le.AppendUint64(le.AppendUint64(nil, sequence), ticket), []byte{kind}, rest)
	return append(le.AppendUint32(le.AppendUint32(nil, uint32(len(body))), crc32.ChecksumIEEE(body)), body...)
}

func resultRecord(sequence, ticket uint64) []byte {
	encoded, _ := proto.Marshal(done(ticket, nil))
	return record(sequence, ticket, 'R', encoded...)
}

type state struct {
	results       int
	running, back bool
}

func expect(t *testing.T, reader *journal.Reader, sequence uint64, want state) {
	t.Helper()
	progress, err := reader.Read(sequence, tickets)
	if got := (state{len(progress.Results), progress.Running, progress.Back}); err != nil || got != want {
		t.Errorf("window %d: got %+v, %v; want %+v", sequence, got, err, want)
	}
}

func TestReaderFollowsTheWriter(t *testing.T) {
	writer, file := open(t)
	reader := journal.NewReader(file)
	check(t, writer.Begin(1))
	expect(t, reader, 1, state{})
	check(t, writer.Start(nil, 11))
	expect(t, reader, 1, state{running: true})
	check(t, writer.Start(done(11, nil), 12))
	expect(t, reader, 1, state{results: 1, running: true})
	check(t, writer.Back(12))
	expect(t, reader, 1, state{results: 1, back: true})

	check(t, writer.Begin(2))
	expect(t, reader, 2, state{})
	check(t, writer.Start(nil, 11))
	expect(t, reader, 2, state{running: true})
	check(t, writer.Finish(done(11, nil)))
	expect(t, reader, 2, state{results: 1})
}

func TestOldOutputCannotPassForARecord(t *testing.T) {
	// At some padding the forgery lies exactly where the next window's records end.
	for padding := range 80 {
		writer, file := open(t)
		check(t, writer.Begin(1))
		check(t, writer.Start(nil, 1))
		check(t, writer.Finish(done(1, append(make([]byte, padding), resultRecord(2, 12)...))))
		check(t, writer.Begin(2))
		check(t, writer.Start(nil, 11))
		check(t, writer.Start(done(11, nil), 12))
		expect(t, journal.NewReader(file), 2, state{results: 1, running: true})
	}
}

func TestTornWriteCountsAsNotMade(t *testing.T) {
	first, second := record(2, 11, 'S'), resultRecord(2, 11)
	whole := slices.Concat(first, second)
	for length := len(first); length < len(whole); length++ {
		for _, stale := range [][]byte{nil, bytes.Repeat([]byte{0xff}, 100)} {
			file := bytes.NewReader(slices.Concat(whole[:length], stale))
			expect(t, journal.NewReader(file), 2, state{running: true})
		}
	}
}

func TestReadingDuringWritesNeverGoesBackward(t *testing.T) {
	writer, file := open(t)
	many := make([]uint64, 300)
	for i := range many {
		many[i] = uint64(i + 1)
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		check(t, writer.Begin(1))
		var last *protocol.Result
		for _, ticket := range many {
			check(t, writer.Start(last, ticket))
			last = done(ticket, bytes.Repeat([]byte{byte(ticket)}, 5000))
		}
		check(t, writer.Finish(last))
	})
	for seen := 0; seen < len(many) && !t.Failed(); {
		progress, err := journal.NewReader(file).Read(1, many)
		if err != nil || len(progress.Results) < seen {
			t.Fatalf("read %d results after %d: %v", len(progress.Results), seen, err)
		}
		seen = len(progress.Results)
	}
}

func TestFileShrinksAfterALargeWindow(t *testing.T) {
	writer, file := open(t)
	for sequence, size := range []int{8 << 20, 10, 10, 10} {
		check(t, writer.Begin(uint64(sequence)))
		check(t, writer.Start(nil, 11))
		check(t, writer.Finish(done(11, make([]byte, size))))
		expect(t, journal.NewReader(file), uint64(sequence), state{results: 1})
	}
	if info, err := file.Stat(); err != nil || info.Size() != journal.ReservedSize {
		t.Errorf("the file is %d bytes: %v", info.Size(), err)
	}
}

func TestRecordsOutOfTurnAreCorrupt(t *testing.T) {
	start := record(1, 11, 'S')
	other, _ := proto.Marshal(done(12, nil))
	for name, records := range map[string][][]byte{
		"skipped job":          {record(1, 12, 'S')},
		"two starts":           {start, start},
		"result with no start": {resultRecord(1, 11)},
		"first job sent back":  {start, record(1, 11, 'B')},
		"start after back":     {start, resultRecord(1, 11), record(1, 12, 'S'), record(1, 12, 'B'), record(1, 12, 'S')},
		"another job's result": {start, record(1, 11, 'R', other...)},
		"not protobuf":         {start, record(1, 11, 'R', 0xff)},
		"unknown kind":         {record(1, 11, 'X')},
	} {
		_, err := journal.NewReader(bytes.NewReader(slices.Concat(records...))).Read(1, tickets)
		if !errors.Is(err, journal.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPythonCanWriteIt(t *testing.T) {
	written, err := exec.Command("python3", "-c", `
import struct, sys, zlib
for ticket, kind, result in (11, b"S", b""), (11, b"R", b"\x08\x0b\x10\x01"), (12, b"S", b""):
    body = struct.pack("<QQc", 7, ticket, kind) + result
    sys.stdout.buffer.write(struct.pack("<II", len(body), zlib.crc32(body)) + body)
`).Output()
	check(t, err)
	expect(t, journal.NewReader(bytes.NewReader(written)), 7, state{results: 1, running: true})
}

// FuzzRead frames part of its input, since the fuzzer cannot guess a checksum.
func FuzzRead(f *testing.F) {
	f.Add([]byte("\x0bS,\x0bR\x08\x0b,\x0cS,\x0cB"), []byte{})
	f.Add([]byte{}, slices.Concat(record(1, 11, 'S'), resultRecord(1, 11)))
	f.Fuzz(func(t *testing.T, framed, raw []byte) {
		var file []byte
		for part := range bytes.SplitSeq(framed, []byte(",")) {
			if len(part) >= 2 {
				file = append(file, record(1, uint64(part[0]), part[1], part[2:]...)...)
			}
		}
		progress, _ := journal.NewReader(bytes.NewReader(append(file, raw...))).Read(1, tickets)
		if progress.Started() > len(tickets) || progress.Running && progress.Back {
			t.Fatalf("impossible progress: %+v", progress)
		}
		for i, result := range progress.Results {
			if result.GetTicket() != tickets[i] {
				t.Fatalf("result %d has ticket %d", i, result.GetTicket())
			}
		}
	})
}

func TestCreateAllocatesAnEmptyJournal(t *testing.T) {
	file, err := journal.Create(filepath.Join(t.TempDir(), "journal"))
	check(t, err)
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != journal.ReservedSize {
		t.Errorf("the file is %d bytes: %v", info.Size(), err)
	}
	expect(t, journal.NewReader(file), 0, state{})
}
