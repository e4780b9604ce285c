package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hostler-dev/hostler/sdk/internal/schema"
)

// Decode reads the payload as JSON into the pointer v. The error is [Permanent] and
// names the field at fault. A number decoded into an interface is a [json.Number],
// so it stays exact. Unknown fields are skipped, since a producer may be newer.
// A map or a struct also takes [], which is how PHP encodes an empty one.
func (j *Job) Decode(v any) error { return decode(j.Payload, v, false) }

// DecodeStrict is [Job.Decode], but an unknown field is an error.
func (j *Job) DecodeStrict(v any) error { return decode(j.Payload, v, true) }

// BadPayload is a [Permanent] error about one field of the payload. The text follows
// its name: BadPayload("width", "must be at most %d", 4096).
func BadPayload(field, format string, args ...any) error {
	return Permanent(fmt.Errorf("payload: %s %w", field, fmt.Errorf(format, args...)))
}

func decode(payload []byte, v any, strict bool) error {
	payload = bytes.TrimPrefix(payload, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(v); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Value == "array" {
			if normalized := normalizeEmptyMaps(payload, v); !bytes.Equal(normalized, payload) {
				return decode(normalized, v, strict)
			}
		}
		return explain(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Permanent(errors.New("payload has text after its JSON value"))
	}
	return nil
}

// explain puts encoding/json's errors in the terms of JSON, not of Go.
func explain(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		expected := schema.Expected(mismatch.Type)
		if mismatch.Field == "" {
			return Permanent(fmt.Errorf("payload must be %s, not a JSON %s", expected, mismatch.Value))
		}
		return BadPayload(mismatch.Field, "must be %s, not a JSON %s", expected, mismatch.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Permanent(fmt.Errorf("payload is not JSON: %w at byte %d", err, syntax.Offset))
	}
	switch {
	case errors.Is(err, io.EOF):
		return Permanent(errors.New("payload is empty; it must be JSON"))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Permanent(errors.New("payload is not JSON: it ends too early"))
	}
	return Permanent(fmt.Errorf("payload: %s", strings.TrimPrefix(err.Error(), "json: ")))
}
