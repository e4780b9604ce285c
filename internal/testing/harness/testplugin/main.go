// Command testplugin is a plugin whose jobs do what their payloads say, and record
// that in a ledger.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/sdk"
)

const poll = 10 * time.Millisecond

type executor struct {
	Ledger string `hcl:"ledger"`
	// Broken names a file whose presence makes the plugin fail to start.
	Broken string `hcl:"broken,optional"`

	ledger *os.File
	hoard  [][]byte
}

func main() { sdk.Serve(&executor{}) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (e *executor) Start(context.Context) (err error) {
	if exists(e.Broken) {
		return errors.New("the database is not up yet")
	}
	e.ledger, err = os.OpenFile(e.Ledger, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return err
}

func (e *executor) Execute(_ context.Context, job *sdk.Job) (result []byte, err error) {
	var s script.Script
	if json.Unmarshal(job.Payload, &s) != nil {
		s = script.Script{}
	}
	entry := script.Entry{
		Queue: job.Queue, ID: job.ID, Attempt: job.Attempt, PID: os.Getpid(), Sum: fmt.Sprintf("%x", sha256.Sum256(job.Payload)),
		Shim: os.Getppid(), Host: os.Getenv(script.HostVariable),
	}
	if s.Serial != 0 {
		entry.Stamp = fmt.Sprint(entry.PID, "@", time.Now().UnixNano())
		s.Result = entry.Stamp
		if entry.Beside, err = e.lock(s.Serial, syscall.F_WRLCK); err != nil {
			return nil, err
		}
		defer e.lock(s.Serial, syscall.F_UNLCK) //nolint:errcheck // unlocking cannot conflict
	}
	if s.EnqueueStamp != "" {
		s.Enqueue = append(s.Enqueue, sdk.FollowUp{Queue: s.EnqueueStamp, Payload: script.StampPayload(entry.Stamp)})
	}
	if s.Scratch {
		if err := litter(job); err != nil {
			return nil, err
		}
	}
	if s.Spawn {
		if entry.Children, err = spawn(); err != nil {
			return nil, err
		}
	}
	if err := e.write(entry); err != nil {
		return nil, err
	}
	e.act(&s, job)
	err = conclude(&s, job)
	entry.End = true
	return []byte(s.Result), errors.Join(err, e.write(entry))
}

func (e *executor) write(entry script.Entry) error {
	entry.At = time.Now()
	return json.NewEncoder(e.ledger).Encode(entry)
}

// lock locks or unlocks one byte of the ledger, unless another process has it. The
// kernel frees a dead process's locks, so this needs no clock and survives SIGKILL.
func (e *executor) lock(offset int, kind int16) (holder int, err error) {
	for {
		lock := syscall.Flock_t{Type: kind, Start: int64(offset), Len: 1}
		err := syscall.FcntlFlock(e.ledger.Fd(), syscall.F_SETLK, &lock)
		if !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EACCES) {
			return 0, err
		}
		if err := syscall.FcntlFlock(e.ledger.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type != syscall.F_UNLCK {
			return int(lock.Pid), err
		}
	}
}

func litter(job *sdk.Job) error {
	dir, err := job.Scratch()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "litter"), job.Payload, 0o600)
}

func spawn() (pids []int, err error) {
	for _, ownSession := range []bool{false, true} {
		cmd := exec.Command("sh", "-c", `trap "" TERM; exec sleep 600`)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: ownSession}
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		pids = append(pids, cmd.Process.Pid)
	}
	return pids, nil
}

func (e *executor) act(s *script.Script, job *sdk.Job) {
	if s.Log != "" {
		job.Logf("%s", s.Log)
	}
	if s.Progress > 0 {
		job.Progress(s.Progress, "working")
	}
	if s.Allocate > 0 {
		e.hoard = append(e.hoard, bytes.Repeat([]byte{1}, s.Allocate))
	}
	time.Sleep(s.Sleep)
	for s.Await != "" && !exists(s.Await) {
		time.Sleep(poll)
	}
	if s.AwaitDrain {
		<-job.Draining()
	}
	if s.KillHost != "" {
		text, _ := os.ReadFile(s.KillHost)
		if pid, err := strconv.Atoi(string(text)); err == nil && pid > 1 {
			kill(pid)
		}
	}
	if s.KillOwnHost {
		killOwnHost()
	}
	if s.Crash || job.Attempt <= s.Crashes {
		kill(os.Getpid())
	}
	if s.Panic != "" {
		panic(s.Panic)
	}
}

// killOwnHost kills the parent of the plugin's shim. It checks the name, because a shim
// whose host has already died has another parent.
func killOwnHost() {
	shim := getProcessStat(os.Getppid())
	if host := getProcessStat(shim.PPID); host.Comm == "hostler" {
		kill(host.PID)
	}
	panic(fmt.Sprintf("the shim's parent, process %d, is not hostler", shim.PPID))
}

// getProcessStat returns the zero value for a process that has exited.
func getProcessStat(pid int) (stat procfs.ProcStat) {
	if process, err := procfs.NewProc(pid); err == nil {
		stat, _ = process.Stat()
	}
	return stat
}

// kill does not return: either way, this process is about to be killed.
func kill(pid int) {
	_ = syscall.Kill(pid, syscall.SIGKILL)
	time.Sleep(time.Hour)
}

func conclude(s *script.Script, job *sdk.Job) error {
	switch {
	case s.SnoozeUnless != "" && !exists(s.SnoozeUnless):
		return sdk.Snooze(10 * poll)
	case s.FailUnless != "" && !exists(s.FailUnless), job.Attempt <= s.Fail:
		return fmt.Errorf("attempt %d went wrong", job.Attempt)
	case s.Permanent != "":
		return sdk.Permanent(errors.New(s.Permanent))
	}
	for _, followUp := range s.Enqueue {
		if err := job.Enqueue(followUp); err != nil {
			return err
		}
	}
	if s.StopHost != "" {
		job.StopHost(s.StopHost)
	}
	return nil
}
