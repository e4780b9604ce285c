package e2e_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// declareScript declares an executor and a queue called name, which run name.sh with one attempt.
func declareScript(name, settings string, isPersistent bool) string {
	return fmt.Sprintf("executor %q {\nplugin = \"process\"\nworkers = 1\n%s\nconfig {\ncommand = [\"sh\", \"%s.sh\"]\npersistent = %t\n}\n}\n",
		name, settings, name, isPersistent) + queueOn(name, name, "max_attempts = 1")
}

// startTrappingCommands starts a host with one running command for each entry of traps, which
// gives the action for SIGTERM. Names that start with "persistent" are persistent commands.
// Each job's id is its queue's name.
func startTrappingCommands(t *testing.T, drainTimeout string, traps map[string]string) (*harness.Fleet, *harness.Host) {
	blocks := fmt.Sprintf("host {\ndrain_timeout = %q\n}\n", drainTimeout)
	for name := range traps {
		blocks += declareScript(name, `kill_grace = "3s"`, strings.HasPrefix(name, "persistent"))
	}
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 1", More: blocks})
	for name, action := range traps {
		f.Write(name+".sh", fmt.Sprintf("read -r line\ntrap '%s' TERM\n: >%s.started\nwhile :; do sleep 0.1; done", action, name))
		f.Add(job.Job{Queue: name, ID: name})
	}
	host := f.Start()
	for name := range traps {
		poll.Until(t, name+" has started", func() bool {
			_, err := os.Stat(f.Path(name + ".started"))
			return err == nil
		})
	}
	return f, host
}

func expectReleased(t *testing.T, f *harness.Fleet, name string) {
	t.Helper()
	info, err := f.Job(t.Context(), name, name)
	f.Must(err)
	if info.State != job.Ready || info.Status.Attempts != 0 || info.Status.Lost != 0 || info.Status.Interruptions != 1 {
		t.Errorf("job %s is %s with %+v, expected it to be ready after one interruption", name, info.State, info.Status)
	}
}

func TestCommandsGetSIGTERMBeforeDrainTimeoutEnds(t *testing.T) {
	t.Parallel()
	const recordSignal = `: >"$0.terminated"; `
	traps := map[string]string{
		"succeeds": recordSignal + "exit 0", "fails": recordSignal + "exit 1", "continues": recordSignal + ":",
		"persistent_exits": recordSignal + "exit 0", "persistent_replies": recordSignal + `echo "{\"id\":\"persistent_replies\"}"`,
	}
	f, host := startTrappingCommands(t, "4s", traps)
	descendants := host.Descendants()
	host.Stop()

	if harness.Alive(descendants...) {
		t.Error("a process outlived the host")
	}
	for name := range traps {
		if _, err := os.Stat(f.Path(name + ".sh.terminated")); err != nil {
			t.Errorf("%s got no SIGTERM: %v", name, err)
		}
		if name == "persistent_replies" {
			f.AwaitState(name, name, job.Done)
		} else {
			expectReleased(t, f, name)
		}
	}
}

func TestSIGTERMToEveryProcessReleasesCommandsUncharged(t *testing.T) {
	t.Parallel()
	traps := map[string]string{"dies": "-", "fails": "exit 1", "cleans": "sleep 1; exit 0", "persistent_dies": "-", "persistent_fails": "exit 1"}
	f, host := startTrappingCommands(t, "1h", traps)
	for _, pid := range append(host.Descendants(), host.PID) {
		_ = syscall.Kill(pid, syscall.SIGTERM) // A sleep may have exited already.
	}
	host.AwaitSuccess()
	for name := range traps {
		expectReleased(t, f, name)
	}
}

func TestCommandsFollowASwappedDirectoryLink(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 1"})
	deployRelease := func(name string) {
		f.Must(os.Mkdir(f.Path(name), 0o700))
		f.Write(name+"/once.sh", "printf "+name)
		f.Write(name+"/persistent.sh", `while read -r line; do echo "$line" | sed 's/.*\("id":"[^"]*"\).*/{\1,"result_text":"`+name+`"}/'; done`)
		f.Must(os.Symlink(name, f.Path("next")))
		f.Must(os.Rename(f.Path("next"), f.Path("current")))
	}
	deployRelease("old")
	f.Configure(harness.Setup{
		Executor: "workers = 1", More: declareScript("once", `dir = "current"`, false) + declareScript("persistent", `dir = "current"`, true),
	})
	expectRelease := func(queue, expected string) {
		t.Helper()
		if release := f.CLI("enqueue", queue, "x", "--wait"); release != expected {
			t.Errorf("queue %s ran the release %q, expected %q", queue, release, expected)
		}
	}
	host := f.Start()
	expectRelease("once", "old")
	expectRelease("persistent", "old")

	deployRelease("new")
	f.Must(os.RemoveAll(f.Path("old")))
	expectRelease("once", "new")
	host.Signal(syscall.SIGHUP)
	poll.Until(t, "the persistent command is replaced", func() bool { return f.CLI("enqueue", "persistent", "x", "--wait") == "new" })
	expectRelease("once", "new")
	host.Stop()
}

func TestTruncatedResultIsFlaggedAndReported(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 1", More: declareScript("zeros", "", false)})
	f.Write("zeros.sh", `head -c "$(cat)" /dev/zero`)
	host := f.Start()
	for size, expected := range map[int]bool{job.MaxResult: false, job.MaxResult + 1: true} {
		id := strconv.Itoa(size)
		for _, args := range [][]string{{"enqueue", "zeros", id, "--id", id, "--wait"}, {"plugin", "exec", "zeros", id}} {
			stdout, stderr, code := f.Try(args...)
			if code != 0 || stdout != strings.Repeat("\x00", job.MaxResult) || strings.Contains(stderr, "truncated") != expected {
				t.Errorf("%q exited with %d after printing %d bytes and %q", args, code, len(stdout), stderr)
			}
		}
		if shown := f.CLI("jobs", "show", "zeros", id, "--json"); strings.Contains(shown, `"result_truncated":true`) != expected {
			t.Errorf("after %d bytes of output: expected result_truncated=%t", size, expected)
		}
	}
	host.Stop()
}

func TestOutputSurvivesAKillOfTheWorker(t *testing.T) {
	t.Parallel()
	// The sleep lets the plugin report the output. $PPID is the plugin.
	const printOutput = "read -r line; trap '' TERM; printf out; printf err >&2; sleep 1; "
	tests := map[job.Cause]struct{ settings, ending string }{
		job.CauseTimeout: {"timeout = \"1s\"\nkill_grace = \"1s\"", "sleep 600"},
		job.CauseCrash:   {"", "kill -KILL $PPID"},
		job.CauseMemory:  {`kill_memory = "200MiB"`, "head -c 250000000 /dev/zero | tail | sleep 600"},
	}
	blocks := ""
	for cause, test := range tests {
		blocks += declareScript(string(cause), test.settings, cause == job.CauseCrash)
	}
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 1", More: blocks})
	for cause, test := range tests {
		f.Write(string(cause)+".sh", printOutput+test.ending)
		f.Add(job.Job{Queue: string(cause), ID: "a"})
	}
	host := f.Start()
	for cause := range tests {
		wantDeath(t, f.AwaitDead(string(cause), "a"), cause, 1, "stdout: out\nstderr: err")
	}
	host.Stop()
}
