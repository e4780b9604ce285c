package launch

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// shimPatience is how long a shim has to carry out a kill before the host does it.
const shimPatience = time.Second

// tree is a shim, its plugin and all that the plugin has started.
type tree struct {
	shim    *os.Process
	control *net.UnixConn
	// started is closed once pid or errno is set, or the shim has died without saying.
	started chan struct{}
	pid     int
	errno   syscall.Errno
	// gone is closed once the whole tree is, and last is set. Its Event is 0 if the
	// shim itself was killed.
	gone        chan struct{}
	last        shim.Report
	outOfMemory bool

	killing sync.Once
	killers sync.WaitGroup
}

// startTree starts a shim that ps shows with this label.
func startTree(label string, command command, stdout, stderr *os.File, oomKills *oomTracker) (*tree, error) {
	path, err := self()
	if err != nil {
		return nil, err
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	// In a group of its own it does not hear Ctrl-C. If it is stopped when the host
	// dies, it is woken to do its duty.
	attributes := &syscall.SysProcAttr{Setpgid: true}
	shim.SignalOnParentDeath(attributes, syscall.SIGCONT)
	process, err := orphans.startShim(path, []string{shim.Name, label}, &os.ProcAttr{
		Env:   []string{shim.Marker + "=1", "GOMAXPROCS=1"},
		Files: []*os.File{stdin, stdout, stderr, theirs, command.executable},
		Sys:   attributes,
	})
	if err != nil {
		control.Close()
		return nil, fmt.Errorf("start the shim: %w", err)
	}
	t := &tree{shim: process, control: control, started: make(chan struct{}), gone: make(chan struct{})}
	go t.watch(command.Spec, oomKills)
	return t, nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// The lock keeps a fork from inheriting them, on systems without SOCK_CLOEXEC.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "shim"), os.NewFile(uintptr(fds[1]), "host")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}

// watch follows the shim from its start to its end.
func (t *tree) watch(spec shim.Spec, oomKills *oomTracker) {
	defer close(t.gone)
	_, _ = t.control.Write(spec.Encode()) // a failure shows as a missing report
	t.last = t.nextReport()
	switch t.last.Event {
	case shim.Started:
		t.pid = t.last.Value
	case shim.NotStarted:
		t.errno = syscall.Errno(t.last.Value)
	}
	close(t.started)
	if t.pid != 0 {
		t.last = t.nextReport()
		t.outOfMemory = oomKills.attributeKill(t.last)
	}
	// Its work is over either way, and this keeps a frozen one from holding up Wait.
	_ = t.shim.Kill()
	orphans.waitForShim(t.shim)
	if t.last.Event == 0 {
		if t.pid != 0 {
			_ = syscall.Kill(-t.pid, syscall.SIGKILL) // fails if the group is already empty
		}
		orphans.killAll()
		t.last.At = protocol.Now()
	}
}

func (t *tree) nextReport() shim.Report {
	var message [shim.ReportSize]byte
	if _, err := io.ReadFull(t.control, message[:]); err != nil {
		return shim.Report{}
	}
	return shim.DecodeReport(message)
}

// setDeadline never waits for long: a shim that has stopped reading is killed.
func (t *tree) setDeadline(at int64) {
	_ = t.control.SetWriteDeadline(time.Now().Add(shimPatience)) // fails only once closed
	if _, err := t.control.Write(shim.EncodeDeadline(at)); err != nil {
		t.kill()
	}
}

// kill returns at once. The tree is gone soon after, even if the shim is frozen.
func (t *tree) kill() {
	t.killing.Do(func() {
		// Both fail only if the shim is already gone.
		_ = t.control.CloseWrite()
		_ = t.shim.Signal(syscall.SIGCONT)
		t.killers.Go(func() {
			if !within(shimPatience, t.gone) {
				killDescendants(t.shim.Pid)
				_ = t.shim.Kill()
			}
		})
	})
}

// close kills the tree and waits until it is gone.
func (t *tree) close() {
	t.kill()
	<-t.gone
	t.killers.Wait()
	t.control.Close()
}

// describe completes "plugin ...", once the tree is gone.
func (t *tree) describe() string {
	status := syscall.WaitStatus(t.last.Value)
	switch {
	case t.last.Event == 0:
		return "died because its shim was killed"
	case t.last.Event == shim.Lapsed:
		return "was killed because a lease was about to end"
	case t.outOfMemory:
		return "was killed by the kernel (SIGKILL) because the machine or its cgroup was out of memory"
	case status.Signaled():
		return fmt.Sprintf("was killed by signal %d (%s)", status.Signal(), unix.SignalName(status.Signal()))
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

// within reports whether done is closed within the limit.
func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
