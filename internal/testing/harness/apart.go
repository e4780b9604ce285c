package harness

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// binVariable tells a process that [Apart] started where the binaries are.
const binVariable = "RIG_BIN"

// IsApart reports whether [Apart] started this process.
func IsApart() bool { return os.Getenv(binVariable) != "" }

// Apart runs the calling test again in a process of its own, with env added and
// under the wrapper command if there is one, and fails unless it passes there.
func Apart(t *testing.T, env []string, wrapper ...string) {
	t.Helper()
	Binary(t, "hostler")
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := slices.Concat(wrapper, []string{os.Args[0], "-test.v", "-test.run=" + pattern})
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{binVariable + "=" + binDir, "GORACE=" + raceOptions})
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("in a process of its own: %v\n%s", err, output)
	}
}
