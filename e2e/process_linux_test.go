package e2e_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const listenOnAnyPort = "host {\nlisten = \"127.0.0.1:0\"\n}\n"

func getHTTPStatus(t *testing.T, host *harness.Host, path string) int {
	t.Helper()
	client := http.Client{Timeout: poll.Timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + getListenAddress(host) + path)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func getListenAddress(host *harness.Host) string {
	host.AwaitLog("listening: address=")
	_, rest, _ := strings.Cut(host.Log(), "listening: address=")
	return strings.Fields(rest)[0]
}

// runShellJob returns the output of a script that runs on a queue from declareShellQueue.
func runShellJob(f *harness.Fleet, queue, source string) string {
	id := f.Add(job.Job{Queue: queue, Payload: []byte(source), Keep: time.Hour})[0]
	return string(f.AwaitState(queue, id, job.Done).Status.Result)
}

func declareShellQueue(name, settings string) string {
	return builtin(name, "process", settings, `command = ["sh"]`)
}

func TestAFullTempDirCostsNoJobAnAttempt(t *testing.T) {
	t.Parallel()
	if !enterMountNamespace(t) {
		return
	}
	tempDir, fill := mountTempDir(t)
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 2\nrotate {\nmax_jobs = 10\n}", Queue: "max_attempts = 1", More: listenOnAnyPort})
	f.Env = []string{"TMPDIR=" + tempDir}

	fill()
	host := f.Start()
	var ids []string
	for round := range 2 { // full at the host's start, then while it runs
		if round > 0 {
			fill()
		}
		ids = append(ids, f.DoMany(100, script.Script{})...)
		host.AwaitLog("no space left on device")
		poll.Until(t, "/readyz fails", func() bool { return getHTTPStatus(t, host, "/readyz") == http.StatusServiceUnavailable })
		time.Sleep(time.Second) // for jobs to be charged, if any would be
		must(t, os.Remove(tempDir+"/ballast"))
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		poll.Until(t, "/readyz succeeds", func() bool { return getHTTPStatus(t, host, "/readyz") == http.StatusOK })
	}
	host.Stop()
	f.WantRanOnce(ids...)
}

func TestAJobThatWritesToAFullTempDirIsChargedOnlyIfItFilledIt(t *testing.T) {
	t.Parallel()
	if !enterMountNamespace(t) {
		return
	}
	tempDir, fill := mountTempDir(t)
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: builtin("commands", "process", "", "any_command = true")})
	f.Env = []string{"TMPDIR=" + tempDir}
	host := f.Start()
	addCommand := func(script string) string {
		return f.Add(job.Job{Queue: "commands", MaxAttempts: 1, Payload: fmt.Appendf(nil, `{"command":["sh","-c",%q]}`, script)})[0]
	}

	writer := addCommand("touch started; until test -e go; do sleep 0.05; done; head -c 200000 /dev/zero > " + tempDir + "/output")
	poll.Until(t, "the command runs", func() bool { return exists(f.Path("started")) })
	fill()
	f.Write("go", "")
	host.AwaitLog("job interrupted")
	must(t, os.Remove(tempDir+"/ballast"))
	host.AwaitLog("job done: queue=commands id=" + writer)

	filler := addCommand("cat /dev/zero > " + tempDir + "/large; status=$?; rm " + tempDir + "/large; exit $status")
	wantDeath(t, f.AwaitDead("commands", filler), job.CauseError, 1, "No space left on device")
	host.Stop()
}

// mountTempDir returns a small file system, and a function that fills it with the file "ballast".
func mountTempDir(t *testing.T) (path string, fill func()) {
	path, err := os.MkdirTemp("/tmp", "full") // a host ignores a TMPDIR as long as t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, os.Remove(path)) })
	return path, mountSmallDisk(t, path)
}

func TestAHostRunsTheAcceptedPluginUntilAReloadSucceeds(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "rotate {\nmax_jobs = 1\n}", Queue: "max_attempts = 1"})
	host := f.Start()

	f.Write("testplugin", "#!/bin/sh\nexit 1\n")
	reload(t, host, "reload refused")
	ids := f.DoMany(4, script.Script{})
	f.AwaitEnded(ids...)

	f.Write("testplugin", "#!/bin/sh\ntouch new-release\nexec "+harness.Binary(t, "testplugin")+"\n")
	ids = append(ids, f.DoMany(4, script.Script{})...)
	f.AwaitEnded(ids...)
	want(t, "the new build ran before a reload", exists(f.Path("new-release")), false)
	reload(t, host, "host reloaded")
	want(t, "the new build ran after a reload", exists(f.Path("new-release")), true)
	host.Stop()
	f.WantRanOnce(ids...)
}

func TestAPythonPluginImportsItsSiblingsAfterItsFileIsDeleted(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	for _, name := range []string{"plugin.py", "executor_pb2.py"} {
		f.Write(name, readText(t, "../examples/plugins/python/"+name))
	}
	f.Configure(harness.Setup{More: builtin("python", "./plugin.py", "dir = \"/\"\nrotate {\nmax_jobs = 1\n}", "")})
	host := f.Start("--queue", "python")
	f.Remove("plugin.py")
	for range 3 {
		wantContains(t, runShellJob(f, "python", `{"name": "world"}`), ", world")
	}
	host.Stop()
}

func TestABlockedStderrStopsNoWorkAndNoShutdown(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: declareShellQueue("shell", "")})
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	defer writer.Close()
	must(t, writer.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	_, _ = writer.Write(make([]byte, 2<<20)) // fills the pipe, which nothing reads
	start := func(args ...string) (*exec.Cmd, func() int) {
		cmd := f.Command(args...)
		cmd.Stderr = writer
		exited, err := testserver.StartTied(cmd)
		must(t, err)
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		return cmd, func() int {
			select {
			case <-exited:
			case <-time.After(poll.Timeout):
				t.Fatalf("hostler %q did not exit", args)
			}
			return cmd.ProcessState.ExitCode()
		}
	}
	_, waitForInvalidHost := start("run", "--queue", "undeclared")
	host, waitForHost := start("run")

	// The job writes 2 MB to the plugin's own stderr, which is more than the log buffers.
	const noisy = `head -c 2000000 /dev/zero | tr '\0' x >/proc/$PPID/fd/2; echo finished`
	wantContains(t, runShellJob(f, "shell", noisy), "finished")
	running := f.Do(script.Script{Sleep: time.Hour})
	f.AwaitRun(running, 1)
	must(t, host.Process.Signal(syscall.SIGTERM))
	must(t, host.Process.Signal(syscall.SIGINT))
	want(t, "the exit code", waitForHost(), 0)
	want(t, "attempts of the released job", f.AwaitState(harness.Queue, running, job.Ready).Status.Attempts, 0)
	want(t, "the exit code after an error", waitForInvalidHost(), 2)
}

func TestIdleConnectionsBlockNeitherHealthChecksNorWorkers(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "rotate {\nmax_jobs = 1\n}", More: listenOnAnyPort})
	f.Write("limited", "#!/bin/sh\nulimit -n 1024\nexec "+harness.Binary(t, "hostler")+` "$@"`)
	f.Program = f.Path("limited")
	host := f.Start()
	address := getListenAddress(host)
	for index := range 2000 {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer conn.Close()
		if index%2 == 0 { // after a request, only the idle timeout would close it
			fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
		}
	}
	want(t, "/healthz", getHTTPStatus(t, host, "/healthz"), http.StatusOK)
	f.AwaitEnded(f.DoMany(4, script.Script{})...)
	want(t, "descriptors ran out", strings.Contains(host.Log(), "too many open files"), false)
}

func TestAJobFindsNoSecretInTheProcFilesOfItsHostOrOtherPlugins(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	configure := func(revision int) {
		f.Configure(harness.Setup{More: "variable \"key\" {\ndefault = \"\"\n}\n" + declareShellQueue("other", "") +
			declareShellQueue("owner", fmt.Sprintf(`env = { A = env("HOST_KEY", ""), B = var.key, REVISION = "%d" }`, revision))})
	}
	configure(1)
	f.Env = []string{"HOST_KEY=hunter2-env"}
	host := f.Start("--var", "key=hunter2-var")
	configure(2)
	reload(t, host, "host reloaded")
	want(t, "the values after a reload", runShellJob(f, "owner", `printf %s "$A $B $REVISION"`), "hunter2-env hunter2-var 2")

	var paths []string
	for _, pid := range append(host.Descendants(), host.PID) {
		paths = append(paths, fmt.Sprintf("/proc/%d/environ /proc/%[1]d/cmdline", pid))
	}
	visible := runShellJob(f, "other", "cat "+strings.Join(paths, " ")+` 2>/dev/null | tr -s '\0' ' '`)
	wantContains(t, visible, "--var key=***********", "hostler-shim owner")
	want(t, "a secret is visible", strings.Contains(visible, "hunter2"), false)
}

func TestAPausedHostStaysPausedWhenSystemdStopsIt(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	host := f.Start()
	f.AwaitRun(f.Do(script.Script{Await: f.Path("go")}), 1)
	host.Signal(syscall.SIGUSR2)
	host.AwaitLog("host paused")
	host.Signal(syscall.SIGTERM)
	host.Signal(syscall.SIGCONT)
	host.AwaitLog("host draining")
	time.Sleep(500 * time.Millisecond) // longer than a resume is delayed
	f.Write("go", "")
	host.AwaitSuccess()
	want(t, "the host resumed", strings.Contains(host.Log(), "host resumed"), false)
}

func TestTheSystemdUnitRestartsACrashButNotAnInvalidConfiguration(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	var preventedStatus string
	for lines := bufio.NewScanner(strings.NewReader(readText(t, "../packaging/hostler.service"))); lines.Scan(); {
		switch key, value, _ := strings.Cut(lines.Text(), "="); {
		case key == "RestartPreventExitStatus":
			preventedStatus = value
		case key == "Environment" && !strings.HasPrefix(value, "HOSTLER_CONFIG="):
			f.Env = append(f.Env, value)
		}
	}
	host := f.Start()
	host.Signal(syscall.SIGABRT) // as the watchdog does
	want(t, "a crash prevents the restart", fmt.Sprint(host.Wait()) == preventedStatus, false)

	f.Write("hostler.hcl", "queue {")
	_, _, code := f.Try("run")
	want(t, "the exit code for an invalid configuration", fmt.Sprint(code), preventedStatus)
}
