package sdk

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/internal/procmem"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// orphanGrace is how long cancelled jobs have to end once the host is gone.
	orphanGrace = time.Second
	// flowWindow is fixed because gRPC's own tuning adds a ping to most messages.
	flowWindow = 4 << 20
)

// Serve runs executor for the host that started this process, and returns when the
// host has done with it. Call it from main. Run by hand, the program says what it
// is and exits with status 2.
//
// What the plugin prints goes to the host's log. SIGINT and SIGTERM have no effect,
// so that a signal meant for a whole service leaves the host to drain its jobs.
func Serve(executor Executor, options ...Option) {
	s := &service{executor: executor, connected: func() {}, lost: func() {}}
	for _, option := range options {
		option(&s.options)
	}
	switch {
	case s.options.InProcess != nil:
		s.options.InProcess(s)
	case startedByHost():
		serveHost(s)
	default:
		introduce(os.Stderr, s)
		os.Exit(2)
	}
	if s.takeReady() != nil {
		if err := s.close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

func startedByHost() bool { return os.Getenv(protocol.CookieKey) == protocol.CookieValue }

func serveHost(s *service) {
	procmem.EraseEnvironment() // other executors' jobs could read it in /proc

	// Unlike an ignored signal, a caught one is back to normal in child processes.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)

	stderr := os.Stderr
	s.connected = sync.OnceFunc(func() {
		// go-plugin has pointed these at a stream whose last lines a crash would lose.
		os.Stdout, os.Stderr = stderr, stderr
		forgetHandshake()
	})
	s.lost = func() { time.AfterFunc(orphanGrace, func() { os.Exit(1) }) }

	plugin.Serve(&plugin.ServeConfig{
		ProtocolVersion:  protocol.Version,
		MagicCookieKey:   protocol.CookieKey,
		MagicCookieValue: protocol.CookieValue,
		Plugins:          plugin.PluginSet{protocol.PluginName: &grpcPlugin{service: s}},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				grpc.MaxRecvMsgSize(protocol.MaxMessage),
				grpc.StaticStreamWindowSize(flowWindow),
				grpc.StaticConnWindowSize(flowWindow),
			)...)
		},
	})
}

// forgetHandshake keeps the programs that jobs start from taking themselves for plugins.
func forgetHandshake() {
	for _, name := range []string{
		protocol.CookieKey, plugin.EnvUnixSocketDir, plugin.EnvUnixSocketGroup,
		"PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC",
	} {
		_ = os.Unsetenv(name) // It fails only for a malformed name.
	}
}

type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	service *service
}

func (p *grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	protocol.RegisterExecutorServer(server, p.service)
	return nil
}

func (*grpcPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return protocol.NewExecutorClient(conn), nil
}
