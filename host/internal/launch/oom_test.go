package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/internal/oomkill"
)

// newFakeOOMTracker returns a tracker whose counter starts at 7, and a function that sets it.
func newFakeOOMTracker(t *testing.T) (*oomTracker, func(count int)) {
	t.Helper()
	root := t.TempDir()
	setCount := func(count int) {
		writeFile(t, filepath.Join(root, "proc", "vmstat"), fmt.Sprintf("oom_kill %d\n", count))
	}
	setCount(7)
	return newOOMTracker(oomkill.FindCounterIn(os.DirFS(root))), setCount
}

func TestEachRecentOOMKillIsAttributedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, setCount := newFakeOOMTracker(t)
		go tracker.expireKills(t.Context())
		killed := shim.Report{Event: shim.Exited, Value: int(syscall.SIGKILL)}
		for _, step := range []struct {
			name     string
			count    int
			delay    time.Duration
			report   shim.Report
			expected bool
		}{
			{"no kill since the start", 7, 0, killed, false},
			{"killed by the host", 8, 0, shim.Report{Event: shim.Killed, Value: killed.Value}, false},
			{"another signal", 8, 0, shim.Report{Event: shim.Exited, Value: int(syscall.SIGSEGV)}, false},
			{"a recent kill", 8, oomExpiryInterval + time.Millisecond, killed, true},
			{"the same kill again", 8, 0, killed, false},
			{"a wrapper's exit status", 9, 0, shim.Report{Event: shim.Exited, Value: 137 << 8}, true},
			{"an expired kill", 10, 2 * oomExpiryInterval, killed, false},
		} {
			setCount(step.count)
			time.Sleep(step.delay)
			if actual := tracker.attributeKill(step.report); actual != step.expected {
				t.Errorf("%s: attributed is %t", step.name, actual)
			}
		}
	})
}

func TestExitReportsAnOOMKill(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	tracker, setCount := newFakeOOMTracker(t)
	l.oomKills = tracker
	for count, expected := range []bool{false, true} {
		process := start(t, l, builtin("shell"))
		setCount(7 + count)
		requireNoError(t, syscall.Kill(process.PID(), syscall.SIGKILL))
		<-process.Messages()
		if exit := process.Exit(); exit.OutOfMemory != expected || strings.Contains(exit.Cause, "out of memory") != expected {
			t.Errorf("after %d OOM kills the exit is %+v", count, exit)
		}
	}
}
