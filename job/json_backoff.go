package job

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"
)

var backoffKeys = []string{"initial", "factor", "max", "jitter", "delays"}

// parseBackoff fills what a growing backoff leaves out from [DefaultBackoff].
func parseBackoff(object []byte) (*Backoff, error) {
	b := DefaultBackoff()
	given := map[string]bool{}
	err := parseObject("backoff", object, backoffKeys, func(key string, value []byte) (err error) {
		given[key] = true
		switch field := "backoff " + key; key {
		case "initial":
			b.Initial, err = parseSpan(field, value)
		case "max":
			b.Max, err = parseSpan(field, value)
		case "factor":
			b.Factor, err = parseFloat(field, value)
		case "jitter":
			b.Jitter, err = parseFloat(field, value)
		case "delays":
			b.Delays, err = parseDelays(field, value)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case given["delays"] && (given["initial"] || given["factor"] || given["max"]):
		return nil, invalid("backoff", "takes either delays, or initial, factor and max")
	case given["delays"] && given["jitter"]:
		return &Backoff{Delays: b.Delays, Jitter: b.Jitter}, nil
	case given["delays"]:
		return &Backoff{Delays: b.Delays}, nil
	case !given["max"]:
		b.Max = max(b.Max, b.Initial)
	}
	return &b, nil
}

func parseDelays(field string, list []byte) ([]time.Duration, error) {
	var values []jsontext.Value
	if bytes.Count(list, []byte(",")) >= MaxBackoffDelays || json.Unmarshal(list, &values, payloadSyntax...) != nil || len(values) == 0 {
		return nil, invalid(field, "must be a list of 1 to %d durations", MaxBackoffDelays)
	}
	delays := make([]time.Duration, len(values))
	for i, value := range values {
		var err error
		if delays[i], err = parseSpan(field, value); err != nil {
			return nil, err
		}
	}
	return delays, nil
}
