package job

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/job/internal/stored"
)

// An encoded body is the magic, the format version, the signature's length
// (0 or 32), the signature, and a stored.Body message.
const (
	magic         = "HJ"
	formatVersion = 1
	headerSize    = len(magic) + 2
)

// Body is the part of a stored job that never changes. Delay, At and ExpiresIn
// are not part of it: the store keeps the due time, and Expires is absolute.
type Body struct {
	Job
	Enqueued time.Time
	// Named is set if the producer chose the id.
	Named bool
	// RequiredFeatures names what a host must implement to run the job.
	RequiredFeatures []string
}

// NewBody fixes j for storing at the time now, with a new id if it has none.
func NewBody(j Job, now time.Time) Body {
	b := Body{Job: j, Enqueued: now, Named: j.ID != ""}
	if !b.Named {
		b.ID = NewID()
	}
	if j.ExpiresIn != 0 {
		b.Expires = now.Add(j.ExpiresIn)
	}
	b.Delay, b.At, b.ExpiresIn = 0, time.Time{}, 0
	return b
}

// Encode returns the stored form, signed with the first of keys, which may be
// nil. It fails only for a job that [Job.Validate] refuses.
func (b *Body) Encode(keys *Keys) ([]byte, error) {
	message := &stored.Body{
		Queue: b.Queue, Id: b.ID, Payload: b.Payload, Enqueued: clock.Millis(b.Enqueued),
		Kind: b.Kind, Meta: b.Meta, Unique: b.Unique, Priority: int32(b.Priority),
		Expires: clock.Millis(b.Expires), Timeout: clock.CeilMillis(b.Timeout), MaxAttempts: int32(b.MaxAttempts),
		Backoff: storeBackoff(b.Backoff), Keep: clock.CeilMillis(b.Keep), Named: b.Named, RequiredFeatures: b.RequiredFeatures,
	}
	signatureSize := 0
	if keys != nil {
		signatureSize = sha256.Size
	}
	start := headerSize + signatureSize
	data := make([]byte, start, start+proto.Size(message))
	copy(data, magic)
	data[len(magic)], data[len(magic)+1] = formatVersion, byte(signatureSize)
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(data, message)
	if err != nil {
		return nil, fmt.Errorf("encode job: %w", err)
	}
	if keys != nil {
		keys.signers[0].sum(data[headerSize:start], data[start:])
	}
	return data, nil
}

// DecodeBody reads what [Body.Encode] wrote. It does not check the signature. It
// returns an [*UnsupportedError] for a job that only a newer version can interpret.
func DecodeBody(data []byte) (Body, error) {
	_, content, err := splitBody(data)
	if err != nil {
		return Body{}, err
	}
	var m stored.Body
	if err := proto.Unmarshal(content, &m); err != nil {
		return Body{}, fmt.Errorf("damaged job: %w", err)
	}
	if err := checkFeatures(m.RequiredFeatures); err != nil {
		return Body{}, err
	}
	b := Body{
		Queue: m.Queue, ID: m.Id, Payload: m.Payload, Kind: m.Kind, Meta: m.Meta,
		Unique: m.Unique, Priority: int(m.Priority), Expires: clock.FromMillis(m.Expires),
		Timeout: fromSpan(m.Timeout), MaxAttempts: int(m.MaxAttempts),
		Backoff: loadBackoff(m.Backoff), Keep: fromSpan(m.Keep),
		Enqueued: clock.FromMillis(m.Enqueued),
		Named:    m.Named, RequiredFeatures: m.RequiredFeatures,
	}
	if err := b.Validate(); err != nil {
		return Body{}, fmt.Errorf("damaged job: %w", err)
	}
	return b, nil
}

// unreadableMagic starts a body that holds only the reason why there is no job.
const unreadableMagic = "\x00unreadable: "

// EncodeUnreadableBody returns a body that [DecodeBody] rejects with reason. An adapter
// delivers it for a message that cannot become a job, so that a host makes it dead.
func EncodeUnreadableBody(reason string) []byte { return []byte(unreadableMagic + reason) }

func splitBody(data []byte) (signature, content []byte, err error) {
	if reason, ok := bytes.CutPrefix(data, []byte(unreadableMagic)); ok {
		return nil, nil, errors.New(string(reason[:min(len(reason), MaxErrorBytes)]))
	}
	if len(data) == 0 {
		return nil, nil, errors.New("the job's body is missing")
	}
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return nil, nil, errors.New(`not a Hostler job; a queue that other programs write to needs format = "raw"`)
	}
	if version := data[len(magic)]; version > formatVersion {
		return nil, nil, &UnsupportedError{Requirement: fmt.Sprintf("job format %d", version)}
	} else if version == 0 {
		return nil, nil, errors.New("damaged job: format version is 0")
	}
	size := int(data[len(magic)+1])
	if size != 0 && size != sha256.Size || len(data) < headerSize+size {
		return nil, nil, errors.New("damaged job: bad signature length")
	}
	return data[headerSize : headerSize+size], data[headerSize+size:], nil
}

func storeBackoff(b *Backoff) *stored.Backoff {
	if b == nil {
		return nil
	}
	m := &stored.Backoff{Initial: clock.CeilMillis(b.Initial), Factor: b.Factor, Max: clock.CeilMillis(b.Max), Jitter: b.Jitter}
	for _, d := range b.Delays {
		m.Delays = append(m.Delays, clock.CeilMillis(d))
	}
	return m
}

func loadBackoff(m *stored.Backoff) *Backoff {
	if m == nil {
		return nil
	}
	b := &Backoff{Initial: fromSpan(m.Initial), Factor: m.Factor, Max: fromSpan(m.Max), Jitter: m.Jitter}
	for _, d := range m.Delays {
		b.Delays = append(b.Delays, fromSpan(d))
	}
	return b
}

// fromSpan leaves a value that is out of range just outside it, where it could
// otherwise overflow into a valid one.
func fromSpan(ms int64) time.Duration {
	return time.Duration(min(max(ms, -1), MaxDuration.Milliseconds()+1)) * time.Millisecond
}
