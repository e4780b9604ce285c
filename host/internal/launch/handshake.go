package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// handshakePattern matches go-plugin's line at the end of whatever was printed
// before it. It is compiled on first use, to keep built-in plugins quick to start.
var handshakePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`1\|(\d{1,9})\|(unix|tcp)\|([^|\n]+)(?:\|(\w*)[^\n]*)?\n$`)
})

// handshake is what a plugin prints when it is listening.
type handshake struct {
	version                    int
	network, address, protocol string
}

// handshakeFinder picks the handshake out of stdout and passes on the rest.
type handshakeFinder struct {
	found chan handshake
	rest  func(line []byte)

	done bool
	// before is the end of the previous piece of a long line.
	before []byte
}

func (f *handshakeFinder) line(line []byte) {
	if f.done {
		f.rest(line)
		return
	}
	joined := append(f.before, line...) //nolint:gocritic // before is set afresh below
	if !bytes.HasSuffix(line, []byte("\n")) {
		f.before = bytes.Clone(joined[max(0, len(joined)-longestLine):])
		f.rest(line)
		return
	}
	f.before = nil
	match := handshakePattern().FindSubmatch(joined)
	if match == nil {
		f.rest(line)
		return
	}
	f.done = true
	version, _ := strconv.Atoi(string(match[1])) // the pattern lets only a number through
	f.found <- handshake{version: version, network: string(match[2]), address: string(match[3]), protocol: string(match[4])}
	f.rest(line[:max(0, len(line)-len(match[0]))])
}

func (h handshake) check() error {
	const mismatch = "plugin speaks protocol version %d and this host version %d; upgrade %s"
	switch {
	case h.version > protocol.Version:
		return fmt.Errorf(mismatch, h.version, protocol.Version, "the host")
	case h.version < protocol.Version:
		return fmt.Errorf(mismatch, h.version, protocol.Version, "the plugin")
	case h.protocol != string(plugin.ProtocolGRPC):
		return errors.New(`plugin does not offer gRPC: its handshake must end with "|grpc"`)
	case h.network != "unix":
		return fmt.Errorf("plugin listens on TCP, where anyone could reach it; it must use a Unix socket in $%s", plugin.EnvUnixSocketDir)
	}
	return nil
}

// flowWindow lets the largest job or result cross without waiting for the other side.
// A fixed size also spares the pings with which gRPC would measure the connection.
const flowWindow = 16 << 20

// attach gives go-plugin a plugin that is already running. Left to start it, the
// library would fail on a stray line of stdout, panic on odd JSON in stderr, and
// fsync the host's log at every exit.
func (p *Process) attach(h handshake) (*grpc.ClientConn, error) {
	p.client = plugin.NewClient(&plugin.ClientConfig{
		Reattach: &plugin.ReattachConfig{
			Protocol:        plugin.ProtocolGRPC,
			ProtocolVersion: h.version,
			Addr:            &net.UnixAddr{Net: h.network, Name: h.address},
			ReattachFunc:    func() (runner.AttachedRunner, error) { return attachedTree{p.tree}, nil },
		},
		Logger:     hclog.NewNullLogger(),
		SyncStdout: &p.relayedStdout,
		SyncStderr: &p.relayedStderr,
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(protocol.MaxMessage)),
			grpc.WithStaticStreamWindowSize(flowWindow),
			grpc.WithStaticConnWindowSize(flowWindow),
			grpc.WithDisableRetry(),
		},
	})
	connection, err := p.client.Client()
	if err != nil {
		return nil, err
	}
	return connection.(*plugin.GRPCClient).Conn, nil
}

// attachedTree is go-plugin's view of a tree.
type attachedTree struct{ tree *tree }

func (a attachedTree) ID() string { return strconv.Itoa(a.tree.pid) }

func (a attachedTree) Wait(context.Context) error {
	<-a.tree.gone
	return nil
}

func (a attachedTree) Kill(context.Context) error {
	a.tree.kill()
	return nil
}

func (attachedTree) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (attachedTree) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
