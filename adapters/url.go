package adapters

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/internal/text"
)

var errMalformedURL = errors.New("url is malformed: write SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH], " +
	"with special characters in the password percent-encoded")

// ParseURL parses a server's URL. One error names every parameter that is not in
// known. Its errors never quote the URL, which may hold a password.
func ParseURL(raw string, known ...string) (*url.URL, error) {
	u, err := url.Parse(raw)
	// An "@" after the host means that a password's "/", "?" or "#" ended it early,
	// and part of the password would pass for an address.
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, errMalformedURL
	}
	if _, err := parseParameters(u.RawQuery, known); err != nil {
		// Only the value of a known parameter, as in user=name@domain, may contain an "@".
		if strings.Contains(u.RawQuery, "@") {
			return nil, errMalformedURL
		}
		return nil, err
	}
	return u, nil
}

// Path returns a path from the URL, with [Options.Dir] before it if it is relative.
func (o Options) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(o.Dir, path)
}

// ParsePath reads a URL of the form SCHEME:PATH or SCHEME:///PATH and returns the
// absolute path, taken literally, and the parameters, which must be known ones.
func ParsePath(options Options, known ...string) (string, url.Values, error) {
	scheme, rest, _ := strings.Cut(options.URL, ":")
	path, query, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
	if path == "" {
		return "", nil, fmt.Errorf("url has no path: write %s:PATH", scheme)
	}
	parameters, err := parseParameters(query, known)
	if err != nil {
		return "", nil, err
	}
	path, err = filepath.Abs(options.Path(path))
	return path, parameters, err
}

func parseParameters(query string, known []string) (url.Values, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, errors.New("url has malformed parameters: write ?NAME=VALUE&NAME=VALUE")
	}
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return slices.Contains(known, name) })
	if len(unknown) == 0 {
		return values, nil
	}
	hasPassword := slices.ContainsFunc(known, func(name string) bool {
		return strings.HasSuffix(strings.ToLower(name), "password") && values.Has(name)
	})
	return nil, newUnknownParametersError(unknown, known, hasPassword)
}

// newUnknownParametersError omits the names if hasPassword is set, because each may be
// the rest of a password that contains an "&".
func newUnknownParametersError(unknown, known []string, hasPassword bool) error {
	subject := "an unknown parameter"
	if len(unknown) > 1 {
		subject = fmt.Sprintf("%d unknown parameters", len(unknown))
	}
	var details []string
	for _, name := range unknown {
		suggestion := text.Suggest(name, known)
		switch {
		case hasPassword:
			details = append(details, suggestion)
		case len(unknown) > 1 && suggestion != "":
			details = append(details, fmt.Sprintf("%q (%s)", name, strings.TrimPrefix(suggestion, "; ")))
		default:
			details = append(details, fmt.Sprintf("%q%s", name, suggestion))
		}
	}
	if hasPassword {
		return fmt.Errorf(`url has %s, or a password whose "&" is not written %%26%s`, subject, strings.Join(details, ""))
	}
	return fmt.Errorf("url has %s %s", subject, strings.Join(details, ", "))
}
