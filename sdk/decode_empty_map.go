package sdk

import (
	"bytes"
	"encoding"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
)

// normalizeEmptyMaps returns a copy of payload with {} for each [] that would be decoded
// into a map or a struct of the pointer v. PHP encodes an empty map as [].
func normalizeEmptyMaps(payload []byte, v any) []byte {
	normalized := bytes.Clone(payload)
	replace := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, target any) error {
		if decoder.PeekKind() != jsontext.KindBeginArray || !expectsObject(target) {
			return errors.ErrUnsupported
		}
		array, err := decoder.ReadValue()
		if err == nil && len(bytes.TrimSpace(array[1:len(array)-1])) == 0 {
			end := int(decoder.InputOffset())
			normalized[end-len(array)], normalized[end-1] = '{', '}'
		}
		return err
	})
	// This pass only finds the positions. Decoding the result reports any error.
	_ = json.Unmarshal(payload, reflect.New(reflect.TypeOf(v).Elem()).Interface(), jsonv1.DefaultOptionsV1(), json.WithUnmarshalers(replace))
	return normalized
}

func expectsObject(target any) bool {
	switch target.(type) {
	case json.Unmarshaler, json.UnmarshalerFrom, encoding.TextUnmarshaler:
		return false
	}
	kind := reflect.TypeOf(target).Elem().Kind()
	return kind == reflect.Map || kind == reflect.Struct
}
