package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/zclconf/go-cty/cty"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// parser turns a known value that is not null into a Go one. Its errors are worded
// to follow the argument's name, and do not show the value.
type parser[T any] func(cty.Value) (T, error)

func asText(value cty.Value) (string, error) {
	value, err := convertTo(value, cty.String)
	if err != nil {
		return "", err
	}
	return value.AsString(), nil
}

// fromText parses a value that is written as a string.
func fromText[T any](parse func(string) (T, error)) parser[T] {
	return func(value cty.Value) (parsed T, err error) {
		s, err := asText(value)
		if err != nil {
			return parsed, err
		}
		return parse(s)
	}
}

// asArgument is text that can be passed to a process.
var asArgument = fromText(func(s string) (string, error) {
	if strings.ContainsRune(s, 0) {
		return "", errors.New("cannot hold a NUL character")
	}
	return s, nil
})

func asWord(value cty.Value) (string, error) {
	s, err := asArgument(value)
	if err == nil && s == "" {
		err = errors.New("cannot be empty")
	}
	return s, err
}

func asBool(value cty.Value) (bool, error) {
	value, err := convertTo(value, cty.Bool)
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return value.True(), nil
}

func asNumber(low, high float64) parser[float64] {
	return func(value cty.Value) (float64, error) {
		if value, err := convertTo(value, cty.Number); err == nil {
			if f, _ := value.AsBigFloat().Float64(); f >= low && f <= high {
				return f, nil
			}
		}
		return 0, fmt.Errorf("must be a number from %v to %v", low, high)
	}
}

func asInt(low, high int) parser[int] {
	return func(value cty.Value) (int, error) {
		if value, err := convertTo(value, cty.Number); err == nil {
			if n, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact && n >= int64(low) && n <= int64(high) {
				return int(n), nil
			}
		}
		return 0, fmt.Errorf("must be a whole number from %d to %d", low, high)
	}
}

var asCount = asInt(0, math.MaxInt32)

func asAttempts(value cty.Value) (int, error) {
	n, err := asCount(value)
	if n == 0 {
		n = job.Unlimited
	}
	return n, err
}

func asDuration(least time.Duration) parser[time.Duration] {
	return fromText(func(s string) (time.Duration, error) {
		switch d, err := job.ParseDuration(s); {
		case err != nil:
			return 0, errors.New(`must be a duration with a unit, such as "500ms", "30s", "5m", "12h" or "7d"`)
		case d < least || d > job.MaxDuration:
			return 0, fmt.Errorf("must be between %s and 10 years", least)
		default:
			return d, nil
		}
	})
}

// asMemory refuses small sizes, which come of leaving out the unit, and commas,
// which mean different things in different countries.
var asMemory = fromText(func(s string) (int64, error) {
	size, err := humanize.ParseBytes(s)
	if err != nil || size < humanize.MByte || size > humanize.PiByte || strings.Contains(s, ",") {
		return 0, errors.New(`must be a size of at least 1MB, such as "256MiB" or "1.5GB"`)
	}
	return int64(size), nil
})

var asRate = fromText(func(s string) (Rate, error) {
	count, period, _ := strings.Cut(s, "/")
	n, err := strconv.ParseInt(strings.TrimSpace(count), 10, 32)
	period = strings.TrimSpace(period)
	if !strings.ContainsAny(period, "0123456789") {
		period = "1" + period
	}
	per, perErr := job.ParseDuration(period)
	if err != nil || perErr != nil || n < 1 || per < time.Millisecond || per > job.MaxDuration {
		return Rate{}, errors.New(`must be a count and a duration, such as "100/1s" or "5000/1h"`)
	}
	return Rate{Count: int(n), Per: per}, nil
})

var asTime = fromText(func(s string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, s)
	if err != nil || t.Unix() <= 0 {
		return t, errors.New(`must be a time with its zone, such as "2030-01-01T00:00:00Z"`)
	}
	return t.UTC(), nil
})

var asBytes = fromText(func(s string) ([]byte, error) { return []byte(s), nil })

var asBase64 = fromText(func(s string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		return nil, errors.New("must be standard base64, with padding")
	}
	return data, nil
})

func asOneOf[T ~string](choices ...T) parser[T] {
	return fromText(func(s string) (T, error) {
		if slices.Contains(choices, T(s)) {
			return T(s), nil
		}
		var names []string
		for _, choice := range choices {
			names = append(names, string(choice))
		}
		return "", fmt.Errorf(`must be "%s"%s`, strings.Join(names, `" or "`), text.Suggest(s, names))
	})
}

func isList(t cty.Type) bool { return t.IsTupleType() || t.IsListType() || t.IsSetType() }
func isMap(t cty.Type) bool  { return t.IsObjectType() || t.IsMapType() }

// normalizeEmptyMap returns {} for [], which is how PHP encodes an empty map.
func normalizeEmptyMap(value cty.Value) cty.Value {
	if value.RawEquals(cty.EmptyTupleVal) {
		return cty.EmptyObjectVal
	}
	return value
}

func asList[T any](parse parser[T]) parser[[]T] {
	return func(value cty.Value) ([]T, error) {
		if !isList(value.Type()) {
			return nil, errors.New("must be a list, in [ and ]")
		}
		var list []T
		for i, element := range value.AsValueSlice() {
			if element.IsNull() {
				return nil, fmt.Errorf("item %d is null", i+1)
			}
			parsed, err := parse(element)
			if err != nil {
				return nil, fmt.Errorf("item %d %w", i+1, err)
			}
			list = append(list, parsed)
		}
		return list, nil
	}
}

// asMap leaves out the entries that are null.
func asMap(parse parser[string]) parser[map[string]string] {
	return func(value cty.Value) (map[string]string, error) {
		if value = normalizeEmptyMap(value); !isMap(value.Type()) {
			return nil, errors.New(`must be a map, such as { NAME = "value" }`)
		}
		entries := map[string]string{}
		for key, element := range value.Elements() {
			if element.IsNull() {
				continue
			}
			parsed, err := parse(element)
			if err != nil {
				return nil, fmt.Errorf("entry %s %w", quote(key.AsString()), err)
			}
			entries[key.AsString()] = parsed
		}
		return entries, nil
	}
}
