// Package e2e_test holds Hostler to its promises from outside: the real binary,
// real plugin processes and real servers.
package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	// shortLease is as short as a busy test machine can be trusted to renew in time.
	shortLease = "lease = \"3s\"\n"
	quickRetry = "backoff {\ndelays = [\"10ms\"]\n}\n"
	signingKey = "0123456789abcdef0123456789abcdef"
	signing    = "signing {\nkeys = [\"" + signingKey + "\"]\n}\n"
)

var embeddedAndRedis = []harness.Backend{harness.SQLite, harness.Redis}

func sum(payload []byte) string { return fmt.Sprintf("%x", sha256.Sum256(payload)) }

// queueOn declares another queue. An empty executor leaves its jobs where they are.
var queueOn = harness.QueueBlock

// builtin declares an executor on a built-in plugin, and a queue of the same name.
func builtin(name, plugin, settings, config string) string {
	return fmt.Sprintf("executor %q {\nplugin = %q\n%s\nconfig {\n%s\n}\n}\n", name, plugin, settings, config) +
		queueOn(name, name, quickRetry)
}

func wantDeath(t *testing.T, info job.Info, cause job.Cause, attempts int, mentions string) {
	t.Helper()
	last := info.Status.LastError()
	if last.Cause != cause || info.Status.Attempts != attempts || !strings.Contains(last.Message, mentions) {
		t.Fatalf("want death by %s after %d attempts, mentioning %q; got %+v", cause, attempts, mentions, info.Status)
	}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}
