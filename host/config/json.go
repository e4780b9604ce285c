package config

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/zclconf/go-cty/cty"
)

// encodeJSON returns a value as compact JSON. Numbers keep every digit.
func encodeJSON(value cty.Value) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plain(value)); err != nil {
		return nil, errors.New("cannot be written as JSON, which has no infinite numbers")
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// plain returns a known value in the types of encoding/json.
func plain(value cty.Value) any {
	switch t := value.Type(); {
	case value.IsNull():
		return nil
	case t == cty.String:
		return value.AsString()
	case t == cty.Bool:
		return value.True()
	case t == cty.Number:
		return json.Number(value.AsBigFloat().Text('f', -1))
	case t.IsMapType() || t.IsObjectType():
		object := map[string]any{}
		for key, element := range value.AsValueMap() {
			object[key] = plain(element)
		}
		return object
	}
	list := []any{}
	for _, element := range value.AsValueSlice() {
		list = append(list, plain(element))
	}
	return list
}
