package testserver

import (
	"net"
	"sync"
	"testing"
)

// ServeConnections calls handle for each connection to the loopback address that it returns.
// Calls are concurrent, and the test's cleanup waits for them.
func ServeConnections(t testing.TB, handle func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer client.Close()
				handle(client)
			})
		}
	})
	return listener.Addr().String()
}
