package launch

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestProcessesHaveReadableNames(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	p := start(t, l, builtin("shell"))
	for pid, want := range map[int]string{p.PID(): "hostler-shell\nhostler-plugin\x00shell\x00", p.tree.shim.Pid: "hostler-shim\nhostler-shim\x00resize\x00"} {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if got := string(name) + string(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheHostKillsTheTreeOfAShimThatStaysFrozen(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	p := start(t, l, builtin("shell"))
	child, _ := strconv.Atoi(run(t, p, "", "setsid sleep 3600 >/dev/null 2>&1 & echo $!"))
	if err := p.tree.shim.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	killDescendants(p.tree.shim.Pid)
	if running(child) || running(p.PID()) || !running(p.tree.shim.Pid) {
		t.Errorf("running: the child %t, the plugin %t, the shim %t", running(child), running(p.PID()), running(p.tree.shim.Pid))
	}
}

func TestOnlyRootRunsAPluginAsAnotherUser(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := builtin("shell")
	e.User, e.Dir, e.PassEnv = "daemon", "/", []string{"PATH", "HOME"}
	if os.Geteuid() != 0 {
		if _, err := l.Start(t.Context(), e); err == nil || !strings.Contains(err.Error(), "runs as root") {
			t.Errorf("got %v", err)
		}
		return
	}
	account, err := user.Lookup(e.User)
	if err != nil {
		t.Fatal(err)
	}
	p := start(t, l, e)
	if got, want := run(t, p, "", `echo $(id -u) $(id -G) $HOME`), strings.Join([]string{account.Uid, account.Gid, account.HomeDir}, " "); got != want {
		t.Errorf("the plugin runs as %q, want %q", got, want)
	}
	run(t, p, "scratch", "")
}

// The host here is a copy of the test binary, which deletes itself and is not root.
func TestAHardenedHostIsPrivateAndNeedsNoBinaryOnDisk(t *testing.T) {
	const copyVariable = "HOSTLER_TEST_COPY"
	if path := os.Getenv(copyVariable); path != "" {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		l, _ := newLauncher(t)
		readable := fmt.Sprintf("test -r /proc/%d/environ && echo yes || echo no", os.Getpid())
		before := run(t, start(t, l, builtin("shell")), "", readable)
		Harden()
		if after := run(t, start(t, l, builtin("shell")), "", readable); before != "yes" || after != "no" {
			t.Errorf("a job could read the host's environment before: %s; after: %s", before, after)
		}
		return
	}
	t.Parallel()
	dir, err := os.MkdirTemp("/tmp", "copy")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	host := exec.Command(filepath.Join(dir, "host"), "-test.run=^"+t.Name()+"$")
	host.Dir, host.Env = dir, []string{copyVariable + "=" + host.Path, "PATH=" + os.Getenv("PATH")}
	if output, err := exec.Command("install", fmt.Sprintf("/proc/%d/exe", os.Getpid()), host.Path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if os.Geteuid() == 0 {
		const nobody = 65534
		host.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := host.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
