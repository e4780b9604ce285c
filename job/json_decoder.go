package job

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"sync"
)

const jsonSpace = " \t\r\n"

// payloadSyntax accepts any JSON of RFC 8259. A payload may repeat a name or escape half
// of a surrogate pair; the keys and strings of the job itself are checked separately.
var payloadSyntax = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// sliceDecoder decodes a byte slice in place, so the values that it returns are subslices.
type sliceDecoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

var decoderPool = sync.Pool{New: func() any { return new(sliceDecoder) }}

func acquireDecoder(data []byte) *sliceDecoder {
	d := decoderPool.Get().(*sliceDecoder)
	d.input = *bytes.NewBuffer(data)
	d.Reset(&d.input, payloadSyntax...)
	return d
}

// release returns d to the pool, unless that would keep a large input in memory.
func (d *sliceDecoder) release() {
	const maxPooledInput = 1 << 20
	if d.input.Cap() <= maxPooledInput {
		decoderPool.Put(d)
	}
}

// readMembers calls visit with the name, still quoted, and the value of each member
// of object, which must start with "{". It also fails if object is not valid JSON.
func readMembers(object []byte, visit func(quotedName, value []byte) error) error {
	d := acquireDecoder(object)
	defer d.release()
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != jsontext.KindEndObject {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		if err := visit(name, value); err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if len(bytes.TrimLeft(d.UnreadBuffer(), jsonSpace)) > 0 {
		return errors.New("unexpected text after the object")
	}
	return nil
}

// isSingleValue reports whether data is one JSON value, without surrounding white
// space, that nests at most maxDepth levels.
func isSingleValue(data []byte, maxDepth int) bool {
	d := acquireDecoder(data)
	defer d.release()
	for {
		_, err := d.ReadToken()
		switch depth := d.StackDepth(); {
		case err != nil || depth > maxDepth:
			return false
		case depth == 0:
			return len(d.UnreadBuffer()) == 0 && data[0] > ' '
		}
	}
}

// findSyntaxError returns nil if data is valid JSON. It uses the v1 API for the
// wording of the error only, which users' programs may match.
func findSyntaxError(data []byte) error {
	if syntax, ok := errors.AsType[*jsonv1.SyntaxError](jsonv1.Unmarshal(data, new(jsontext.Value))); ok {
		return fmt.Errorf("%w at byte %d", syntax, syntax.Offset)
	}
	return nil
}

// unquote returns the text of a string value, which may share its memory. It
// fails for any other value, and for half a surrogate pair, which no text can hold.
func unquote(value []byte) ([]byte, bool) {
	if value[0] != '"' {
		return nil, false
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], true
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return text, err == nil
}
