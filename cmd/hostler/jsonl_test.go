package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestLedgerNamesEveryLine(t *testing.T) {
	var l ledger
	for i, f := range []fate{lineStored, lineStored, lineNotStored, lineStored, lineUnknown, lineUnknown, lineNotStored} {
		l.record(i+1, f)
	}
	const want = "  Lines stored: 1-2, 4\n  Lines that may or may not be stored: 5-6\n  Lines not stored: 3, 7 onward"
	if got := l.describe(); got != want {
		t.Errorf("got\n%s", got)
	}
}

// feeder is a running "enqueue --jsonl -".
type feeder struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	stderr bytes.Buffer
}

// startFeeder returns once two lines have been stored, each before the next was written.
func startFeeder(t *testing.T, url string) *feeder {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &feeder{Cmd: exec.CommandContext(ctx, "hostler", "enqueue", "images", "--jsonl", "-")}
	f.Dir, f.Env, f.Stderr = t.TempDir(), append(os.Environ(), "HOSTLER_CONFIG=", "URL="+url), &f.stderr
	f.stdin, _ = f.StdinPipe()
	f.stdout, _ = f.StdoutPipe()
	if err := errors.Join(os.WriteFile(filepath.Join(f.Dir, defaultConfig), []byte(testConfig), 0o600), f.Start()); err != nil {
		t.Fatal(err)
	}
	ids := bufio.NewScanner(f.stdout)
	for _, id := range []string{"a", "b"} {
		fmt.Fprintf(f.stdin, "{\"id\":%q}\n", id)
		if !ids.Scan() || ids.Text() != id {
			t.Fatalf("got %q for %q: %v\n%s", ids.Text(), id, f.Wait(), &f.stderr)
		}
	}
	return f
}

func (f *feeder) expectFailure(t *testing.T, want ...string) {
	t.Helper()
	_ = f.Wait()
	for _, part := range want {
		if code := f.ProcessState.ExitCode(); code != exitFailed || !strings.Contains(f.stderr.String(), part) {
			t.Errorf("exit code %d, want %d and %q in:\n%s", code, exitFailed, part, &f.stderr)
		}
	}
}

func TestInterruptEndsWithAnAccountOfTheLines(t *testing.T) {
	f := startFeeder(t, "sqlite:hostler.db")
	if err := f.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	f.expectFailure(t, "interrupted", "Lines stored: 1-2\n", "Lines not stored: 3 onward", "--from-line 3")
}

func TestClosedOutputEndsWithAnAccountOfTheLines(t *testing.T) {
	f := startFeeder(t, "sqlite:hostler.db")
	f.stdout.Close()
	fmt.Fprintln(f.stdin, "{}")
	f.expectFailure(t, "broken pipe", "Lines stored: 1-3\n")
}

func TestOutageEndsWithAnAccountOfTheLines(t *testing.T) {
	server := testserver.For(t, testserver.Redis())
	f := startFeeder(t, server.URL)
	server.Kill()
	fmt.Fprintln(f.stdin, "{}")
	f.expectFailure(t, "Lines stored: 1-2\n", "Lines that may or may not be stored: 3\n", "Lines not stored: 4 onward")
}
