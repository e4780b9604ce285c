package job

import (
	"cmp"
	"maps"
)

// ParseJSONWithDefaults is [ParseJSON], with each option that data omits, or sets to
// null, taken from defaults. An explicit zero value, such as "delay": "0s" or
// "meta": {}, overrides the default. Any other meta is merged into the default's.
// The ID, Unique and Payload of defaults are ignored.
func ParseJSONWithDefaults(data []byte, defaults *Job) (Job, error) {
	var p jobParser
	if err := p.parseInput(data); err != nil {
		return Job{}, err
	}
	if !p.hasDueTime {
		p.Delay, p.At = defaults.Delay, defaults.At
	}
	if !p.hasExpiry {
		p.ExpiresIn, p.Expires = defaults.ExpiresIn, defaults.Expires
	}
	if !p.hasKind {
		p.Kind = defaults.Kind
	}
	if !p.hasPriority {
		p.Priority = defaults.Priority
	}
	if isExplicitlyEmpty := p.Meta != nil && len(p.Meta) == 0; len(defaults.Meta) > 0 && !isExplicitlyEmpty {
		merged := maps.Clone(defaults.Meta)
		maps.Copy(merged, p.Meta)
		p.Meta = merged
	}
	// No JSON value but an empty queue, which names none, leaves one of these zero.
	p.Queue, p.Timeout, p.Keep = cmp.Or(p.Queue, defaults.Queue), cmp.Or(p.Timeout, defaults.Timeout), cmp.Or(p.Keep, defaults.Keep)
	p.MaxAttempts, p.Backoff = cmp.Or(p.MaxAttempts, defaults.MaxAttempts), cmp.Or(p.Backoff, defaults.Backoff)
	return p.Job, nil
}
