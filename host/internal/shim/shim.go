// Package shim is the small process that stands between a host and each plugin,
// and makes sure that nothing the plugin starts outlives it, its lease or the host.
//
// A shim is the host's own binary started again with [Marker] in its environment.
// It takes over while packages are still being initialised. Go initialises them in
// the order of their import paths, each as soon as its imports allow, so by needing
// little more than syscall and time this one runs before the heavy packages have
// cost any time or memory. Importing even os would let most of them go first.
package shim

import (
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// Marker is the environment variable that turns a process into a shim.
	Marker = "HOSTLER_SHIM"
	// Name is what ps calls a shim.
	Name = "hostler-shim"

	// control is the shim's end of a socket pair. The host writes a Spec and then
	// deadlines, and shuts its side to have the tree killed. The shim writes a Report
	// when the plugin has started, and another when the tree is gone.
	control = 3
	// executable is open only if the Spec's Path is ExecutablePath.
	executable = 4
	// ExecutablePath is the Path of a Spec whose program is the shim's descriptor 4.
	ExecutablePath = "/proc/self/fd/4"
)

func init() {
	if _, isShim := syscall.Getenv(Marker); isShim {
		syscall.Exit(run())
	}
}

// run must stay on the main thread, as initialisation does: the signal that the
// plugin gets if the shim is killed follows the thread that forked it.
func run() int {
	syscall.CloseOnExec(control)
	syscall.CloseOnExec(executable)
	SetName(Name)
	spec, ok := readSpec(control)
	if !ok {
		return 2
	}
	pid, err := start(spec)
	if err != nil {
		errno, _ := err.(syscall.Errno) //nolint:errorlint // syscall wraps nothing
		report(Report{Event: NotStarted, Value: int(errno)})
		return 0
	}
	// Only now, or the plugin and its jobs would inherit the deafness.
	ignoreStopSignals()
	report(Report{Event: Started, Value: pid})

	plugin := child{pid: pid}
	go plugin.obey()
	status := plugin.wait()
	diedAt := monotonic()
	killTree(pid)
	report(Report{Event: Event(plugin.ending.Load()), Value: int(status), At: diedAt})
	return 0
}

func start(spec Spec) (pid int, err error) {
	if err := AdoptOrphans(); err != nil {
		return 0, err
	}
	// In a group of its own, a job that signals its whole group spares the shim.
	attributes := &syscall.SysProcAttr{Setpgid: true, Credential: spec.User}
	SignalOnParentDeath(attributes, syscall.SIGKILL)
	defer raiseOOMScore()()
	return syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{
		Dir: spec.Dir, Env: spec.Env, Files: []uintptr{0, 1, 2}, Sys: attributes,
	})
}

// child is the plugin process.
type child struct {
	pid int
	// ending is the first Event to end it, or 0.
	ending atomic.Uint32
}

// obey follows the host's deadlines until the host lets go or dies.
func (c *child) obey() {
	var timer *time.Timer
	for {
		deadline, ok := readNumber(control)
		if timer != nil {
			timer.Stop()
		}
		if !ok {
			c.kill(Killed)
			return
		}
		if deadline != 0 {
			timer = time.AfterFunc(time.Duration(deadline-monotonic()), func() { c.kill(Lapsed) })
		}
	}
}

func (c *child) kill(why Event) {
	if c.ending.CompareAndSwap(0, uint32(why)) {
		KillWithGroup(c.pid)
	}
}

// wait reaps orphans until the plugin itself has died.
func (c *child) wait() (status syscall.WaitStatus) {
	for {
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == c.pid || err == syscall.ECHILD { //nolint:errorlint // syscall wraps nothing
			c.ending.CompareAndSwap(0, uint32(Exited))
			return status
		}
	}
}

// killTree kills and reaps the shim's children until it has none. Each death hands
// it the next generation.
func killTree(group int) {
	const longestPause = 50 * time.Millisecond
	_ = syscall.Kill(-group, syscall.SIGKILL) // fails if the group is already empty
	for pause := 100 * time.Microsecond; hasChildren(); pause = min(2*pause, longestPause) {
		killed := false
		for _, pid := range Children(syscall.Getpid()) {
			killed = KillWithGroup(pid) || killed
		}
		// What is left has become another user, as under sudo, and is out of reach.
		if !killed && pause == longestPause {
			return
		}
		time.Sleep(pause)
	}
}

// hasChildren reaps the dead and reports whether any child is left.
func hasChildren() bool {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if pid == 0 {
			return true
		}
		if err == syscall.ECHILD { //nolint:errorlint // syscall wraps nothing
			return false
		}
	}
}

// KillWithGroup sends SIGKILL to a process and to the group that it leads, if any.
// It reports whether the process was there and could be signalled.
func KillWithGroup(pid int) bool {
	_ = syscall.Kill(-pid, syscall.SIGKILL) // most processes lead no group
	return syscall.Kill(pid, syscall.SIGKILL) == nil
}
