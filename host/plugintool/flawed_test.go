package plugintool

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

// flawed is a plugin that keeps the protocol but for the one flaw that its argument
// names. A job of the kind "slow" runs until it is cancelled.
type flawed struct {
	protocol.UnimplementedExecutorServer
	flaw    string
	config  *protocol.Configuration
	journal *journal.Writer
	cancels chan struct{}

	mu     sync.Mutex
	stream protocol.Executor_RunServer
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serveFlawed() {
	p := &flawed{flaw: os.Args[1], cancels: make(chan struct{}, 8)}
	if p.flaw != "dies of SIGINT" {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	if p.flaw != "dies of SIGTERM" {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(protocol.MaxMessage))
	if p.flaw == "small messages" {
		server = grpc.NewServer()
	}
	protocol.RegisterExecutorServer(server, p)
	listener := must(net.Listen("unix", filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), "s")))
	fmt.Printf("1|1|unix|%s|grpc\n", listener.Addr())
	panic(server.Serve(listener))
}

func (p *flawed) Describe(context.Context, *protocol.DescribeRequest) (*protocol.Description, error) {
	d := &protocol.Description{Windows: p.flaw != "plain" && p.flaw != "ignores Cancel", MaxJobsPerProcess: 2}
	switch p.flaw {
	case "Describe fails":
		return nil, errors.New("no idea")
	case "plain":
		d.MaxJobsPerProcess = 0
	case "bad description":
		d.DefaultJobsPerProcess = 3
		d.Settings = []*protocol.Setting{
			{Name: "a b", Type: "string"}, {Name: "size", Type: "int"}, {Name: "size", Type: "number"}, {Name: "word", Type: "string", Default: "hi"},
		}
	}
	return d, nil
}

func (p *flawed) Configure(_ context.Context, config *protocol.Configuration) (*protocol.Problems, error) {
	switch {
	case p.flaw == "refuses settings":
		return &protocol.Problems{Problems: []*protocol.Problem{{Message: "not these"}}}, nil
	case p.flaw == "cannot get ready" && !config.CheckOnly:
		return nil, errors.New("no database")
	case config.Journal != "" && p.flaw == "no journal":
		p.journal = must(journal.Open(os.DevNull))
	case config.Journal != "":
		p.journal = must(journal.Open(config.Journal))
	}
	p.config = config
	return &protocol.Problems{}, nil
}

func (p *flawed) Run(stream protocol.Executor_RunServer) error {
	p.stream = stream
	for {
		message, err := stream.Recv()
		switch {
		case err != nil:
			return p.end()
		case message.GetDrain() != nil && p.flaw == "leaves at Drain":
			return nil
		case message.GetCancel() != nil && message.GetCancel().Ticket > 100:
			if p.flaw == "dies of an unknown Cancel" {
				os.Exit(3)
			}
		case message.GetCancel() != nil && p.flaw != "ignores Cancel":
			p.cancels <- struct{}{}
		case message.GetWindow() == nil:
		case p.config.JobsPerProcess == 1:
			go p.runInOrder(message.GetWindow())
		default:
			p.runAtOnce(message.GetWindow())
		}
	}
}

func (p *flawed) end() error {
	switch p.flaw {
	case "never ends":
		select {}
	case "fails at the end":
		return errors.New("cannot flush")
	case "exits badly":
		os.Exit(3)
	}
	return nil
}

func (p *flawed) send(message *protocol.PluginMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.stream.Send(message)
}

func (p *flawed) execute(j *protocol.Job) *protocol.Result {
	if j.Kind == "slow" {
		<-p.cancels
	}
	result := &protocol.Result{Ticket: j.Ticket, Outcome: protocol.Outcome_OUTCOME_DONE}
	switch p.flaw {
	case "crashes":
		panic("boom")
	case "no outcome":
		result.Outcome = 0
	case "huge output":
		result.Output = make([]byte, 2<<20)
	case "bad follow-up":
		result.FollowUps = []*protocol.FollowUp{{Job: []byte(`{"queue": "elsewhere"}`)}}
	case "wrong ticket":
		result.Ticket += 50
	}
	return result
}

func (p *flawed) runAtOnce(window *protocol.Window) {
	for _, j := range window.Jobs {
		run := func() { p.send(&protocol.PluginMessage{Results: []*protocol.Result{p.execute(j)}}) }
		if p.flaw == "one at a time" {
			run()
		} else if p.flaw != "drops shared jobs" || j.Ticket == 1 {
			go run()
		}
	}
}

func (p *flawed) runInOrder(window *protocol.Window) {
	reply := &protocol.PluginMessage{EndsWindow: window.Sequence}
	if p.journal == nil {
		reply.Results = append(reply.Results, p.execute(window.Jobs[0]))
		p.send(reply)
		return
	}
	_ = p.journal.Begin(window.Sequence)
	for i, j := range window.Jobs {
		if p.flaw == "journals late" {
			p.execute(j)
		}
		_ = p.journal.Start(nil, j.Ticket)
		if i > 0 && protocol.Now() > window.Deadline && p.flaw != "ignores the deadline" {
			if p.flaw != "no back" {
				_ = p.journal.Back(j.Ticket)
			}
			break
		}
		result := p.execute(j)
		_ = p.journal.Finish(result)
		reply.Results = append(reply.Results, proto.CloneOf(result))
	}
	p.spoil(reply)
	p.send(reply)
}

func (p *flawed) spoil(reply *protocol.PluginMessage) {
	switch results := reply.Results; p.flaw {
	case "no answer":
		reply.Reset()
	case "no result":
		reply.Results = nil
	case "two results":
		reply.Results = append(reply.Results, results[0])
	case "no end":
		reply.EndsWindow = 0
	case "wrong end":
		reply.EndsWindow += 7
	case "stray note":
		reply.Notes = []*protocol.Note{{Ticket: 99}}
	case "out of order":
		results[0], results[len(results)-1] = results[len(results)-1], results[0]
	case "journal differs":
		results[0].Output = []byte("other")
	}
}
