package broker

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/job"
)

// headerFormat is the first byte of a header. No encoded job.Status starts with it.
const headerFormat = 1

const (
	flagNamed = 1 << iota
	flagPayload
)

// record is a job as it travels: the data of a message, and all the rest in its header.
type record struct {
	id, unique string
	// named says that the id has a guard.
	named bool
	// payload says that data is a raw payload, which is wrapped on each delivery.
	// Wrapped for good, it could outgrow the server's limit.
	payload  bool
	enqueued time.Time // of a raw payload
	priority int
	// delay counts from the sending, and may be longer than the server's own.
	delay time.Duration
	// lapses were counted on earlier messages, and not yet shown to a host.
	lapses int
	died   time.Time
	// pin is the token of the original that keeps this copy's place until pinEnd.
	pin    string
	pinEnd time.Time

	status, data []byte
	// meta is that of a raw payload. It travels beside the header, where a host that
	// predates it ignores it.
	meta map[string]string
}

func (r *record) header() []byte {
	var flags byte
	if r.named {
		flags |= flagNamed
	}
	if r.payload {
		flags |= flagPayload
	}
	const fixed = 32
	b := append(make([]byte, 0, fixed+len(r.id)+len(r.unique)+len(r.pin)+len(r.status)), headerFormat, flags)
	for _, n := range [...]int64{
		clock.Millis(r.enqueued), int64(r.priority), clock.CeilMillis(r.delay),
		int64(r.lapses), clock.Millis(r.died), clock.Millis(r.pinEnd),
	} {
		b = binary.AppendVarint(b, n)
	}
	for _, s := range [...]string{r.id, r.unique, r.pin} {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	return append(b, r.status...)
}

// parseHeader returns a record without data.
func parseHeader(b []byte) (record, bool) {
	if len(b) < 2 || b[0] != headerFormat {
		return record{}, false
	}
	flags, b := b[1], b[2:]
	var numbers [6]int64
	for i := range numbers {
		n, size := binary.Varint(b)
		if size <= 0 {
			return record{}, false
		}
		numbers[i], b = n, b[size:]
	}
	var texts [3]string
	for i := range texts {
		n, size := binary.Uvarint(b)
		if size <= 0 || n > uint64(len(b)-size) {
			return record{}, false
		}
		texts[i], b = string(b[size:][:n]), b[size:][n:]
	}
	r := record{
		named: flags&flagNamed != 0, payload: flags&flagPayload != 0,
		enqueued: clock.FromMillis(numbers[0]), priority: int(numbers[1]), delay: time.Duration(numbers[2]) * time.Millisecond,
		lapses: int(numbers[3]), died: clock.FromMillis(numbers[4]), pinEnd: clock.FromMillis(numbers[5]),
		id: texts[0], unique: texts[1], pin: texts[2],
	}
	if len(b) > 0 {
		r.status = b
	}
	return r, r.id != ""
}

// read returns the job in a message. One without a header of ours is a payload if
// raw is set, and otherwise a body that the host will judge.
func read(m *Message, raw bool) record {
	r, ok := parseHeader(m.Header)
	if !ok {
		sum := sha256.Sum256([]byte(m.ID))
		r = record{id: ulid.ULID(sum[:len(ulid.ULID{})]).String(), priority: m.Priority}
		if raw {
			r.payload, r.enqueued = true, m.Sent
		} else if body, err := job.DecodeBody(m.Data); err == nil && body.ID != "" {
			r.id = body.ID
		}
	}
	if r.data = m.Data; r.payload {
		r.meta = m.Meta
	}
	return r
}

// body returns the encoded job.Body.
func (r *record) body(queue string) []byte {
	if !r.payload {
		return r.data
	}
	body := job.Body{Queue: queue, ID: r.id, Payload: r.data, Meta: r.meta, Enqueued: r.enqueued}
	data, _ := body.Encode(nil) // fails only on an id that is not UTF-8, and nil reads as a missing body
	return data
}

// setBody is the inverse of body.
func (r *record) setBody(data []byte) {
	if r.payload {
		if body, err := job.DecodeBody(data); err == nil {
			r.data, r.meta = body.Payload, body.Meta
			return
		}
	}
	r.payload, r.data = false, data
}

// fit returns the header, with the status shortened as the channel requires.
func (r *record) fit(facts Facts) []byte {
	const usefulStatus = 128
	header := r.header()
	room := facts.Room(r.data)
	if len(r.meta) > 0 && facts.MetaRoom != nil {
		room -= facts.MetaRoom(r.meta)
	}
	room = max(room, facts.Spare)
	if len(header) <= room {
		return header
	}
	if r.pin != "" && len(header)-len(r.status)+usefulStatus > room {
		r.pin, r.pinEnd = "", time.Time{}
		return r.fit(facts)
	}
	fixed := header[:len(header)-len(r.status)]
	return append(bytes.Clone(fixed), shrink(r.status, room-len(fixed))...)
}
