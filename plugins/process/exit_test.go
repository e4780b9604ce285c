package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/oomkill"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shellSettings runs script for each job, or for the first job of a persistent command.
func shellSettings(isPersistent bool, script string, args ...string) settings {
	if isPersistent {
		script = "read -r line; " + script
	}
	return settings{"command": shell(script, args...), "persistent": isPersistent}
}

func TestErrorHasTheEndOfBothStreams(t *testing.T) {
	t.Parallel()
	const printBoth = `printf out; printf err >&2; `
	for script, expected := range map[string]string{
		`echo "Order 77 has no customer"; exit 1`: "code 1: Order 77 has no customer",
		printBoth + `exit 1`:                      "code 1: stdout: out\nstderr: err",
		printBoth + `kill -SEGV $$`:               "(SIGSEGV): stdout: out\nstderr: err",
		printBoth + `kill -KILL $$`:               "(SIGKILL): stdout: out\nstderr: err",
		printBoth + `exec >&- 2>&-; exit 1`:       "code 1: stdout: out\nstderr: err",
		printBoth + `cat <&3 & exit 1`:            "code 1: stdout: out\nstderr: err",
		`seq 3000; echo err >&2; exit 1`:          "3000\nstderr: err",
	} {
		for _, isPersistent := range []bool{false, true} {
			t.Run(fmt.Sprint(script, " persistent=", isPersistent), func(t *testing.T) {
				// A background child that reads the FIFO holds the pipes until the test ends.
				fifo := filepath.Join(t.TempDir(), "fifo")
				requireNoError(t, unix.Mkfifo(fifo, 0o600))
				writer, err := os.OpenFile(fifo, os.O_RDWR, 0)
				requireNoError(t, err)
				defer writer.Close()
				plugin := sdktest.Start(t, New(), sdktest.Config{Settings: shellSettings(isPersistent, `ulimit -c 0; exec 3<"$0"; `+script, fifo)})
				expect.Result(t, plugin.Run(sdk.Job{}), "failed "+expected)
			})
		}
	}
}

func TestBinaryOutputLeavesBothEndsInAStoredError(t *testing.T) {
	plugin := open(t, shellSettings(false, `head -c 9000 /dev/zero; echo out; (head -c 9000 /dev/zero; echo err) >&2; exit 1`))
	message := plugin.Run(sdk.Job{}).Error
	if len(message) > job.MaxErrorBytes || !strings.Contains(message, "out\nstderr: ") || !strings.HasSuffix(message, "err") {
		t.Errorf("the error has %d bytes: %q", len(message), message)
	}
}

func TestCancelledCommandFailsWithItsOutputWhateverItsExitCode(t *testing.T) {
	t.Parallel()
	for _, isPersistent := range []bool{false, true} {
		for _, exitCode := range []string{"0", "64"} {
			ready := filepath.Join(t.TempDir(), "ready")
			s := shellSettings(isPersistent, `trap 'echo cleaned; exit $1' TERM; : >"$0"; while :; do sleep 0.02; done 2>&-`, ready, exitCode)
			s["permanent_exit_codes"] = []int{64}
			result := sdktest.Start(t, New(), sdktest.Config{Settings: s}).RunContext(whenExists(t, ready), sdk.Job{})
			expect.Result(t, result, "failed code "+exitCode+": cleaned")
		}
	}
}

func TestRunningCommandReportsItsOutputTail(t *testing.T) {
	t.Parallel()
	for _, isPersistent := range []bool{false, true} {
		s := shellSettings(isPersistent, `printf out; printf err >&2; exec sleep 600 >&- 2>&-`)
		p := protocoltest.Launch(t, protocoltest.Command()).Run(s, 1)
		_, tickets := p.Send(protocoltest.Never, &protocol.Job{})
		// Receive fails the test if no such note comes.
		for found := false; !found; {
			for _, note := range p.Receive().Notes {
				found = found || string(note.GetOutputTail()) == "stdout: out\nstderr: err"
			}
		}
		p.Cancel(tickets[0])
		p.Results()
	}
}

func TestSIGKILLIsOutOfMemoryOnlyIfTheOOMKillerActed(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	vmstat := filepath.Join(root, "proc", "vmstat")
	requireNoError(t, os.Mkdir(filepath.Dir(vmstat), 0o700))
	requireNoError(t, os.WriteFile(vmstat, []byte("oom_kill 1\n"), 0o600))
	e := &executor{oom: oomDetector{counter: oomkill.FindCounterIn(os.DirFS(root))}}
	plugin := sdktest.Start(t, e, sdktest.Config{Settings: settings{"any_command": true}})
	for _, step := range []struct {
		line     string
		expected bool
	}{
		{`kill -KILL $$`, false},
		{`echo oom_kill 2 >"$VMSTAT"; kill -KILL $$`, true},
		{`kill -KILL $$`, false},
		{`echo oom_kill 3 >"$VMSTAT"; exit 137`, true},
		{`echo oom_kill 4 >"$VMSTAT"; exit 1`, false},
	} {
		result := plugin.Run(expect.Job(t, client.Command{Line: step.line, Env: map[string]string{"VMSTAT": vmstat}}))
		if result.Outcome != sdktest.Failed || result.OutOfMemory != step.expected {
			t.Errorf("%s: got %+v, expected OutOfMemory=%t", step.line, result, step.expected)
		}
	}
}
