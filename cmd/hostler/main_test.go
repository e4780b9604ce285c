package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestMain(m *testing.M) {
	host.Init(builtins)
	// Without this, every command built with the race detector lingers for a second.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){"hostler": main})
}

// testConfig is the hostler.hcl of each script that has none of its own.
const testConfig = `
backend "main" { url = env("URL") }
queue "images" {}
queue "mail" {}
`

func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/script", "sqlite:hostler.db")
}

func TestScriptsOnServers(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]testserver.Spec{"redis": testserver.Redis(), "beanstalkd": testserver.Beanstalkd()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "", testserver.For(t, spec).URL, "testdata/script/dead.txtar")
		})
	}
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		runScripts(t, "", "file:spool", "testdata/script/dead.txtar")
	})
	t.Run("limits", func(t *testing.T) {
		t.Parallel()
		runScripts(t, "testdata/beanstalkd", testserver.For(t, testserver.Beanstalkd()).URL)
	})
}

func runScripts(t *testing.T, dir, url string, files ...string) {
	testscript.Run(t, testscript.Params{
		Dir: dir, Files: files,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "finish": finish},
		Setup: func(env *testscript.Env) error {
			port, err := testserver.FreePort()
			env.Setenv("FREE_PORT", strconv.Itoa(port))
			env.Setenv("URL", url)
			env.Setenv("GORACE", os.Getenv("GORACE"))
			path := filepath.Join(env.WorkDir, defaultConfig)
			if _, missing := os.Stat(path); missing != nil {
				err = cmp.Or(err, os.WriteFile(path, []byte(testConfig), 0o600))
			}
			return err
		},
	})
}

// exits runs a command and checks its exit code: exits CODE COMMAND ARG...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// finish stands in for a host. It waits for N jobs and ends each with its payload as
// the error or the result: finish QUEUE N dead|done
func finish(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, s, err := client.NewWithStore(client.Options{Drivers: drivers(), Backends: []client.Backend{{Name: "main", URL: ts.Getenv("URL"), Dir: ts.MkAbs(".")}}}, nil)
	ts.Check(err)
	defer c.Close()
	store, _, err := s.Queue(args[0])
	ts.Check(err)
	left, err := strconv.Atoi(args[1])
	ts.Check(err)
	for ; left > 0; time.Sleep(5 * time.Millisecond) {
		batch, err := store.Claim(ctx, adapters.Claim{Max: 1, Lease: time.Minute})
		ts.Check(err)
		for _, d := range batch.Deliveries {
			body, err := job.DecodeBody(d.Body)
			ts.Check(err)
			change := adapters.Change{Receipt: d.Receipt, Action: adapters.Done, Delay: body.Keep}
			status := job.Status{Attempts: 1, Result: body.Payload}
			if args[2] == "dead" {
				change.Action, status.Result = adapters.Dead, nil
				status.Errors = []job.Failure{{Attempt: 1, At: time.Now(), Cause: job.CauseError, Message: string(body.Payload)}}
			}
			change.Status = status.Encode()
			errs, err := store.Settle(ctx, []adapters.Change{change})
			ts.Check(cmp.Or(err, errs.At(0)))
			left--
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !cmd.Hidden && (cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath())) {
			t.Errorf("the help of %q lacks a summary or an example of it", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(new(app).rootCommand())
}
