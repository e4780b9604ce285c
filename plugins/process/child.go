package process

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/sdk"
)

const (
	// ownGroup gives each command a process group, so that a signal reaches its
	// children. Where the host has no subreaper it kills the plugin's group, and
	// commands must stay in that.
	ownGroup = runtime.GOOS == "linux"
	// exitCheck is how often a command whose pipes are open is checked for having
	// exited. Most close them by exiting, which is seen at once.
	exitCheck = 100 * time.Millisecond
	// linger is how long the pipes of a command that has exited are still read, for
	// a filter such as tee to finish.
	linger = 100 * time.Millisecond
)

// child is a running command. It is started and read with plain system calls, on one
// goroutine, because the goroutines of os/exec cost much of what a quick command does.
type child struct {
	pid    int
	output outputs
	reaped atomic.Bool
	status syscall.WaitStatus
	// held says that the pipes were still open when reading ended.
	held bool
}

// start starts cmd. Its output goes to the writers during wait.
func start(cmd command, stdin int, stdout, stderr io.Writer) (*child, error) {
	c := &child{output: outputs{to: [2]io.Writer{stdout, stderr}, from: [2]unix.PollFd{{Fd: -1}, {Fd: -1}}}}
	files := []uintptr{uintptr(stdin)}
	for i := range c.output.from {
		reader, writer, err := pipe()
		if err != nil {
			c.output.close()
			return nil, err
		}
		defer unix.Close(writer)
		c.output.from[i] = unix.PollFd{Fd: int32(reader), Events: unix.POLLIN}
		files = append(files, uintptr(writer))
	}
	var err error
	c.pid, err = syscall.ForkExec(cmd.path, cmd.args, &syscall.ProcAttr{
		Dir: cmd.dir, Env: cmd.env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: ownGroup},
	})
	if err == nil {
		return c, nil
	}
	c.output.close()
	if err = fmt.Errorf("start %s: %w", cmd.path, err); errors.Is(err, syscall.E2BIG) {
		err = sdk.Permanent(err)
	}
	return nil, err
}

// terminate asks the command to stop. Killing it is left to the host.
func (c *child) terminate() {
	// Either fails only if nothing is left to signal.
	if ownGroup {
		_ = syscall.Kill(-c.pid, syscall.SIGTERM)
	} else if !c.reaped.Load() {
		_ = syscall.Kill(c.pid, syscall.SIGTERM)
	}
}

// wait returns when the command has exited and what it wrote has been read. If by
// then it has been cancelled, it also waits for the children that hold its pipes,
// so that they have the grace too.
func (c *child) wait(cancelled func() bool) (syscall.WaitStatus, error) {
	defer c.output.close()
	for c.output.copyFor(exitCheck) {
		if err := c.reap(syscall.WNOHANG); err != nil {
			return 0, err
		}
		if c.reaped.Load() && !cancelled() {
			c.held = c.output.copyFor(linger) && c.output.copyRest()
			break
		}
	}
	err := c.reap(0)
	return c.status, err
}

func (c *child) reap(options int) error {
	for !c.reaped.Load() {
		pid, err := syscall.Wait4(c.pid, &c.status, options, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("wait for the command: %w", err)
		case pid == 0:
			return nil
		default:
			c.reaped.Store(true)
		}
	}
	return nil
}

// leftChildren reports, after wait, whether something that the command started lives on.
func (c *child) leftChildren() bool {
	return c.held || ownGroup && syscall.Kill(-c.pid, 0) == nil
}
