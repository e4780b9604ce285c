package adapters_test

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
)

func TestParseURL(t *testing.T) {
	u, err := adapters.ParseURL("redis://me:"+url.QueryEscape("p/?#@%")+"@[::1]:6379/2?tls=on", "tls")
	if err != nil {
		t.Fatal(err)
	}
	if password, _ := u.User.Password(); password != "p/?#@%" || u.Host != "[::1]:6379" || u.Query().Get("tls") != "on" {
		t.Errorf("got %#v", u)
	}
	for raw, want := range map[string]string{
		"redis://host?tsl=on":  `unknown parameter "tsl"; did you mean "tls"?`,
		"redis://host?tls=%zz": "malformed parameters",
		"redis:host":           "malformed",
		"redis://host:port":    "malformed",
		"redis://host#x":       "malformed",
	} {
		if _, err := adapters.ParseURL(raw, "tls"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", raw, err, want)
		}
	}
}

// A password that was not percent-encoded must be refused in silence or read whole.
// No part of it may pass for a host, a path or a parameter, which errors do show.
func TestParseURLNeverShowsAPassword(t *testing.T) {
	separators := []string{"", "/", "?", "#", "@", ":", "%", "%zz", "&", "=", " ", "[", "\n", ";"}
	for _, start := range []string{"SECRET", "123", ""} {
		for _, first := range separators {
			for _, second := range separators {
				raw := "redis://me:" + start + first + "SECRET" + second + "SECRET@host:1/0"
				u, err := adapters.ParseURL(raw, "tls")
				var shown string
				if err != nil {
					shown = err.Error()
				} else {
					shown = u.Redacted()
				}
				if strings.Contains(shown, "SECRET") {
					t.Errorf("%q shows as %s", raw, shown)
				}
			}
		}
	}
}

func TestParsePath(t *testing.T) {
	dir := t.TempDir()
	for raw, want := range map[string]string{
		"file:spool":                     filepath.Join(dir, "spool"),
		"file:./a b/é%20#1?mode=x":       filepath.Join(dir, "a b", "é%20#1"),
		"file:" + filepath.Dir(dir):      filepath.Dir(dir),
		"file://" + dir + "/a/../spool/": filepath.Join(dir, "spool"),
	} {
		if got, _, err := adapters.ParsePath(adapters.Options{URL: raw, Dir: dir}, "mode"); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", raw, got, err, want)
		}
	}
	for _, raw := range []string{"file:", "file://", "file:?mode=x", "file:a?other=1"} {
		if _, _, err := adapters.ParsePath(adapters.Options{URL: raw}, "mode"); err == nil {
			t.Errorf("%s was accepted", raw)
		}
	}
}

func TestParseURLReportsEveryUnknownParameter(t *testing.T) {
	for query, expected := range map[string]string{
		"tsl=on&colour=red&tls=on&usr=a": `url has 3 unknown parameters "colour", "tsl" (did you mean "tls"?), "usr" (did you mean "user"?)`,
		"password=a&tsl=on&usr=a": `url has 2 unknown parameters, or a password whose "&" is not written %26` +
			`; did you mean "tls"?; did you mean "user"?`,
	} {
		if _, err := adapters.ParseURL("redis://host?"+query, "tls", "user", "password"); err == nil || err.Error() != expected {
			t.Errorf("%s: got %v, expected %s", query, err, expected)
		}
	}
}

func TestParseURLAcceptsAtSignInKnownParameter(t *testing.T) {
	u, err := adapters.ParseURL("postgres://host/app?user=worker@example.com", "user")
	if err != nil || u.Query().Get("user") != "worker@example.com" {
		t.Errorf("got %v, %v", u, err)
	}
}
