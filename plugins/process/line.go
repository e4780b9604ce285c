package process

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

// lineSeparators are the characters that JSON allows raw in a string, but at which common
// line readers split, such as Node.js's readline and Python's splitlines.
var lineSeparators = []rune{'\u0085', '\u2028', '\u2029'}

// escapeLineSeparators returns JSON of the same value that has no raw lineSeparators.
func escapeLineSeparators(encoded []byte) []byte {
	for _, separator := range lineSeparators {
		if bytes.ContainsRune(encoded, separator) {
			encoded = bytes.ReplaceAll(encoded, []byte(string(separator)), fmt.Appendf(nil, `\u%04x`, separator))
		}
	}
	return encoded
}

// requestLine is the job's JSON form with its attempt.
func requestLine(j *sdk.Job) []byte {
	line := job.Job{Queue: j.Queue, ID: j.ID, Kind: j.Kind, Meta: j.Meta}.AppendJSON(nil)
	line = fmt.Appendf(line[:len(line)-1], `,"attempt":%d`, j.Attempt)

	// Any JSON is given as "payload", so that a command need not care how it was
	// laid out. Where that changes its bytes, "payload_text" has them as well.
	var compact bytes.Buffer
	isExact := false
	isText := utf8.Valid(j.Payload)
	if isText && json.Compact(&compact, bytes.TrimPrefix(j.Payload, []byte("\uFEFF"))) == nil {
		escaped := escapeLineSeparators(compact.Bytes())
		line, isExact = append(append(line, `,"payload":`...), escaped...), bytes.Equal(escaped, j.Payload)
	}
	if !isExact {
		// Neither a string nor bytes can fail to encode.
		if isText {
			encoded, _ := json.Marshal(string(j.Payload))
			line = append(append(line, `,"payload_text":`...), encoded...)
		} else {
			encoded, _ := json.Marshal(j.Payload)
			line = append(append(line, `,"payload_base64":`...), encoded...)
		}
	}
	return append(escapeLineSeparators(line), "}\n"...)
}
