package job

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// MaxJSON is the size of the longest JSON form that is read. It leaves room for
// the largest payload with every character escaped as usual encoders do.
const MaxJSON = 32 << 20

var (
	inputKeys = []string{
		"queue", "payload", "id", "kind", "payload_text", "payload_base64", "unique", "meta",
		"delay", "at", "expires", "priority", "timeout", "max_attempts", "backoff", "keep",
	}
	// jobKeys adds those that only [Info] writes.
	jobKeys = slices.Concat(inputKeys, []string{
		"state", "attempts", "lost", "interruptions", "errors", "result", "result_text", "result_base64", "result_truncated", "host", "progress", "logs",
		"enqueued", "ready_since", "lease_ends", "kept_until", "died", "started", "finished", "revived",
		"unreadable", "body_base64", "body_dropped",
	})
)

// ParseJSON reads a job's JSON form, and keeps no reference to data. The payload
// is the value of "payload" exactly as written. Any other key that is null counts
// as absent, and those that only [Info] writes are ignored.
//
// Every error is a [*FieldError]. The limits are left to [Job.Validate], so that
// the caller can first fill in the queue.
func ParseJSON(data []byte) (Job, error) {
	var p jobParser
	if err := p.parseInput(data); err != nil {
		return Job{}, err
	}
	return p.Job, nil
}

// UnmarshalJSON is [ParseJSON].
func (j *Job) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		*j, err = ParseJSON(data)
	}
	return err
}

type jobParser struct {
	Job
	// payloadKey is the key that gave the payload.
	payloadKey string
	bodiless   bool
	// These tell an explicit zero value from an absent key.
	hasKind, hasPriority, hasDueTime, hasExpiry bool
}

// parseInput parses a job that is to be enqueued.
func (p *jobParser) parseInput(data []byte) error {
	err := p.parse(data)
	if err == nil && p.bodiless {
		return invalid("job", "was listed without a readable body, so it cannot be enqueued")
	}
	return err
}

func (p *jobParser) parse(data []byte) error {
	switch {
	case len(data) > MaxJSON:
		return invalid("job", "is %d bytes of JSON; the limit is %d (32 MiB)", len(data), MaxJSON)
	case !utf8.Valid(data):
		return invalid("job", "is not UTF-8 text; other bytes go in payload_base64")
	}
	err := parseObject("job", data, jobKeys, p.set)
	if err == nil {
		return nil
	}
	// A syntax error takes precedence, even if it follows the invalid member.
	if syntaxError := findSyntaxError(data); syntaxError != nil {
		return invalid("job", "is not valid JSON: %v", syntaxError)
	}
	return err
}

func (p *jobParser) set(key string, value []byte) (err error) {
	switch key {
	case "queue":
		p.Queue, err = parseString(key, value)
	case "id":
		p.ID, err = parseString(key, value)
	case "unique":
		p.Unique, err = parseString(key, value)
	case "kind":
		p.hasKind = true
		p.Kind, err = parseString(key, value)
	case "meta":
		p.Meta, err = parseMeta(normalizeEmptyMap(value))
	case "payload", "payload_text", "payload_base64":
		if p.payloadKey != "" {
			return invalid(key, "and %s cannot both be set", p.payloadKey)
		}
		p.payloadKey = key
		p.Payload, err = parseBytes(key, value)
	case "priority":
		p.hasPriority = true
		p.Priority, err = parseInt(key, value)
	case "max_attempts":
		if p.MaxAttempts, err = parseInt(key, value); p.MaxAttempts < 0 {
			return invalid(key, "cannot be negative; 0 means no limit")
		} else if p.MaxAttempts == 0 {
			p.MaxAttempts = Unlimited
		}
	case "delay":
		p.hasDueTime = true
		p.Delay, err = parseSpan(key, value)
	case "timeout":
		p.Timeout, err = parseOverride(key, value)
	case "keep":
		p.Keep, err = parseOverride(key, value)
	case "at":
		p.hasDueTime = true
		p.At, err = parseTime(key, value)
	case "expires":
		p.hasExpiry = true
		// Only a time has a colon, and only a date a dash after its start.
		if bytes.ContainsRune(value, ':') || bytes.LastIndexByte(value, '-') > 1 {
			p.Expires, err = parseTime(key, value)
		} else {
			p.ExpiresIn, err = parseOverride(key, value)
		}
	case "backoff":
		p.Backoff, err = parseBackoff(normalizeEmptyMap(value))
	case "body_base64", "body_dropped":
		p.bodiless = true
	}
	return err
}

func parseMeta(object []byte) (map[string]string, error) {
	if object[0] != '{' {
		return nil, invalid("meta", "must be an object of strings, not %s", excerpt(object))
	}
	meta := map[string]string{}
	err := readMembers(object, func(quoted, value []byte) error {
		key, err := parseString("meta key", quoted)
		if err != nil {
			return err
		}
		s, ok := unquote(value)
		switch _, repeated := meta[key]; {
		case !ok:
			return invalid("meta", "value of %s must be a string, not %s", excerpt(quoted), excerpt(value))
		case repeated:
			return invalid("meta", "key %s is given twice", excerpt(quoted))
		case len(meta) == MaxMetaEntries:
			return invalid("meta", "has more than the limit of %d entries", MaxMetaEntries)
		}
		meta[key] = string(s)
		return nil
	})
	return meta, err
}
