package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// params is a query string whose names and values have been checked.
type params url.Values

// parseParams is strict, since a filter that is mistyped or empty would otherwise
// widen a change to jobs that it was not meant for.
func parseParams(query string, rt *route) (params, error) {
	if query == "" {
		return nil, nil
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, invalidf("the query string is malformed: %v", err)
	}
	changes := rt.method != http.MethodGet
	for name, list := range values {
		wrong := ""
		switch {
		case !slices.Contains(rt.params, name):
			wrong = "is not a parameter of this route" + text.Suggest(name, rt.params)
		case len(list) > 1 && name != "id":
			wrong = "is given more than once"
		case changes && slices.Contains(list, ""):
			wrong = "is empty"
		case len(list) == 1 && list[0] == "" && !isFlag(name):
			delete(values, name)
		default:
			wrong = checkValue(name, list[0])
		}
		if wrong != "" {
			return nil, &job.FieldError{Field: name, Problem: wrong}
		}
	}
	return params(values), nil
}

func isFlag(name string) bool {
	return slices.Contains([]string{"all", "brief", "dry_run", "progress", "reverse", "stale", "stuck"}, name)
}

// checkValue says what is wrong with a value, if anything.
func checkValue(name, value string) string {
	switch name {
	case "limit":
		if n, err := strconv.Atoi(value); err != nil || n < 1 {
			return "must be a whole number above 0"
		}
	case "older_than", "newer_than", "spread", "delay", "wait":
		d, err := job.ParseDuration(value)
		if err != nil || d <= 0 {
			return `must be a duration above 0 with a unit, such as "30s", "12h" or "7d"`
		}
		if name == "wait" && d > maxWait {
			return fmt.Sprintf("must be at most %s", maxWait)
		}
	}
	if _, err := strconv.ParseBool(value); err != nil && isFlag(name) {
		return "must be true or false"
	}
	return ""
}

// Each of these returns the zero value for a parameter that is not given.

func (p params) text(name string) string { return url.Values(p).Get(name) }

func (p params) flag(name string) bool {
	set, _ := strconv.ParseBool(p.text(name))
	return set
}

func (p params) number(name string) int {
	n, _ := strconv.Atoi(p.text(name))
	return n
}

func (p params) duration(name string) (d time.Duration) {
	if p[name] != nil {
		d, _ = job.ParseDuration(p.text(name))
	}
	return d
}
