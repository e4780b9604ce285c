package launch

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestOnlyPluginsAndTheirDescendantsAreTheOOMKillersFirstChoice(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	process := start(t, l, builtin("shell"))
	hostScore, err := os.ReadFile("/proc/self/oom_score_adj")
	requireNoError(t, err)
	scores := run(t, process, "", fmt.Sprintf("cd /proc; cat %d/oom_score_adj %d/oom_score_adj self/oom_score_adj", process.tree.shim.Pid, process.PID()))
	if expected := string(hostScore) + "1000\n1000"; scores != expected {
		t.Errorf("the shim, the plugin and its child have %q, expected %q", scores, expected)
	}
}

func TestAnExecutorsEnvIsHiddenFromOtherPlugins(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := builtin("shell")
	e.Env = map[string]string{"API_KEY": "correct-horse"}
	owner, other := start(t, l, e), start(t, l, builtin("shell"))
	visible := run(t, other, "", fmt.Sprintf("cd /proc; cat %[1]d/environ %[1]d/cmdline %[2]d/environ %[2]d/cmdline", owner.PID(), owner.tree.shim.Pid))
	if own := run(t, owner, "", "echo $API_KEY"); own != "correct-horse" || strings.Contains(visible, own) {
		t.Errorf("the executor's own job reads %q, and another's %q", own, visible)
	}
}

func TestASnapshotRunsAsAnotherUser(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	binary, script := installBinary(t), installScript(t)
	binary.User, script.User, script.Env["SERVER"] = "daemon", "daemon", installBinary(t).Plugin
	if os.Geteuid() != 0 {
		if _, err := l.Load(script); err == nil || !strings.Contains(err.Error(), "runs as root") {
			t.Errorf("Load returned %v", err)
		}
		return
	}
	binaryProgram, scriptProgram := loadProgram(t, l, binary), loadProgram(t, l, script)
	renameBrokenBuildOver(t, binary.Plugin)
	renameBrokenBuildOver(t, script.Plugin)
	assertScriptFindsItsFiles(t, startProgram(t, scriptProgram))
	process := startProgram(t, binaryProgram)
	assertBinaryFindsItsFiles(t, process)
	const check = `id -un; for path in %q "$(dirname %[1]q)"; do test ! -w "$path" || echo writable; done`
	if actual := run(t, process, "", fmt.Sprintf(check, binaryProgram.snapshot.mirror.copyPath)); actual != "daemon" {
		t.Errorf("got %q, expected only the user's name", actual)
	}
}
