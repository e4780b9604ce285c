package process

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

type settings = map[string]any

func TestMain(m *testing.M) {
	protocoltest.ServeIfAsked(Serve)
	os.Exit(m.Run())
}

func open(t *testing.T, s settings) *sdktest.Plugin {
	t.Parallel()
	return sdktest.Start(t, New(), sdktest.Config{Settings: s, Targets: []string{"next"}})
}

func shell(script string, args ...string) []string {
	return append([]string{"sh", "-c", script}, args...)
}

// whenExists returns a context that ends once a command has made the file.
func whenExists(t *testing.T, path string) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for _, err := os.Stat(path); err != nil && ctx.Err() == nil; _, err = os.Stat(path) {
			time.Sleep(5 * time.Millisecond)
		}
	}()
	return ctx
}

func TestBadSettingsAreRefused(t *testing.T) {
	expect.Refused(t, New, map[string]settings{
		"exactly one of":            {},
		"set exactly one":           {"command": []string{"true"}, "any_command": true},
		"prefix is empty":           {"prefix": []string{}},
		"persistent needs command":  {"any_command": true, "persistent": true},
		"must be between 1 and 255": {"any_command": true, "permanent_exit_codes": []int{0}},
		"find the command":          {"command": []string{"no-such-program"}},
	})
}

func TestPayloadReachesStdinUnchanged(t *testing.T) {
	plugin := open(t, settings{"command": []string{"cat"}})
	for _, payload := range []string{"", "\x00\xff 1.0\r\n", strings.Repeat("x", sdk.MaxResult)} {
		got := plugin.Run(sdk.Job{Payload: []byte(payload)})
		if expect.Result(t, got, "done "+payload); got.Retire {
			t.Error("a clean command retired its process")
		}
	}
}

func TestCommandLearnsOfItsJobAndNeedNotReadItsInput(t *testing.T) {
	plugin := open(t, settings{"command": shell(`printf %s "$HOSTLER_JOB_ID $HOSTLER_JOB_QUEUE $HOSTLER_JOB_KIND $HOSTLER_JOB_ATTEMPT"; echo hm >&2`)})
	got := plugin.Run(sdk.Job{ID: "i", Queue: "q", Kind: "k", Attempt: 3, Payload: make([]byte, 5<<20)})
	if expect.Result(t, got, "done i q k 3"); fmt.Sprint(got.Logs) != "[hm]" {
		t.Errorf("logged %q", got.Logs)
	}
}

func TestAnyCommand(t *testing.T) {
	plugin := open(t, settings{"any_command": true, "permanent_exit_codes": []int{64}})
	expect.Payloads(t, plugin, map[string]string{
		`{"command": "printf a | tr a b"}`:                      "done b",
		`{"command": "echo why >&2; exit 3"}`:                   "failed command exited with code 3: why",
		`{"command": "exit 64"}`:                                "permanent code 64",
		`{"command": "kill -9 $$"}`:                             "failed killed by signal 9 (SIGKILL)",
		`{"command": "seq 200000 >&2; exit 1"}`:                 "failed 199999\n200000",
		`{"command": ["no-such-program"]}`:                      "failed not found",
		`{"command": ["true"], "cwd": "/no/such"}`:              "failed cwd: stat /no/such",
		`{"command": ["printenv", "HOME"], "env":{"HOME":"h"}}`: "done h\n",
		``:                                       "permanent payload is empty",
		`ls`:                                     "permanent payload is not JSON",
		`{}`:                                     "permanent command is missing",
		`{"command": " "}`:                       "permanent command is empty",
		`{"command": ["rm", null]}`:              "permanent command must be a string or a list of strings",
		`{"command": ["a\u0000"]}`:               "permanent command holds a NUL",
		`{"command": "true", "cdw": "/"}`:        `permanent unknown field "cdw"`,
		`{"command": "true", "env": {"A": 1}}`:   "permanent env.A must be a string",
		`{"command": "true", "env": {"A=": ""}}`: "permanent env cannot set",
	})
	huge := client.Command{Args: []string{"true", strings.Repeat("x", 4<<20)}}
	expect.Result(t, plugin.Run(expect.Job(t, huge)), "permanent argument list too long")
	built := client.Command{Line: `printf %s "$A $PWD $(cat)"`, Dir: "/", Env: map[string]string{"A": "<&>"}, Input: "in"}
	expect.Result(t, plugin.Run(expect.Job(t, built)), "done <&> / in")
}

func TestPrefixTakesWordsAndNoShell(t *testing.T) {
	plugin := open(t, settings{"prefix": []string{"printf", "[%s]"}})
	expect.Payloads(t, plugin, map[string]string{
		`{"command": "a 'b c' \"d;e\" '' $HOME *"}`: "done [a][b c][d;e][][$HOME][*]",
		`{"command": "a; touch x"}`:                 "permanent shell operator",
		`{"command": "a > x"}`:                      "permanent shell operator",
		`{"command": "a 'b"}`:                       "permanent open quote",
		"{\"command\": \"`id`\"}":                   "done [`id`]",
		`{"command": "a", "env": {"PATH": "/tmp"}}`: `permanent unknown field "env"`,
	})
	expect.Result(t, plugin.Run(expect.Job(t, client.Command{Args: []string{"a b", ";"}})), "done [a b][;]")
}

func TestBackgroundChildDoesNotHoldUpItsJob(t *testing.T) {
	plugin := open(t, settings{"any_command": true})
	for _, line := range []string{"sleep 600 & printf $!", "sleep 600 >/dev/null 2>&1 & printf $!"} {
		got := plugin.Run(expect.Job(t, client.Command{Line: line}))
		pid, err := strconv.Atoi(string(got.Output))
		if err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil || got.Outcome != sdktest.Done || ownGroup && !got.Retire {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestCancelSendsSIGTERMAndIsNeverASuccess(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	plugin := open(t, settings{"command": shell(`trap 'printf cleaned; exit 0' TERM; : >"$0"; while :; do sleep 0.02; done`, ready)})
	got := plugin.RunContext(whenExists(t, ready), sdk.Job{})
	if expect.Result(t, got, "failed command was stopped"); string(got.Output) != "cleaned" || !got.Retire {
		t.Errorf("got %+v", got)
	}
}

// runInProcess runs one shell line through the plugin in a process of its own.
func runInProcess(p *protocoltest.Plugin, line string) *protocol.Result {
	p.Send(protocoltest.Never, &protocol.Job{Payload: fmt.Appendf(nil, `{"command": %q}`, line)})
	return p.Results()[0]
}

func TestHugeOutputIsCutInFlatMemory(t *testing.T) {
	t.Parallel()
	p := protocoltest.Launch(t, protocoltest.Command()).Run(settings{"any_command": true}, 1)
	before := expect.PeakMemory(t, p.PID)
	got := runInProcess(p, "head -c 200000000 /dev/zero; head -c 200000000 /dev/zero >&2")
	if got.Outcome != protocol.Outcome_OUTCOME_DONE || len(got.Output) != sdk.MaxResult || !got.OutputTruncated || bytes.Contains(got.Output, []byte(sdk.CutMark)) {
		t.Errorf("got %v with %d bytes: %s", got.Outcome, len(got.Output), got.Error)
	}
	if grown := expect.PeakMemory(t, p.PID) - before; grown > 100<<20 {
		t.Errorf("the plugin grew by %d MiB", grown>>20)
	}
}

func TestCommandInheritsNothingOfThePlugins(t *testing.T) {
	if !ownGroup {
		t.Skip("it reads /proc")
	}
	t.Parallel()
	cmd := protocoltest.Command()
	cmd.Path, cmd.Args = "/bin/sh", shell(`trap '' HUP INT QUIT PIPE TERM TSTP TTIN TTOU USR1; exec "$0"`, cmd.Path)
	p := protocoltest.Launch(t, cmd).Run(settings{"any_command": true}, 1)
	seen := string(runInProcess(p, "env | grep -E '^(HOSTLER_PLUGIN|PLUGIN_)'; ls -l /proc/$$/fd | grep journal; exec grep -E 'SigIgn|SigBlk' /proc/self/status").Output)
	if want := "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"; seen != want {
		t.Errorf("the command sees:\n%s", seen)
	}
}

// BenchmarkTrue compares jobs that run /bin/true with starting it in a bare loop.
func BenchmarkTrue(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		b.SetParallelism(4)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if err := exec.Command("/bin/true").Run(); err != nil {
					b.Error(err)
				}
			}
		})
	})
	b.Run("plugin", func(b *testing.B) {
		b.SetParallelism(4)
		b.RunParallel(func(pb *testing.PB) {
			p := protocoltest.Launch(b, protocoltest.Command()).Run(settings{"command": []string{"/bin/true"}}, 1)
			for pb.Next() {
				p.Send(protocoltest.Never, &protocol.Job{Payload: make([]byte, 100)})
				p.Results()
			}
		})
	})
}
