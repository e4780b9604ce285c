package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func fromCheckout(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return absolute
}

func TestAScaffoldedPluginBuildsPassesItsTestAndRunsAJob(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	f.CLI("plugin", "new", "greeter", "--sdk-path", fromCheckout(t, "."))
	f.Dir = f.Path("greeter")
	// With the flags of this test's own build, the build cache has every dependency.
	flags := []string{"-ldflags=-w"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	for verb, expected := range map[string]string{"build": "", "test": "ok  \texample.com/greeter"} {
		cmd := exec.Command("go", append([]string{verb}, flags...)...)
		cmd.Dir, cmd.Env = f.Dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", verb, err, output)
		}
		wantContains(t, string(output), expected)
	}

	id := strings.TrimSpace(f.CLI("enqueue", "greeter", `{"name": "world"}`, "--kind", "greet", "--keep", "1h"))
	f.Drain()
	wantContains(t, f.CLI("jobs", "show", "greeter", id, "--json"), `"state":"done"`, `"Good morning, world"`)
	want(t, "the bare plugin's result", f.CLI("plugin", "exec", "./greeter", `{"name": "you"}`, "--kind", "greet"), `"Hello, you"`)
	wantContains(t, f.CLI("plugin", "list", "greeter"), "Kinds: greet", "What to say.")
}

func pythonFleet(t *testing.T) *harness.Fleet {
	return harness.NewFleet(t, harness.SQLite, harness.Setup{More: builtin("python", fromCheckout(t, "examples/plugins/python/plugin.py"),
		"workers = 1\nenv = { PYTHONDONTWRITEBYTECODE = \"1\" }", `greeting = "Hi"`)})
}

func TestThePythonPluginPassesTheCheck(t *testing.T) {
	t.Parallel()
	f := pythonFleet(t)
	report := f.CLI("plugin", "check", "python", "--timeout", poll.Timeout.String(), "--slow-job", `{"payload": {"name": "x", "wait": 600}}`)
	wantContains(t, report, "journals what it sends", "stops a job when asked", "ends cleanly")
	_, stderr, code := f.Try("plugin", "exec", "python", "--set", "greeting=")
	want(t, "the exit code", code, 2)
	wantContains(t, stderr, "greeting: cannot be empty")
}

func TestThePythonPluginRunsJobs(t *testing.T) {
	t.Parallel()
	f := pythonFleet(t)
	ids := f.Add(
		job.Job{Queue: "python", Payload: []byte(`{"name": "slow", "wait": 600}`), Timeout: 2 * time.Second, MaxAttempts: 1},
		job.Job{Queue: "python", Payload: []byte(`[]`)},
		job.Job{Queue: "python", Payload: []byte(`{"name": "raises", "wait": 1e300}`), MaxAttempts: 1},
		job.Job{Queue: "python", Payload: []byte(`{"name": "world"}`), Keep: time.Hour},
	)
	// Enough quick jobs to be sent in windows.
	f.Add(slices.Repeat([]job.Job{{Queue: "python", Payload: []byte(`{"name": "many"}`), MaxAttempts: 1}}, 200)...)
	wantContains(t, f.Drain("--queue", "python").Log(), "done=201")
	wantDeath(t, f.AwaitDead("python", ids[0]), job.CauseTimeout, 1, "timed out after 2s")
	wantDeath(t, f.AwaitDead("python", ids[1]), job.CauseError, 1, "the payload must be like")
	wantDeath(t, f.AwaitDead("python", ids[2]), job.CauseError, 1, "OverflowError")
	want(t, "the result", string(f.AwaitState("python", ids[3], job.Done).Status.Result), "Hi, world")
}

func TestAHostRunsOnlyThePinnedBytes(t *testing.T) {
	t.Parallel()
	const pinned = "#!/bin/sh\nexec ./testplugin\n"
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	f.Write("pinned", pinned)
	f.Configure(harness.Setup{More: builtin("pinned", "./pinned", fmt.Sprintf("sha256 = %q\nworkers = 1", sum([]byte(pinned))),
		fmt.Sprintf("ledger = %q\nbroken = %q", f.Path("ledger"), f.Path("broken")))})
	host := f.Start("--queue", "pinned")

	f.Write("pinned", "#!/bin/sh\ntouch ran\nexec ./testplugin\n")
	f.AwaitDead("pinned", f.Add(job.Job{Queue: "pinned", Payload: script.Script{Crash: true}.Payload(), MaxAttempts: 1})[0])
	waiting := f.Add(job.Job{Queue: "pinned", Payload: script.Script{}.Payload(), Keep: time.Hour})[0]
	reload(t, host, "not the one that is pinned")
	_, stderr, code := f.Try("run", "--queue", "pinned")
	want(t, "a new host's exit code", code, 2)
	wantContains(t, stderr, "hostler.hcl:", "not the one that is pinned")

	want(t, "attempts", f.AwaitState("pinned", waiting, job.Done).Status.Attempts, 1)
	if _, err := os.Stat(f.Path("ran")); err == nil {
		t.Error("the changed plugin was run")
	}
	host.Stop()
}

func TestAHostSaysWhyAPluginDoesNotStart(t *testing.T) {
	t.Parallel()
	for says, test := range map[string]struct {
		plugin, script string
		// fatal is a mistake that no waiting would mend.
		fatal bool
	}{
		"is missing":         {plugin: "./absent", fatal: true},
		"is not executable":  {plugin: "./text", fatal: true},
		"is not a plugin":    {plugin: "/bin/sh", script: "exit"},
		"is silent":          {plugin: "/bin/sh", script: "exec sleep 600"},
		"upgrade the host":   {plugin: "/bin/sh", script: "echo '1|2|unix|unused|grpc'"},
		"upgrade the plugin": {plugin: "/bin/sh", script: "echo '1|0|unix|unused|grpc'"},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: builtin("bad", test.plugin, fmt.Sprintf(`args = ["-c", %q]`, test.script), "")})
			f.Must(os.WriteFile(f.Path("text"), nil, 0o600))
			// With nothing to do, the host makes only the one try.
			host := f.Launch("--queue", "bad", "--drain")
			if code := host.Wait(); test.fatal {
				want(t, "the exit code", code, 2)
			}
			wantContains(t, host.Log(), says)
		})
	}
}
