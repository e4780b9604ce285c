// Package protocoltest plays the host's side of the wire, message by message, to a
// plugin in a real process. It is for tests of the wire and of the process itself;
// package sdktest is simpler for the rest.
package protocoltest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

const (
	roleVariable = "PROTOCOLTEST_ROLE"
	// patience bounds a plugin's life, so that a hang fails its test.
	patience = 2 * time.Minute
	// Never is a deadline that does not come.
	Never = math.MaxInt64
)

// ServeIfAsked is called first in TestMain. In a process that [Command] started, it
// calls serve and exits.
func ServeIfAsked(serve func()) {
	if os.Getenv(roleVariable) != "" {
		serve()
		os.Exit(0)
	}
}

// Command starts the test binary again, as a plugin.
func Command() *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"=plugin", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// Plugin is a plugin process, which ends with the test. An error ends the test.
type Plugin struct {
	Client protocol.ExecutorClient
	PID    int
	// Stream and Journal are set by Run.
	Stream  protocol.Executor_RunClient
	Journal *journal.Reader

	t          testing.TB
	ctx        context.Context
	dir        string
	process    *plugin.Client
	lastWindow uint64
	lastTicket uint64
	// Hangup breaks the stream, as the host's death would.
	Hangup func()
}

// Launch starts cmd and shakes hands.
func Launch(t testing.TB, cmd *exec.Cmd) *Plugin {
	t.Helper()
	// t.TempDir can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "plugin")
	p := &Plugin{t: t, dir: dir}
	p.must(err)
	t.Cleanup(func() { p.must(os.RemoveAll(dir)) })
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	p.must(err)
	t.Cleanup(func() { stderr.Close() })

	cmd.Env = append(cmd.Env, plugin.EnvUnixSocketDir+"="+dir)
	p.process = plugin.NewClient(&plugin.ClientConfig{
		ProtocolVersion: protocol.Version, MagicCookieKey: protocol.CookieKey, MagicCookieValue: protocol.CookieValue,
		Plugins:          plugin.PluginSet{},
		Cmd:              cmd,
		SkipHostEnv:      true,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
		Stderr:           stderr,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithStaticStreamWindowSize(protocol.MaxMessage), grpc.WithStaticConnWindowSize(protocol.MaxMessage)},
	})
	t.Cleanup(p.process.Kill)
	connection, err := p.process.Client()
	p.must(err)
	p.Client, p.PID = protocol.NewExecutorClient(connection.(*plugin.GRPCClient).Conn), cmd.Process.Pid
	p.ctx, p.Hangup = context.WithTimeout(t.Context(), patience)
	t.Cleanup(p.Hangup)
	return p
}

// Run configures the plugin and opens its stream. The one target is "next".
func (p *Plugin) Run(settings map[string]any, jobsPerProcess int) *Plugin {
	p.t.Helper()
	encoded, err := json.Marshal(settings)
	p.must(err)
	config := &protocol.Configuration{Settings: encoded, JobsPerProcess: uint32(jobsPerProcess), Targets: []string{"next"}, Scratch: p.dir}
	if jobsPerProcess == 1 {
		file, err := os.Create(filepath.Join(p.dir, "journal"))
		p.must(err)
		p.t.Cleanup(func() { file.Close() })
		config.Journal, p.Journal = file.Name(), journal.NewReader(file)
	}
	problems, err := p.Client.Configure(p.ctx, config)
	p.must(err)
	if len(problems.GetProblems()) > 0 {
		p.t.Fatalf("the settings were refused: %v", problems)
	}
	p.Stream, err = p.Client.Run(p.ctx)
	p.must(err)
	return p
}

// Send sends a window, having given its jobs their tickets.
func (p *Plugin) Send(deadline int64, jobs ...*protocol.Job) (sequence uint64, tickets []uint64) {
	p.lastWindow++
	for _, job := range jobs {
		p.lastTicket++
		job.Ticket, tickets = p.lastTicket, append(tickets, p.lastTicket)
	}
	window := &protocol.Window{Sequence: p.lastWindow, Deadline: deadline, Jobs: jobs}
	p.must(p.Stream.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Window{Window: window}}))
	return p.lastWindow, tickets
}

// Cancel asks a job to stop.
func (p *Plugin) Cancel(ticket uint64) {
	p.must(p.Stream.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Cancel{Cancel: &protocol.Cancel{Ticket: ticket}}}))
}

// Receive returns the next message.
func (p *Plugin) Receive() *protocol.PluginMessage {
	message, err := p.Stream.Recv()
	p.must(err)
	return message
}

// Results returns those of the next message that has any.
func (p *Plugin) Results() []*protocol.Result {
	for {
		if results := p.Receive().GetResults(); len(results) > 0 {
			return results
		}
	}
}

// Finish closes the host's side and returns the error with which the plugin ends the call.
func (p *Plugin) Finish() error {
	p.must(p.Stream.CloseSend())
	for {
		if _, err := p.Stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// AwaitExit waits for the process to end by itself.
func (p *Plugin) AwaitExit() {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !p.process.Exited(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatal("the plugin is still running")
		}
	}
}

// Stop ends the process and returns all that it wrote to stderr.
func (p *Plugin) Stop() string {
	p.process.Kill()
	stderr, err := os.ReadFile(filepath.Join(p.dir, "stderr"))
	p.must(err)
	return string(stderr)
}

func (p *Plugin) must(err error) {
	if err != nil {
		p.t.Helper()
		p.t.Fatal(err)
	}
}
