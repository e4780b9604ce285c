package job

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/internal/text"
)

// The functions here each read one JSON value, and name its field in their errors.

// parseObject calls set for each member, having refused unknown and repeated keys.
func parseObject(field string, object []byte, keys []string, set func(key string, value []byte) error) error {
	if jsontext.Value(object).Kind() != jsontext.KindBeginObject {
		return invalid(field, "must be a JSON object, not %s", excerpt(bytes.TrimLeft(object, jsonSpace)))
	}
	var seen uint64
	return readMembers(object, func(quoted, value []byte) error {
		key, _ := unquote(quoted)
		i := slices.IndexFunc(keys, func(known string) bool { return known == string(key) })
		switch {
		case i < 0:
			return invalid(excerpt(key), "is not a key of a %s%s", field, text.Suggest(string(key), keys))
		case seen&(1<<i) != 0:
			return invalid(keys[i], "is given twice")
		}
		seen |= 1 << i
		if string(value) == "null" && keys[i] != "payload" {
			return nil
		}
		return set(keys[i], value)
	})
}

// normalizeEmptyMap returns {} for [], which is how PHP encodes an empty map.
func normalizeEmptyMap(value []byte) []byte {
	if value[0] == '[' && bytes.TrimLeft(value[1:], jsonSpace)[0] == ']' {
		return []byte("{}")
	}
	return value
}

// excerpt is the start of a value, fit for a message.
func excerpt(value []byte) string {
	const most = 40
	if len(value) > most {
		return text.Line(strings.ToValidUTF8(string(value[:most]), "")) + "..."
	}
	return text.Line(string(value))
}

func parseString(field string, value []byte) (string, error) {
	s, ok := unquote(value)
	switch {
	case ok:
		return string(s), nil
	case value[0] == '"':
		return "", invalid(field, "holds half of a surrogate pair")
	}
	return "", invalid(field, "must be a string, not %s", excerpt(value))
}

// parseBytes reads a value in the form that the end of its key names.
func parseBytes(key string, value []byte) ([]byte, error) {
	isBase64 := strings.HasSuffix(key, "_base64")
	if !isBase64 && !strings.HasSuffix(key, "_text") {
		return bytes.Clone(value), nil
	}
	s, err := parseString(key, value)
	if err != nil || !isBase64 {
		return []byte(s), err
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "=\r\n"))
	if err != nil {
		return nil, invalid(key, "is not standard base64: %v", err)
	}
	return data, nil
}

func parseInt(field string, value []byte) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSuffix(string(value), ".0"), 10, 32)
	if errors.Is(err, strconv.ErrRange) {
		return 0, invalid(field, "%s is out of range", excerpt(value))
	} else if err != nil {
		return 0, invalid(field, "must be a whole number, not %s", excerpt(value))
	}
	return int(n), nil
}

func parseFloat(field string, value []byte) (float64, error) {
	f, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return 0, invalid(field, "must be a number, not %s", excerpt(value))
	}
	return f, nil
}

func parseSpan(field string, value []byte) (time.Duration, error) {
	s, _ := unquote(value)
	d, ok := parseDuration(string(s))
	if !ok {
		return 0, invalid(field, `must be a duration such as "30s", "1h30m" or "7d", not %s`, excerpt(value))
	}
	return d, nil
}

// parseOverride refuses zero, which a job would take to mean that the key is absent.
func parseOverride(field string, value []byte) (time.Duration, error) {
	d, err := parseSpan(field, value)
	if err == nil && d == 0 {
		return 0, invalid(field, "must be more than 0, or be left out")
	}
	return d, err
}

func parseTime(field string, value []byte) (time.Time, error) {
	s, _ := unquote(value)
	// The second is what strftime's %z writes.
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(string(s), " ", "T", 1)); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, invalid(field, `must be a time with its zone, such as "2030-01-31T09:00:00Z", not %s`, excerpt(value))
}
