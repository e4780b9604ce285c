package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

// Host is a `hostler run` process, which leads a process group of its own.
type Host struct {
	PID     int
	fleet   *Fleet
	cmd     *exec.Cmd
	exited  chan struct{}
	logPath string
}

// Start runs a host with the given flags and waits until it has started.
func (f *Fleet) Start(flags ...string) *Host {
	f.t.Helper()
	h := f.Launch(flags...)
	h.AwaitLog("host started")
	return h
}

// Launch runs a host, which is killed when the test ends. Its log is shown if the
// test fails, and a data race or a panic in it fails the test.
func (f *Fleet) Launch(flags ...string) *Host {
	f.t.Helper()
	log, err := os.CreateTemp(f.Dir, "host-*.log")
	f.Must(err)
	defer log.Close()
	h := &Host{fleet: f, cmd: f.Command(append([]string{"run"}, flags...)...), logPath: log.Name()}
	h.cmd.Stdout, h.cmd.Stderr = log, log
	h.exited, err = testserver.StartTied(h.cmd)
	f.Must(err)
	h.PID = h.cmd.Process.Pid
	f.t.Cleanup(func() {
		h.Kill()
		text := h.Log()
		if strings.Contains(text, "DATA RACE") || strings.Contains(text, "\npanic: ") {
			f.t.Errorf("host %d raced or panicked:\n%s", h.PID, text)
		} else if f.t.Failed() {
			const shown = 6 << 10
			f.t.Logf("log of host %d:\n%s", h.PID, text[max(len(text)-shown, 0):])
		}
	})
	return h
}

// Drain runs a host until it has nothing left to do.
func (f *Fleet) Drain(flags ...string) *Host {
	f.t.Helper()
	h := f.Launch(append(flags, "--drain")...)
	h.AwaitSuccess()
	return h
}

// Log is all that the host has written.
func (h *Host) Log() string {
	text, err := os.ReadFile(h.logPath)
	h.fleet.Must(err)
	return string(text)
}

// AwaitLog waits until the log holds text.
func (h *Host) AwaitLog(text string) {
	h.fleet.t.Helper()
	poll.Until(h.fleet.t, fmt.Sprintf("the host logs %q", text), func() bool {
		exited := h.Exited()
		found := strings.Contains(h.Log(), text)
		if exited && !found {
			h.fleet.t.Fatalf("the host exited without logging %q", text)
		}
		return found
	})
}

// Signal sends sig to the host alone.
func (h *Host) Signal(sig syscall.Signal) {
	h.fleet.t.Helper()
	h.fleet.Must(h.cmd.Process.Signal(sig))
}

// Freeze stops the host with SIGSTOP, at a moment when it holds none of the store's
// locks. A host that is frozen inside a SQLite transaction stops all the others.
func (f *Fleet) Freeze(h *Host) {
	f.t.Helper()
	state, _, err := f.State(Queue)
	f.Must(err)
	poll.Until(f.t, "the host is frozen outside a transaction", func() bool {
		h.Signal(syscall.SIGSTOP)
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
		defer cancel()
		if _, err = state.Swap(ctx, adapters.Swap{Key: "probe", Version: adapters.AnyVersion, Value: []byte("1")}); err != nil {
			h.Signal(syscall.SIGCONT)
		}
		return err == nil
	})
}

// Kill ends the host as a crash would, if it is running, and waits for that.
func (h *Host) Kill() {
	_ = h.cmd.Process.Kill()
	<-h.exited
}

// Stop drains the host, which must exit 0.
func (h *Host) Stop() {
	h.fleet.t.Helper()
	h.Signal(syscall.SIGTERM)
	h.AwaitSuccess()
}

// Exited reports whether the host is gone.
func (h *Host) Exited() bool {
	select {
	case <-h.exited:
		return true
	default:
		return false
	}
}

// Wait returns the host's exit code, or -1 if a signal ended it.
func (h *Host) Wait() int {
	h.fleet.t.Helper()
	select {
	case <-h.exited:
	case <-time.After(2 * poll.Timeout):
		h.fleet.t.Fatal("gave up waiting until the host exits")
	}
	return h.cmd.ProcessState.ExitCode()
}

// AwaitSuccess waits for the host to exit 0.
func (h *Host) AwaitSuccess() {
	h.fleet.t.Helper()
	if code := h.Wait(); code != 0 {
		h.fleet.t.Fatalf("the host exited with %d", code)
	}
}

// Descendants returns the pids of every process below the host.
func (h *Host) Descendants() []int {
	all, err := procfs.AllProcs()
	h.fleet.Must(err)
	children := map[int][]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	found := slices.Clone(children[h.PID])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// Alive reports whether any of the processes is running. A zombie is not.
func Alive(pids ...int) bool {
	return slices.ContainsFunc(pids, func(pid int) bool {
		p, err := procfs.NewProc(pid)
		if err != nil {
			return false
		}
		stat, err := p.Stat()
		return err == nil && stat.State != "Z"
	})
}
