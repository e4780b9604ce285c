package plugintool

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/job"
)

func TestMain(m *testing.M) {
	launch.Init(map[string]func(){"flawed": serveFlawed, "sample": serveSample})
	m.Run()
}

func bare(plugin string, args ...string) config.Executor {
	e := must(Bare(plugin))
	e.Args, e.Env = args, map[string]string{"GORACE": "atexit_sleep_ms=0"}
	return e
}

var slow = &job.Job{Kind: "slow"}

func TestSoundPluginsPass(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		executor config.Executor
		slow     *job.Job
		skipped  []string
	}{
		"the SDK":                 {bare("sample"), slow, nil},
		"the flawed one, mended":  {bare("flawed", "none"), slow, nil},
		"one that declares least": {bare("flawed", "plain"), nil, []string{"windows", "deadline", "concurrent"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			findings := slices.Collect(Check(t.Context(), test.executor, CheckOptions{SlowJob: test.slow}))
			if len(findings) != len(checks) {
				t.Errorf("only %d checks ran", len(findings))
			}
			for _, f := range findings {
				if f.Verdict == Broken || (f.Verdict == Skipped) != slices.Contains(test.skipped, f.Check) {
					t.Errorf("%+v", f)
				}
			}
		})
	}
}

// wantFailure runs one check. Only a failure that is a silence gets little patience,
// so that a busy machine cannot turn one failure into another.
func wantFailure(t *testing.T, e config.Executor, name string, slow *job.Job, want string) {
	t.Helper()
	c := &checker{Patience: time.Minute, SlowJob: slow, executor: e, launcher: launch.New(nil)}
	defer c.launcher.Close()
	switch {
	case strings.Contains(want, "silent"):
		c.launcher.HandshakeTimeout = moment
	case strings.Contains(want, "within"):
		c.Patience = moment
	}
	finding := c.try(t.Context(), checks[0])
	if i := slices.IndexFunc(checks, func(c check) bool { return c.name == name }); i > 0 {
		finding = c.try(t.Context(), checks[i])
	}
	if finding.Verdict != Broken || !strings.Contains(finding.Detail, want) {
		t.Errorf("want a failure that says %q, got %+v", want, finding)
	}
}

func TestEveryCheckCanFail(t *testing.T) {
	t.Parallel()
	tests := []struct {
		check, flaw string
		slow        *job.Job
		want        string
	}{
		{"handshake", "Describe fails", nil, "failed to describe itself: no idea"},
		{"describe", "bad description", nil, `default_jobs_per_process is 3, but max_jobs_per_process allows 2
setting "a b" has a name that cannot be written in HCL
setting "size" has the type "int", which is not one of HCL's such as string, number, bool or list(string)
setting "size" is declared twice
setting "word" has a default that is not JSON`},
		{"configure", "refuses settings", nil, "not these"},
		{"configure", "cannot get ready", nil, "failed to get ready: no database"},
		{"results", "crashes", nil, "panic: boom"},
		{"results", "no answer", nil, "no result for ticket 1 within"},
		{"results", "no result", nil, "ended a window without a result"},
		{"results", "two results", nil, "second result for ticket 1"},
		{"results", "wrong ticket", nil, "unknown ticket 51"},
		{"results", "no outcome", nil, "unknown outcome 0"},
		{"results", "huge output", nil, "an output of 2097152 bytes"},
		{"results", "bad follow-up", nil, `queue "elsewhere" is not among`},
		{"results", "no end", nil, "within"},
		{"results", "wrong end", nil, "ended window 8"},
		{"results", "stray note", nil, "note for the unknown ticket 99"},
		{"large", "small messages", nil, "larger than max"},
		{"windows", "no journal", nil, "journal has 0 of the window's 5 results"},
		{"windows", "out of order", nil, "ticket 5 out of turn"},
		{"windows", "journal differs", nil, "and sent another"},
		{"deadline", "ignores the deadline", nil, "after its window's deadline"},
		{"deadline", "no back", nil, "neither a result nor a back"},
		{"cancel", "dies of an unknown Cancel", nil, "exited with status 3"},
		{"cancel", "ignores Cancel", slow, "after Cancel: plugin sent no result for ticket 1 within"},
		{"cancel", "journals late", slow, "did not journal the start of a running job within"},
		{"drain", "leaves at Drain", nil, "after Drain"},
		{"concurrent", "drops shared jobs", nil, "no result for ticket 2 within"},
		{"concurrent", "one at a time", slow, "no result for ticket 2 within"},
		{"signals", "dies of SIGINT", nil, "signal 2 (SIGINT)"},
		{"signals", "dies of SIGTERM", nil, "signal 15 (SIGTERM)"},
		{"exit", "never ends", nil, "the host had closed, within"},
		{"exit", "fails at the end", nil, "cannot flush"},
		{"exit", "exits badly", nil, "exited with status 3"},
	}
	tested := map[string]bool{}
	for _, test := range tests {
		tested[test.check] = true
		t.Run(test.flaw, func(t *testing.T) {
			t.Parallel()
			wantFailure(t, bare("flawed", test.flaw), test.check, test.slow, test.want)
		})
	}
	if len(tested) != len(checks) {
		t.Errorf("only these checks are made to fail: %v", tested)
	}
}

func TestAFileThatIsNoPluginIsNamedForWhatItIs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell := func(script string) config.Executor { return bare("/bin/sh", "-c", script+"; exec sleep 600") }
	if err := os.WriteFile(filepath.Join(dir, "text"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, e := range map[string]config.Executor{
		"is missing":         bare(dir + "/absent"),
		"is not executable":  bare(dir + "/text"),
		"is not a plugin":    shell("exit"),
		"is silent":          shell("true"),
		"upgrade the host":   shell("echo '1|2|unix|unused|grpc'"),
		"upgrade the plugin": shell("echo '1|0|unix|unused|grpc'"),
	} {
		wantFailure(t, e, "handshake", nil, want)
	}
}

func TestCheckingStopsWhereTheRestWouldOnlyRepeatTheFailure(t *testing.T) {
	t.Parallel()
	findings := slices.Collect(Check(t.Context(), bare("flawed", "refuses settings"), CheckOptions{}))
	if last := findings[len(findings)-1]; last.Check != "configure" || last.Verdict != Broken {
		t.Errorf("got %+v", findings)
	}
}
