package testserver

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// Find returns the first of the programs that is installed. Each is a name to
// look up in PATH, or a pattern of absolute paths.
func Find(programs ...string) (string, error) {
	for _, program := range programs {
		if matches, _ := filepath.Glob(program); filepath.IsAbs(program) && len(matches) > 0 {
			return matches[len(matches)-1], nil
		}
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; scripts/test installs it", programs[0])
}

// StartTied starts cmd as the leader of a new process group, which on Linux dies
// with this process. The channel closes once it has exited and been waited for.
func StartTied(cmd *exec.Cmd) (chan struct{}, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent whose death counts is the thread, so keep it until the end.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // callers read cmd.ProcessState
		}
	}()
	return exited, <-started
}
