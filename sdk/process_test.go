//go:build unix

package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
)

// probe is the plugin that the tests of this file start.
type probe struct {
	sdk.Mux
	Greeting string `hcl:"greeting,optional" doc:"What to say."`
}

func (p *probe) Validate() error {
	if p.Greeting == "" {
		return errors.Join(sdk.BadSetting("greeting", "is empty"), errors.New("and so is the rest"))
	}
	return nil
}

func (*probe) Start(context.Context) error { _, err := fmt.Println("started"); return err }
func (*probe) Close() error                { _, err := fmt.Println("closed"); return err }

func serveProbe() {
	p := &probe{Greeting: "hello"}
	var reused []byte
	//nolint:unparam // The handlers share one type.
	for kind, handle := range map[string]func(context.Context, *sdk.Job) []byte{
		"":       func(context.Context, *sdk.Job) []byte { return nil },
		"echo":   func(_ context.Context, j *sdk.Job) []byte { return j.Payload },
		"reuse":  func(_ context.Context, j *sdk.Job) []byte { reused = append(reused[:0], j.Payload...); return reused },
		"env":    func(context.Context, *sdk.Job) []byte { return []byte(strings.Join(os.Environ(), "\n")) },
		"print":  func(_ context.Context, j *sdk.Job) []byte { fmt.Printf("%s\n", j.Payload); return nil },
		"retire": func(_ context.Context, j *sdk.Job) []byte { j.Retire(); return nil },
		"block":  func(ctx context.Context, j *sdk.Job) []byte { j.Logf("blocked"); <-ctx.Done(); return nil },
		"hang":   func(_ context.Context, j *sdk.Job) []byte { j.Logf("hung"); time.Sleep(time.Hour); return nil },
		"crash": func(context.Context, *sdk.Job) []byte {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		},
	} {
		p.HandleFunc(kind, func(ctx context.Context, j *sdk.Job) ([]byte, error) { return handle(ctx, j), ctx.Err() })
	}
	p.HandleFunc("scratch", func(_ context.Context, j *sdk.Job) ([]byte, error) {
		directory, err := j.Scratch()
		return []byte(directory), err
	})
	sdk.Serve(p, sdk.Summary("Probes."), sdk.DefaultJobsPerProcess(2), sdk.MaxJobsPerProcess(500), sdk.DefaultKillMemory(1<<30))
}

func TestMain(m *testing.M) {
	protocoltest.ServeIfAsked(serveProbe)
	os.Exit(m.Run())
}

func launch(t *testing.T) *protocoltest.Plugin {
	t.Parallel()
	return protocoltest.Launch(t, protocoltest.Command())
}

// jobs makes one of each "kind" or "kind payload".
func jobs(described ...string) []*protocol.Job {
	made := make([]*protocol.Job, len(described))
	for i, text := range described {
		kind, payload, _ := strings.Cut(text, " ")
		made[i] = &protocol.Job{Kind: kind, Payload: []byte(payload)}
	}
	return made
}

func expectResults(t *testing.T, results []*protocol.Result, want string) {
	t.Helper()
	var got []string
	for _, result := range results {
		got = append(got, string(result.GetOutput())+string(result.GetError()))
	}
	if joined := strings.Join(got, ","); joined != want {
		t.Errorf("results are %.80q, want %.80q", joined, want)
	}
}

func TestDescriptionAndCheckOnly(t *testing.T) {
	p := launch(t)
	d, err := p.Client.Describe(t.Context(), &protocol.DescribeRequest{})
	if err != nil || !d.Windows || d.Summary != "Probes." || d.DefaultJobsPerProcess != 2 || d.MaxJobsPerProcess != 500 ||
		d.DefaultKillMemory != 1<<30 || len(d.Kinds) != 10 || d.Settings[0].Default != `"hello"` {
		t.Errorf("described as %v, %v", d, err)
	}
	found, err := p.Client.Configure(t.Context(), &protocol.Configuration{Settings: []byte(`{"greeting":""}`), CheckOnly: true})
	if got := found.GetProblems(); err != nil || len(got) != 2 || got[0].Setting != "greeting" || got[1].Setting != "" {
		t.Errorf("problems are %v, %v", found, err)
	}
	found, err = p.Client.Configure(t.Context(), &protocol.Configuration{Settings: []byte(`{"greeting":"hi"}`), CheckOnly: true})
	if stderr := p.Stop(); err != nil || len(found.GetProblems()) > 0 || stderr != "" {
		t.Errorf("a check gave %v, %v and printed %q", found, err, stderr)
	}
}

func TestWindowRunsInOrderAndKeepsEachResult(t *testing.T) {
	p := launch(t).Run(nil, 1)
	sequence, tickets := p.Send(protocoltest.Never, jobs("reuse a", "reuse b", "reuse c")...)
	message := p.Receive()
	expectResults(t, message.Results, "a,b,c")
	progress, err := p.Journal.Read(sequence, tickets)
	expectResults(t, progress.Results, "a,b,c")
	if err != nil || message.EndsWindow != sequence || progress.Running {
		t.Errorf("ended window %d with %+v, %v", message.EndsWindow, progress, err)
	}
}

func TestLateWindowRunsOnlyItsFirstJob(t *testing.T) {
	p := launch(t).Run(nil, 1)
	sequence, tickets := p.Send(protocol.Now(), jobs("echo a", "crash", "crash")...)
	expectResults(t, p.Results(), "a")
	if progress, err := p.Journal.Read(sequence, tickets); err != nil || !progress.Back || progress.Started() != 1 {
		t.Errorf("the journal has %+v, %v", progress, err)
	}
}

func TestJournalBlamesTheJobThatCrashed(t *testing.T) {
	p := launch(t).Run(nil, 1)
	sequence, tickets := p.Send(protocoltest.Never, jobs("echo a", "print last words", "crash", "echo d")...)
	p.AwaitExit()
	progress, err := p.Journal.Read(sequence, tickets)
	expectResults(t, progress.Results, "a,")
	if stderr := p.Stop(); err != nil || !progress.Running || !strings.Contains(stderr, "last words") {
		t.Errorf("the journal has %+v, %v, and stderr %q", progress, err, stderr)
	}
}

func TestWindowEndsEarly(t *testing.T) {
	p := launch(t).Run(nil, 1)
	large := strings.Repeat("x", 600<<10)
	p.Send(protocoltest.Never, jobs("echo "+large, "echo "+large, "crash")...)
	expectResults(t, p.Results(), large+","+large)
	p.Send(protocoltest.Never, jobs("echo a", "retire", "crash")...)
	expectResults(t, p.Results(), "a,")
}

func TestLargestPayloadArrivesAndItsEchoIsCut(t *testing.T) {
	p := launch(t).Run(nil, 1)
	p.Send(protocoltest.Never, jobs("echo "+strings.Repeat("x", 8<<20))...)
	if result := p.Results()[0]; !result.OutputTruncated || !bytes.Equal(result.Output, bytes.Repeat([]byte("x"), sdk.MaxResult)) {
		t.Errorf("the output is %d bytes, with output_truncated=%t", len(result.Output), result.OutputTruncated)
	}
}

func TestCancelReachesRunningAndWaitingJobs(t *testing.T) {
	p := launch(t).Run(nil, 1)
	_, tickets := p.Send(protocoltest.Never, jobs("block", "crash", "echo c")...)
	if note := p.Receive().Notes[0]; string(note.GetLog()) != "blocked" || note.Ticket != tickets[0] {
		t.Errorf("the note is %v", note)
	}
	p.Cancel(999)
	p.Cancel(tickets[1])
	p.Cancel(tickets[0])
	expectResults(t, p.Results(), "context canceled,context canceled,c")
}

func TestSharedProcessRunsJobsAtOnceAndCancelsOnlyOne(t *testing.T) {
	p := launch(t).Run(nil, 500)
	_, blocked := p.Send(0, jobs("block", "block")...)
	large := "echo " + strings.Repeat("x", sdk.MaxResult)
	p.Send(0, jobs(large, large, large, large, "echo a", "echo b")...)
	for received := 0; received < 6; {
		results := p.Results()
		if received += len(results); len(results) > 3 {
			t.Errorf("a message has %d results, too many for their size", len(results))
		}
	}
	for _, ticket := range blocked {
		p.Cancel(ticket)
		if results := p.Results(); len(results) != 1 || results[0].Ticket != ticket {
			t.Errorf("cancelling %d ended %v", ticket, results)
		}
	}
}

func TestPrintsAndSignalsBreakNothing(t *testing.T) {
	p := launch(t).Run(nil, 1)
	if err := errors.Join(syscall.Kill(p.PID, syscall.SIGINT), syscall.Kill(p.PID, syscall.SIGTERM)); err != nil {
		t.Fatal(err)
	}
	p.Send(protocoltest.Never, jobs("print "+strings.Repeat("x", 1<<20), "env")...)
	if env := string(p.Results()[1].Output); strings.Contains(env, "HOSTLER_PLUGIN") || strings.Contains(env, "\nPLUGIN_") {
		t.Errorf("a job sees the handshake:\n%s", env)
	}
	err := p.Finish()
	if got := strings.ReplaceAll(p.Stop(), "x", ""); err != nil || got != "started\n\nclosed\n" {
		t.Errorf("ended with %v and printed %q", err, got)
	}
}

func TestPluginExitsWhenItsHostIsGone(t *testing.T) {
	p := launch(t).Run(nil, 1)
	p.Send(protocoltest.Never, jobs("hang")...)
	p.Receive()
	p.Hangup()
	p.AwaitExit()
}

func TestRunByHandSaysWhatItIs(t *testing.T) {
	t.Parallel()
	output, err := protocoltest.Command().CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 {
		t.Errorf("ended with %v", err)
	}
	for _, want := range []string{"is a Hostler plugin", "Probes.", `greeting: string, default "hello". What to say.`} {
		if !strings.Contains(string(output), want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

func TestPluginsLinkNoHostOrHCL(t *testing.T) {
	t.Parallel()
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	for _, banned := range []string{"hashicorp/hcl", "go-cty", "hostler/host", "hostler/adapters", "hostler/client"} {
		if err != nil || bytes.Contains(deps, []byte(banned)) {
			t.Errorf("the SDK links %s: %v", banned, err)
		}
	}
}

// BenchmarkWindow times one no-op job, transport and journal included.
func BenchmarkWindow(b *testing.B) {
	for _, size := range []int{1, 16, 128} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			p := protocoltest.Launch(b, protocoltest.Command()).Run(nil, 1)
			window := make([]*protocol.Job, size)
			for i := range window {
				window[i] = &protocol.Job{Id: "01ARZ3NDEKTSV4RRFFQ69G5FAV", Queue: "bench", Payload: make([]byte, 100), Attempt: 1}
			}
			for i := 0; b.Loop(); i++ {
				if i%size == 0 {
					p.Send(protocoltest.Never, window...)
					p.Receive()
				}
			}
		})
	}
}

// BenchmarkStart times a plugin's whole life with one job.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		p := protocoltest.Launch(b, protocoltest.Command()).Run(nil, 1)
		p.Send(protocoltest.Never, jobs("")...)
		p.Receive()
		_ = p.Finish()
		p.Stop()
	}
}
