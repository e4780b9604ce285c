package hosttest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
)

// serveInProcess points e at executors in this process. The host still gets a process
// to supervise, but it is a shell that only prints a handshake with our socket in it.
// Each connection to that socket stands for one plugin process.
func serveInProcess(e *config.Executor, newExecutor func() sdk.Executor) (stop func(), err error) {
	// $TMPDIR can be too long for a socket's path.
	dir, err := os.MkdirTemp("/tmp", "hosttest-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		_ = os.Remove(dir)
		return nil, err
	}
	handshake := fmt.Sprintf("1|%d|unix|%s|grpc", protocol.Version, listener.Addr())
	e.Builtin, e.Plugin, e.Args = false, "/bin/sh", []string{"-c", `echo "$0"; exec /bin/sleep 86400`, handshake}

	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				sdk.Serve(newExecutor(), protocoltest.InProcess(func(service protocol.ExecutorServer) { serve(conn, service) }))
			})
		}
	})
	return func() {
		listener.Close()
		serving.Wait()
		_ = os.Remove(dir)
	}, nil
}

// serve returns when the host hangs up, and does not wait for a job that is stuck.
func serve(conn net.Conn, service protocol.ExecutorServer) {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(protocol.MaxMessage))
	defer server.Stop()
	protocol.RegisterExecutorServer(server, service)
	closed := make(chan struct{})
	_ = server.Serve(&soleConn{Conn: conn, closed: closed, markClosed: sync.OnceFunc(func() { close(closed) })})
}

// soleConn is a connection, and a listener that offers only that.
type soleConn struct {
	net.Conn
	accepted   bool
	closed     chan struct{}
	markClosed func()
}

func (c *soleConn) Accept() (net.Conn, error) {
	if c.accepted {
		<-c.closed
		return nil, net.ErrClosed
	}
	c.accepted = true
	return c, nil
}

func (c *soleConn) Addr() net.Addr { return c.LocalAddr() }

func (c *soleConn) Close() error {
	c.markClosed()
	return c.Conn.Close()
}
