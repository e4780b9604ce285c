// Package sqlurl reads database URLs that were written for other clients.
package sqlurl

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
)

// Spec classifies the parameters of one kind of URL. Any other is an error.
type Spec struct {
	// Used maps each parameter that the adapter reads to its other names.
	Used map[string][]string
	// Ignored parameters affect only another client's pool, statements or type conversion.
	Ignored []string
	// Unsupported maps parameters that it would be unsafe to ignore to a remedy.
	Unsupported map[string]string
}

// Parameters holds the used parameters by their canonical names. Its getters record
// invalid values for [Parameters.Err], so that one error can name them all.
type Parameters struct {
	Values map[string]string
	// typedNames maps a canonical name to the one in the URL.
	typedNames map[string]string
	errs       []error
}

// Parse is [adapters.ParseURL]. Of a repeated parameter, the last value applies.
func (s Spec) Parse(raw string) (*url.URL, *Parameters, error) {
	canonicalNames := map[string]string{}
	for name, aliases := range s.Used {
		for _, alias := range append([]string{name}, aliases...) {
			canonicalNames[alias] = name
		}
	}
	// The order makes suggestions deterministic, and prefers canonical names.
	known := slices.Concat(slices.Sorted(maps.Keys(s.Used)), slices.Sorted(maps.Keys(canonicalNames)), s.Ignored, slices.Sorted(maps.Keys(s.Unsupported)))
	u, err := adapters.ParseURL(raw, known...)
	if err != nil {
		return nil, nil, err
	}
	p := &Parameters{Values: map[string]string{}, typedNames: map[string]string{}}
	query := u.Query()
	for _, typed := range slices.Sorted(maps.Keys(query)) {
		value := query[typed][len(query[typed])-1]
		if remedy, ok := s.Unsupported[typed]; ok && value != "" {
			p.Reject(typed, "is not supported: "+remedy)
		}
		name, ok := canonicalNames[typed]
		if !ok {
			continue
		}
		if previous, ok := p.Values[name]; ok && previous != value {
			p.Reject(name, "conflicts with "+typed)
		}
		p.Values[name], p.typedNames[name] = value, typed
	}
	return u, p, nil
}

// Reject records that a parameter is invalid. problem follows its name, and never quotes a value.
func (p *Parameters) Reject(name, problem string) {
	if typed, ok := p.typedNames[name]; ok {
		name = typed
	}
	p.errs = append(p.errs, fmt.Errorf("url parameter %s %s", name, problem))
}

// Err returns every recorded error.
func (p *Parameters) Err() error { return errors.Join(p.errs...) }

// GetInt returns fallback if the parameter is absent or empty.
func (p *Parameters) GetInt(name string, minimum, fallback int) int {
	if p.Values[name] == "" {
		return fallback
	}
	n, err := strconv.ParseInt(p.Values[name], 10, 32)
	if err != nil || int(n) < minimum {
		p.Reject(name, fmt.Sprintf("must be an integer of at least %d", minimum))
	}
	return int(n)
}

// GetChoice looks the value up, in lower case, and returns the zero value if the
// parameter is absent or empty.
func GetChoice[T any](p *Parameters, name string, choices map[string]T) T {
	choice, ok := choices[strings.ToLower(p.Values[name])]
	if !ok && p.Values[name] != "" {
		p.Reject(name, "must be one of "+strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice
}

// NewBooleanChoices returns the spellings of a boolean, for [GetChoice].
func NewBooleanChoices[T any](ifTrue, ifFalse T) map[string]T {
	return map[string]T{"true": ifTrue, "1": ifTrue, "on": ifTrue, "yes": ifTrue, "false": ifFalse, "0": ifFalse, "off": ifFalse, "no": ifFalse}
}

// FrameworkParameters returns what Prisma, Rails, Django, Laravel, Doctrine and JDBC pools
// add to the URL of any database, and an adapter ignores.
func FrameworkParameters() []string {
	return strings.Fields(`pool_timeout socket_timeout statement_cache_size max_idle_connection_lifetime max_connection_lifetime
		encoding reconnect checkout_timeout idle_timeout reaping_frequency prepared_statements advisory_locks statement_limit min_connections
		conn_max_age conn_health_checks atomic_requests autocommit charset collation serverVersion timezone
		socketTimeout tcpKeepAlive`)
}
