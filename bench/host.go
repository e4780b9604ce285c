package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// start runs a host until the trial ends, and returns once it has registered.
func (s *site) start(t *trial) (procfs.Proc, error) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return procfs.Proc{}, err
	}
	defer log.Close()
	cmd := exec.Command(t.tools.hostler, "run")
	cmd.Dir, cmd.Stderr = s.dir, log
	if err := cmd.Start(); err != nil {
		return procfs.Proc{}, err
	}
	t.owned.add(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	host, err := procfs.NewProc(cmd.Process.Pid)
	if err != nil {
		return host, err
	}
	return host, t.until(10*time.Millisecond, func() (bool, error) {
		if stat, err := host.Stat(); err != nil || stat.State == "Z" {
			said, _ := os.ReadFile(log.Name())
			return false, fmt.Errorf("the host exited: %s", said)
		}
		hosts, err := s.client.Hosts(t.ctx)
		return len(hosts) > 0, err
	})
}

// awaitEmpty polls until the store holds no jobs.
func (s *site) awaitEmpty(t *trial) error {
	return t.until(10*time.Millisecond, func() (bool, error) {
		got, err := s.count(t.ctx)
		return got == counts{}, err
	})
}
