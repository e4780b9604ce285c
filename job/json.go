package job

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"
)

// maxInlineNesting keeps the output within the depth that common JSON parsers
// accept. A deeper payload is written as text.
const maxInlineNesting = 100

// AppendJSON appends the job's JSON form: one line, safe to show on a terminal,
// from which [ParseJSON] gets the same payload byte for byte.
func (j Job) AppendJSON(dst []byte) []byte {
	w := jsonWriter{out: dst}
	w.object(func() { w.job(&j) })
	return w.out
}

// MarshalJSON is [Job.AppendJSON], except that a payload which encoding/json
// would go on to compact or escape is written as "payload_text". Indenting the
// result still changes a payload's white space, and encoding/json/v2 rewrites its
// escapes unless it is given [jsontext.PreserveRawStrings].
func (j Job) MarshalJSON() ([]byte, error) {
	w := jsonWriter{reencoded: true}
	w.object(func() { w.job(&j) })
	return w.out, nil
}

// marshalV1Options is how encoding/json reformats the result of a MarshalJSON method.
var marshalV1Options = append([]jsontext.Options{
	jsontext.PreserveRawStrings(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true),
}, payloadSyntax...)

// jsonWriter writes members, and leaves out those whose value is unset.
type jsonWriter struct {
	out []byte
	// reencoded is set if encoding/json will rewrite out.
	reencoded bool
}

func (w *jsonWriter) job(j *Job) {
	w.text("queue", j.Queue)
	w.text("id", j.ID)
	w.text("unique", j.Unique)
	w.text("kind", j.Kind)
	if len(j.Meta) > 0 {
		w.key("meta").object(func() {
			for _, key := range slices.Sorted(maps.Keys(j.Meta)) {
				w.key(key).quote(j.Meta[key])
			}
		})
	}
	w.bytes("payload", j.Payload)
	w.duration("delay", j.Delay)
	w.time("at", j.At)
	w.time("expires", j.Expires)
	w.duration("expires", j.ExpiresIn)
	if j.Priority != 0 {
		w.int("priority", j.Priority)
	}
	w.duration("timeout", j.Timeout)
	if j.MaxAttempts != 0 {
		w.int("max_attempts", max(j.MaxAttempts, 0))
	}
	if j.Backoff != nil {
		w.key("backoff").object(func() { w.backoff(j.Backoff) })
	}
	w.duration("keep", j.Keep)
}

// backoff writes zeros too, since an absent key is read as the default.
func (w *jsonWriter) backoff(b *Backoff) {
	if len(b.Delays) > 0 {
		w.list("delays", len(b.Delays), func(i int) { w.quote(b.Delays[i].String()) })
	} else {
		w.text("initial", b.Initial.String())
		w.float("factor", b.Factor)
		w.text("max", b.Max.String())
	}
	w.float("jitter", b.Jitter)
}

func (w *jsonWriter) object(writeMembers func()) {
	w.out = append(w.out, '{')
	writeMembers()
	w.out = append(w.out, '}')
}

func (w *jsonWriter) list(key string, length int, writeItem func(i int)) {
	if length == 0 {
		return
	}
	w.key(key)
	w.out = append(w.out, '[')
	for i := range length {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		writeItem(i)
	}
	w.out = append(w.out, ']')
}

func (w *jsonWriter) key(key string) *jsonWriter {
	if w.out[len(w.out)-1] != '{' {
		w.out = append(w.out, ',')
	}
	w.quote(key)
	w.out = append(w.out, ':')
	return w
}

func (w *jsonWriter) text(key, value string) {
	if value != "" {
		w.key(key).quote(value)
	}
}

func (w *jsonWriter) int(key string, n int) {
	w.key(key)
	w.out = strconv.AppendInt(w.out, int64(n), 10)
}

func (w *jsonWriter) float(key string, f float64) {
	if !math.IsNaN(f) && !math.IsInf(f, 0) {
		w.key(key)
		w.out = strconv.AppendFloat(w.out, f, 'g', -1, 64)
	}
}

func (w *jsonWriter) duration(key string, d time.Duration) {
	if d != 0 {
		w.text(key, d.String())
	}
}

func (w *jsonWriter) time(key string, t time.Time) {
	if !t.IsZero() {
		w.text(key, t.UTC().Format(time.RFC3339Nano))
	}
}

// bytes writes data in the most readable of the three forms that keeps it exact.
func (w *jsonWriter) bytes(key string, data []byte) {
	isBinary := func(r rune) bool { return r < ' ' && r != '\n' && r != '\r' && r != '\t' }
	switch isUTF8 := utf8.Valid(data); {
	case len(data) == 0:
	case isUTF8 && w.canInline(data):
		w.key(key)
		w.out = append(w.out, data...)
	case !isUTF8 || bytes.ContainsFunc(data, isBinary):
		w.base64(key+"_base64", data)
	default:
		w.text(key+"_text", string(data))
	}
}

func (w *jsonWriter) base64(key string, data []byte) {
	w.key(key)
	w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), data), '"')
}

// canInline reports whether data is one JSON value that comes back unchanged.
func (w *jsonWriter) canInline(data []byte) bool {
	if !isSingleValue(data, maxInlineNesting) || bytes.ContainsFunc(data, actsOnDisplay) {
		return false
	}
	if w.reencoded {
		reformatted, err := jsontext.AppendFormat(nil, data, marshalV1Options...)
		return err == nil && bytes.Equal(reformatted, data)
	}
	return true
}

// actsOnDisplay reports whether r would break the line or steer a terminal.
func actsOnDisplay(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// quote differs from encoding/json in escaping all that acts on a display, and no HTML.
func (w *jsonWriter) quote(s string) {
	out := w.out
	out = append(out, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case actsOnDisplay(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	out = append(out, '"')
	w.out = out
}
