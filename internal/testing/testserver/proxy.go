package testserver

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Filter sees bytes on their way, and may hold them up. If it returns false they
// are lost, and the connection is closed. A nil one passes everything.
type Filter func(data []byte) bool

// Proxy stands between clients and a server, on loopback.
type Proxy struct {
	// URL is the server's, by way of the proxy.
	URL string
}

// StartProxy starts a proxy that lasts as long as the test, whose clients must be
// gone by then. It calls filters once for each connection.
func StartProxy(t testing.TB, server *Server, filters func() (request, reply Filter)) *Proxy {
	t.Helper()
	address := ServeConnections(t, func(client net.Conn) {
		upstream, err := net.Dial("tcp", server.Addr())
		if err != nil {
			return
		}
		request, reply := filters()
		var relays sync.WaitGroup
		relays.Go(func() { relay(client, upstream, request) })
		relay(upstream, client, reply)
		relays.Wait()
	})
	return &Proxy{URL: strings.Replace(server.URL, server.Addr(), address, 1)}
}

func relay(from, to net.Conn, pass Filter) {
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || pass != nil && !pass(buffer[:n]) {
			return
		}
		_, _ = to.Write(buffer[:n]) // the other direction sees a broken connection
	}
}

// OutageProxy is a [Proxy] that can make its server unreachable.
type OutageProxy struct {
	*Proxy
	// While Down is set, a connection is closed as soon as it carries data.
	Down atomic.Bool
	// While Silent is set, replies are held back.
	Silent atomic.Bool
}

// StartOutageProxy starts a proxy as [StartProxy] does. It passes everything at first.
func StartOutageProxy(t testing.TB, server *Server) *OutageProxy {
	t.Helper()
	p := &OutageProxy{}
	passRequest := func([]byte) bool { return !p.Down.Load() }
	passReply := func([]byte) bool {
		for p.Silent.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return !p.Down.Load()
	}
	p.Proxy = StartProxy(t, server, func() (request, reply Filter) { return passRequest, passReply })
	return p
}
