package job

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits of a job on every backend. A backend may have lower ones.
const (
	MaxPayload       = 8 << 20
	MaxQueueName     = 64
	MaxName          = 200 // bytes in an id, a unique key, a kind or a meta key
	MaxMetaEntries   = 64
	MaxMetaBytes     = 16 << 10
	MaxPriority      = 1000 // and -MaxPriority is the lowest
	MaxBackoffDelays = 100
	MaxDuration      = 10 * 365 * 24 * time.Hour

	maxFactor = 1000
	maxYear   = 2100
)

// FieldError says which field of a job is wrong, by its JSON key, and why.
// Sending the same job again cannot succeed.
type FieldError struct {
	Field   string
	Problem string
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

func invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Validate returns a [*FieldError] for the first field that no backend accepts.
func (j *Job) Validate() error {
	switch {
	case len(j.Payload) > MaxPayload:
		return invalid("payload", "is %d bytes; the limit is %d (8 MiB)", len(j.Payload), MaxPayload)
	case j.Delay != 0 && !j.At.IsZero():
		return invalid("delay", "and at cannot both be set")
	case j.ExpiresIn != 0 && !j.Expires.IsZero():
		return invalid("expires", "is set both as a time and as a duration")
	case j.Priority < -MaxPriority || j.Priority > MaxPriority:
		return invalid("priority", "must be between %d and %d", -MaxPriority, MaxPriority)
	case j.MaxAttempts < Unlimited || j.MaxAttempts > math.MaxInt32:
		return invalid("max_attempts", "must be between 0 (no limit) and %d", math.MaxInt32)
	}
	err := cmp.Or(
		CheckQueueName(j.Queue),
		checkName("id", j.ID), checkName("unique", j.Unique), checkName("kind", j.Kind),
		checkMeta(j.Meta),
		checkDuration("delay", j.Delay), checkDuration("expires", j.ExpiresIn),
		checkDuration("timeout", j.Timeout), checkDuration("keep", j.Keep),
		checkTime("at", j.At), checkTime("expires", j.Expires),
	)
	if err == nil && j.Backoff != nil {
		return j.Backoff.Validate()
	}
	return err
}

// CheckQueueName accepts the names that are safe in every backend's keys and paths.
func CheckQueueName(name string) error {
	if name == "" {
		return invalid("queue", "is missing")
	}
	if len(name) > MaxQueueName {
		return invalid("queue", "name is %d bytes; the limit is %d", len(name), MaxQueueName)
	}
	for i, c := range []byte(name) {
		word := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_'
		if !word && (i == 0 || c != '-' && c != '.') {
			return invalid("queue", `name %q may hold only letters, digits, "_" and, after the first, "-" and "."`, name)
		}
	}
	return nil
}

func checkName(field, name string) error {
	if len(name) > MaxName {
		return invalid(field, "is %d bytes; the limit is %d", len(name), MaxName)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return invalid(field, "%q must be UTF-8 text without control characters", name)
	}
	return nil
}

func checkMeta(meta map[string]string) error {
	if len(meta) > MaxMetaEntries {
		return invalid("meta", "has %d entries; the limit is %d", len(meta), MaxMetaEntries)
	}
	size := 0
	for key, value := range meta {
		if err := checkName("meta key", key); err != nil {
			return err
		}
		if !utf8.ValidString(value) {
			return invalid("meta", "value of %q is not UTF-8 text", key)
		}
		size += len(key) + len(value)
	}
	if size > MaxMetaBytes {
		return invalid("meta", "is %d bytes; the limit is %d", size, MaxMetaBytes)
	}
	return nil
}

func checkDuration(field string, d time.Duration) error {
	if d < 0 || d > MaxDuration {
		return invalid(field, "must be between 0 and 10 years, not %s", d)
	}
	return nil
}

func checkTime(field string, t time.Time) error {
	if !t.IsZero() && (t.UnixMilli() <= 0 || t.UTC().Year() >= maxYear) {
		return invalid(field, "must be between the years 1970 and %d", maxYear)
	}
	return nil
}
