package sdk_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/sdk"
)

func TestDecodeTakesAnEmptyArrayAsAnEmptyMap(t *testing.T) {
	type payload struct {
		Headers map[string]string
		Options *struct{ Width int }
		Rows    []map[string]int
		List    []int
		Raw     json.RawMessage
		Any     any
	}
	var actual payload
	source := sdk.Job{Payload: []byte("\uFEFF" + `{"headers":[],"options":[ ],"rows":[[],{"a":1}],"list":[],"raw":[],"any":[]}`)}
	err := source.DecodeStrict(&actual)
	expected := payload{map[string]string{}, &struct{ Width int }{}, []map[string]int{{}, {"a": 1}}, []int{}, []byte("[]"), []any{}}
	if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for input, message := range map[string]string{`{"headers":["a"]}`: "not a JSON array", `{"headers":[],"other":1}`: "other"} {
		source := sdk.Job{Payload: []byte(input)}
		if err := source.DecodeStrict(new(payload)); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: got %v, expected %q", input, err, message)
		}
	}
}
