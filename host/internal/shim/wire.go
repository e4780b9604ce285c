package shim

import (
	"strconv"
	"syscall"
)

// Both ends are the same binary, so the format needs no version. It is made of
// 8-byte little-endian numbers, written by hand because encoding/binary would
// delay the shim's start.
const numberSize = 8

// Spec says what a shim is to start.
type Spec struct {
	Path, Dir string
	// Args starts with the program's name.
	Args, Env []string
	// User is nil to run the plugin as the host's user.
	User *syscall.Credential
}

// Encode returns the first message to a shim.
func (s Spec) Encode() []byte {
	var ids []string
	if s.User != nil {
		for _, id := range append([]uint32{s.User.Uid, s.User.Gid}, s.User.Groups...) {
			ids = append(ids, strconv.FormatUint(uint64(id), 10))
		}
	}
	var body []byte
	for _, list := range [][]string{{s.Path, s.Dir}, s.Args, s.Env, ids} {
		body = appendNumber(body, int64(len(list)))
		for _, item := range list {
			body = append(appendNumber(body, int64(len(item))), item...)
		}
	}
	return append(appendNumber(nil, int64(len(body))), body...)
}

func readSpec(fd int) (Spec, bool) {
	size, ok := readNumber(fd)
	if !ok {
		return Spec{}, false
	}
	body := make([]byte, size)
	if !readFull(fd, body) {
		return Spec{}, false
	}
	take := func(n int64) (head []byte) {
		head, body = body[:n], body[n:]
		return head
	}
	list := func() []string {
		items := make([]string, number(take(numberSize)))
		for i := range items {
			items[i] = string(take(number(take(numberSize))))
		}
		return items
	}
	places := list()
	spec := Spec{Path: places[0], Dir: places[1], Args: list(), Env: list()}
	var ids []uint32
	for _, digits := range list() {
		id, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			return Spec{}, false
		}
		ids = append(ids, uint32(id))
	}
	if ids != nil {
		spec.User = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	}
	return spec, true
}

// EncodeDeadline returns the message that has the tree killed at this time on
// CLOCK_MONOTONIC. It replaces the one before, and 0 sets none.
func EncodeDeadline(at int64) []byte { return appendNumber(nil, at) }

// Event is what a shim reports.
type Event uint32

const (
	// Started comes with the plugin's process id.
	Started Event = iota + 1
	// NotStarted comes with the errno, and is the only report.
	NotStarted
	// Exited means that the plugin died by itself. Like those below, it comes with
	// the plugin's wait status once the whole tree is gone.
	Exited
	// Killed means that the host asked.
	Killed
	// Lapsed means that the deadline passed.
	Lapsed
)

// Report is a message from a shim.
type Report struct {
	Event Event
	Value int
	// At is when the plugin died, on CLOCK_MONOTONIC.
	At int64
}

// ReportSize is the length of an encoded Report.
const ReportSize = 3 * numberSize

// DecodeReport reads a message from a shim.
func DecodeReport(b [ReportSize]byte) Report {
	return Report{Event: Event(number(b[:])), Value: int(number(b[numberSize:])), At: number(b[2*numberSize:])}
}

func report(r Report) {
	// It fails only if the host is gone, and then nobody needs to know.
	_, _ = syscall.Write(control, appendNumber(appendNumber(appendNumber(nil, int64(r.Event)), int64(r.Value)), r.At))
}

func appendNumber(b []byte, n int64) []byte {
	for i := range numberSize {
		b = append(b, byte(n>>(8*i)))
	}
	return b
}

func number(b []byte) (n int64) {
	for i := range numberSize {
		n |= int64(b[i]) << (8 * i)
	}
	return n
}

func readNumber(fd int) (int64, bool) {
	var b [numberSize]byte
	ok := readFull(fd, b[:])
	return number(b[:]), ok
}

func readFull(fd int, b []byte) bool {
	for len(b) > 0 {
		n, err := syscall.Read(fd, b)
		if err == syscall.EINTR { //nolint:errorlint // syscall wraps nothing
			continue
		}
		if n <= 0 {
			return false
		}
		b = b[n:]
	}
	return true
}
