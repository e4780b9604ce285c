package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// The test binary is its own plugins. Each runs in the test's folder.
var builtins = map[string]func(){
	"actor": func() { sdk.Serve(new(actor), sdk.MaxJobsPerProcess(5000)) },
	"plain": servePlain,
}

// actor does what a job's kind says, and answers with its process id.
type actor struct {
	ledger *os.File
	kept   [][]byte
}

func (a *actor) Start(context.Context) (err error) {
	if _, err := os.Stat("broken"); err == nil {
		return errors.New("the database is down")
	}
	a.ledger, err = os.OpenFile("ledger", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return err
}

func (a *actor) Close() error {
	if _, err := os.Stat("stubborn"); err == nil {
		time.Sleep(time.Hour)
	}
	return os.WriteFile(fmt.Sprint("closed-", os.Getpid()), nil, 0o600)
}

func (a *actor) Execute(ctx context.Context, j *sdk.Job) ([]byte, error) {
	if j.Kind == "nothing" {
		return nil, nil
	}
	fmt.Fprintln(a.ledger, j.ID, os.Getpid())
	argument := string(j.Payload)
	switch j.Kind {
	case "fail":
		return nil, errors.New("as asked")
	case "suicide":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	case "panic":
		go panic("out of cheese")
		select {}
	case "exit":
		os.Exit(3)
	case "deaf": // until its file appears
		awaitFile(context.Background(), argument)
	case "wait":
		if awaitFile(ctx, argument); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	case "finish on cancel":
		<-ctx.Done()
	case "wait for drain":
		<-j.Draining()
	case "sleep":
		pause, _ := time.ParseDuration(argument)
		time.Sleep(pause)
	case "shell", "shell then wait":
		if err := exec.Command("/bin/sh", "-c", argument).Run(); err != nil {
			return nil, err
		}
		if j.Kind != "shell" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
	case "hoard", "bomb":
		mebibytes, _ := strconv.Atoi(argument)
		for range mebibytes {
			a.kept = append(a.kept, []byte(strings.Repeat("x", 1<<20)))
		}
		if j.Kind == "bomb" {
			time.Sleep(time.Hour)
		}
	case "retire":
		j.Retire()
	case "log":
		j.Logf("%s", argument)
	case "size":
		return []byte(strconv.Itoa(len(j.Payload))), nil
	case "scratch", "scratch then exit":
		dir, err := j.Scratch()
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, "locked", "inner"), 0o700), os.Chmod(filepath.Join(dir, "locked"), 0o500))
		if j.Kind != "scratch" {
			_ = os.WriteFile("scratch", []byte(dir), 0o600)
			os.Exit(1)
		}
		return []byte(dir), err
	}
	return []byte(strconv.Itoa(os.Getpid())), nil
}

func awaitFile(ctx context.Context, name string) {
	for ctx.Err() == nil {
		if _, err := os.Stat(name); err == nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// plain is written without the SDK. It keeps no journal, and breaks the protocol on request.
type plain struct {
	plugin.NetRPCUnsupportedPlugin
	protocol.UnimplementedExecutorServer
}

func servePlain() {
	plugin.Serve(&plugin.ServeConfig{
		ProtocolVersion: protocol.Version, MagicCookieKey: protocol.CookieKey, MagicCookieValue: protocol.CookieValue,
		Plugins:    plugin.PluginSet{protocol.PluginName: new(plain)},
		GRPCServer: plugin.DefaultGRPCServer,
	})
}

func (p *plain) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	protocol.RegisterExecutorServer(server, p)
	return nil
}

func (*plain) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (*plain) Describe(context.Context, *protocol.DescribeRequest) (*protocol.Description, error) {
	return new(protocol.Description), nil
}

func (*plain) Configure(context.Context, *protocol.Configuration) (*protocol.Problems, error) {
	return new(protocol.Problems), nil
}

func (*plain) Run(stream protocol.Executor_RunServer) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return nil //nolint:nilerr // the host has closed its side
		}
		window := message.GetWindow()
		if window == nil {
			continue
		}
		if len(window.Jobs) != 1 {
			return fmt.Errorf("a window of %d jobs", len(window.Jobs))
		}
		result := &protocol.Result{Ticket: window.Jobs[0].Ticket, Outcome: protocol.Outcome_OUTCOME_DONE, Output: []byte(strconv.Itoa(os.Getpid()))}
		reply := &protocol.PluginMessage{Results: []*protocol.Result{result}, EndsWindow: window.Sequence}
		switch window.Jobs[0].Kind {
		case "exit":
			os.Exit(3)
		case "hang":
			continue
		case "hang up":
			return nil
		case "unknown ticket":
			result.Ticket += 7
		case "unknown note":
			reply.Notes = []*protocol.Note{{Ticket: result.Ticket + 7}}
		case "two results":
			reply.Results = append(reply.Results, result)
		case "no result":
			reply.Results = nil
		case "wrong window":
			reply.Results, reply.EndsWindow = nil, 99
		case "unknown outcome":
			result.Outcome = 42
		case "large output":
			result.Output = make([]byte, job.MaxResult+1)
		case "huge message":
			result.Error = make([]byte, protocol.MaxMessage)
		}
		if err := stream.Send(reply); err != nil {
			return err
		}
	}
}
