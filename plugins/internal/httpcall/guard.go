package httpcall

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
)

var (
	errNoResponse    = errors.New("the connection was closed after the request was sent, with no response")
	errStrayResponse = errors.New("the server sent a response that belongs to no request, so the connection was closed")
)

// requestGuard traces one request, to prevent two behaviours of net/http on a reused
// HTTP/1 connection:
//
//   - If the connection fails before the response, net/http sends a request again if it
//     is a GET or has an Idempotency-Key, although the server may have acted on it.
//   - If a response is followed by a stray one and a request is waiting for the
//     connection, net/http can give that request the stray response.
type requestGuard struct {
	trace    httptrace.ClientTrace
	noReplay bool

	assignment atomic.Pointer[connectionAssignment]
	written    atomic.Bool
	stray      atomic.Bool
}

// connectionAssignment is the connection of a request's latest try.
type connectionAssignment struct {
	socket *countingConn
	secure *tls.Conn // nil for plain HTTP
	// readCount is that of socket before the request was written.
	readCount uint64
}

// countingConn counts the reads that returned data.
type countingConn struct {
	net.Conn
	readCount atomic.Uint64
}

func (c *countingConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if n > 0 {
		c.readCount.Add(1)
	}
	return n, err
}

// countReads wraps the connections of dial as a requestGuard requires.
func countReads(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, hostPort string) (net.Conn, error) {
		connection, err := dial(ctx, network, hostPort)
		if err != nil {
			return nil, err
		}
		return &countingConn{Conn: connection}, nil
	}
}

type requestGuardKey struct{}

// attach returns the context with which to send the request.
func (g *requestGuard) attach(ctx context.Context) context.Context {
	g.trace.GotConn = g.recordConnection
	g.trace.WroteHeaders = func() { g.written.Store(true) }
	g.trace.GotFirstResponseByte = g.detectStrayResponse
	return httptrace.WithClientTrace(context.WithValue(ctx, requestGuardKey{}, g), &g.trace)
}

func (g *requestGuard) recordConnection(info httptrace.GotConnInfo) {
	secure, isTLS := info.Conn.(*tls.Conn)
	if isTLS {
		info.Conn = secure.NetConn()
	}
	socket := info.Conn.(*countingConn)
	g.assignment.Store(&connectionAssignment{socket: socket, secure: secure, readCount: socket.readCount.Load()})
}

// detectStrayResponse closes the connection if the response was read before the request
// was written. Otherwise the real response would go to the next request.
func (g *requestGuard) detectStrayResponse() {
	if assigned := g.assignment.Load(); assigned.socket.readCount.Load() == assigned.readCount {
		g.stray.Store(true)
		assigned.socket.Close()
	}
}

// rejectReplay is the transport's Proxy function, and selects no proxy. It is the only
// hook that runs before every try of a request and can abort it.
func rejectReplay(request *http.Request) (*url.URL, error) {
	guard, _ := request.Context().Value(requestGuardKey{}).(*requestGuard)
	if guard == nil || !guard.noReplay || !guard.written.Load() {
		return nil, nil
	}
	// Over HTTP/2, net/http repeats only requests that the server declared unprocessed.
	if secure := guard.assignment.Load().secure; secure != nil && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return nil, nil
	}
	return nil, errNoResponse
}
