package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
)

// runningCommand is a job's command in a real plugin process. It runs until it is released.
type runningCommand struct {
	*protocoltest.Plugin
	t       *testing.T
	pid     int
	pidPath string
}

// startCommand runs setup, waits to be released, and then runs ending.
func startCommand(t *testing.T, isPersistent bool, setup, ending string) *runningCommand {
	c := &runningCommand{t: t, pidPath: filepath.Join(t.TempDir(), "pid")}
	s := shellSettings(isPersistent, setup+`; echo $$ >"$0"; while [ -e "$0" ]; do sleep 0.02; done; `+ending, c.pidPath)
	s["permanent_exit_codes"] = []int{64}
	c.Plugin = protocoltest.Launch(t, protocoltest.Command()).Run(s, 1)
	c.Send(protocoltest.Never, &protocol.Job{Id: "i"})
	poll.Until(t, "the command has started", func() bool {
		written, _ := os.ReadFile(c.pidPath)
		c.pid, _ = strconv.Atoi(strings.TrimSpace(string(written)))
		return c.pid > 0
	})
	return c
}

func (c *runningCommand) releaseCommand() { requireNoError(c.t, os.Remove(c.pidPath)) }

func (c *runningCommand) sendSIGTERM(pid int) {
	requireNoError(c.t, syscall.Kill(pid, syscall.SIGTERM))
}

func (c *runningCommand) sendDrain() {
	requireNoError(c.t, c.Stream.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Drain{Drain: &protocol.Drain{}}}))
}

func (c *runningCommand) waitUntilReaped() {
	poll.Until(c.t, "the command is reaped", func() bool { return syscall.Kill(c.pid, 0) != nil })
}

// waitForPluginSignal gives the plugin time to handle a signal, which it does not acknowledge.
func waitForPluginSignal() { time.Sleep(200 * time.Millisecond) }

func (c *runningCommand) expectResult(outcome protocol.Outcome, interrupted bool) {
	c.t.Helper()
	if result := c.Results()[0]; result.Outcome != outcome || result.Interrupted != interrupted {
		c.t.Errorf("got %v, expected %s with interrupted=%t", result, outcome, interrupted)
	}
}

func runInBothModes(t *testing.T, name string, test func(t *testing.T, isPersistent bool)) {
	for _, isPersistent := range []bool{false, true} {
		t.Run(fmt.Sprint(name, " persistent=", isPersistent), func(t *testing.T) {
			t.Parallel()
			test(t, isPersistent)
		})
	}
}

func TestSIGTERMToEveryProcessInterruptsTheJob(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{
		`:`, `trap 'exit 1' TERM`, `trap 'exit 64' TERM`, `trap 'exit 0' TERM`,
		`trap 'echo "{\"id\":\"i\",\"error\":\"stopped\"}"; exit 1' TERM`,
	} {
		runInBothModes(t, setup, func(t *testing.T, isPersistent bool) {
			c := startCommand(t, isPersistent, setup, ":")
			c.sendSIGTERM(c.PID)
			waitForPluginSignal()
			c.sendSIGTERM(c.pid)
			c.waitUntilReaped()
			c.sendDrain()
			c.expectResult(protocol.Outcome_OUTCOME_FAILED, true)
		})
	}
}

func TestCommandThatDiesBeforeThePluginIsSignalledIsInterrupted(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{`:`, `trap 'exit 143' TERM`} {
		runInBothModes(t, setup, func(t *testing.T, isPersistent bool) {
			c := startCommand(t, isPersistent, setup, ":")
			c.sendSIGTERM(c.pid)
			c.waitUntilReaped()
			c.sendSIGTERM(c.PID)
			c.sendDrain()
			c.expectResult(protocol.Outcome_OUTCOME_FAILED, true)
		})
	}
}

func TestOtherEndingsAreNotInterruptions(t *testing.T) {
	t.Parallel()
	runInBothModes(t, "SIGTERM with no shutdown", func(t *testing.T, isPersistent bool) {
		c := startCommand(t, isPersistent, ":", ":")
		c.sendSIGTERM(c.pid)
		c.expectResult(protocol.Outcome_OUTCOME_FAILED, false)
	})
	runInBothModes(t, "own failure during a drain", func(t *testing.T, isPersistent bool) {
		c := startCommand(t, isPersistent, ":", "exit 1")
		c.sendDrain()
		waitForPluginSignal()
		c.releaseCommand()
		c.expectResult(protocol.Outcome_OUTCOME_FAILED, false)
	})
	runInBothModes(t, "success that ignores SIGTERM", func(t *testing.T, isPersistent bool) {
		c := startCommand(t, isPersistent, `trap '' TERM`, `echo '{"id":"i"}'`)
		c.sendSIGTERM(c.PID)
		c.sendSIGTERM(c.pid)
		c.sendDrain()
		waitForPluginSignal()
		c.releaseCommand()
		c.expectResult(protocol.Outcome_OUTCOME_DONE, false)
	})
}

func TestLackOfDescriptorsInterruptsTheJob(t *testing.T) {
	t.Parallel()
	p := protocoltest.Launch(t, protocoltest.Command()).Run(settings{"any_command": true}, 1)
	runInProcess(p, "true")
	var original unix.Rlimit
	requireNoError(t, unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, nil, &original))
	requireNoError(t, unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: original.Max}, nil))
	if result := runInProcess(p, "true"); !result.Interrupted || !strings.Contains(string(result.Error), "too many open files") {
		t.Errorf("got %v, expected an interruption", result)
	}
	requireNoError(t, unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, &original, nil))
	if result := runInProcess(p, "true"); result.Outcome != protocol.Outcome_OUTCOME_DONE {
		t.Errorf("with the limit restored: got %v", result)
	}
}
