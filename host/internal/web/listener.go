package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// maxHeader has room for a page of ids in a query string.
	maxHeader = 64 << 10
	// idleTime outlasts that of common proxies and clients, so that they close first
	// and never send a request into a connection that is closing.
	idleTime = 2 * time.Minute
)

// Listener is a port, and the server behind it.
type Listener struct {
	port    net.Listener
	server  *http.Server
	logger  hclog.Logger
	serving sync.WaitGroup
}

// Listen takes the port. Connections wait until [Listener.Start].
func Listen(address string, h *Handler, logger hclog.Logger) (*Listener, error) {
	return listenWithLimit(address, h, logger, computeConnectionLimit())
}

func listenWithLimit(address string, h *Handler, logger hclog.Logger, connectionLimit int) (*Listener, error) {
	port, err := net.Listen("tcp", address)
	if detail, ok := errors.AsType[*net.OpError](err); ok {
		return nil, detail.Err
	} else if err != nil {
		return nil, err
	}
	limiter := newConnectionLimiter(connectionLimit)
	return &Listener{
		port: securing{port, h}, logger: logger,
		server: &http.Server{
			Handler: limiter.wrap(h), ConnContext: limiter.admit, ConnState: limiter.trackState,
			MaxHeaderBytes: maxHeader, IdleTimeout: idleTime,
			ReadTimeout: h.limits.transfer, WriteTimeout: h.limits.transfer + answerTime,
			// Anyone who can reach the port can cause these lines.
			ErrorLog: logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
		},
	}, nil
}

// securing gives each connection the TLS of the current configuration, so that a
// reload can change it on a port that stays open.
type securing struct {
	net.Listener
	handler *Handler
}

func (l securing) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if s := l.handler.acquire(); s != nil {
		defer s.requests.Done()
		if err == nil && s.tls != nil {
			conn = tls.Server(conn, s.tls)
		}
	}
	return conn, err
}

// Addr is the address that was taken.
func (l *Listener) Addr() net.Addr { return l.port.Addr() }

// Start serves the port.
func (l *Listener) Start() {
	l.serving.Go(func() {
		if err := l.server.Serve(l.port); !errors.Is(err, http.ErrServerClosed) {
			l.logger.Error("no longer listening", "address", l.Addr().String(), "error", err)
		}
	})
}

// Close frees the port, and lets requests finish until ctx ends.
func (l *Listener) Close(ctx context.Context) {
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close()
	}
	_ = l.port.Close() // which is still open only if it was never served
	l.serving.Wait()
}
