// Package httpcall makes the HTTP requests of the built-in plugins, and owns the
// rule on which addresses they may reach. It follows no redirect and uses no proxy,
// since either would take a request and its headers to another host.
package httpcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/internal/resource"
	"github.com/hostler-dev/hostler/sdk"
)

const (
	// MaxBody and maxHeaderBytes are such that a response fits in a job's result,
	// however it has to be encoded.
	MaxBody        = 512 << 10
	maxHeaderBytes = 48 << 10

	connectTimeout = 30 * time.Second
	idleTimeout    = 30 * time.Second
	// An HTTP/2 connection that has received nothing for pingInterval is pinged, and is
	// closed if the reply takes longer than pingTimeout.
	pingInterval = 5 * time.Second
	pingTimeout  = 10 * time.Second
)

// Response is a server's answer, whatever its status.
type Response struct {
	Status int
	// Headers has the values of a repeated header joined by commas. Those of Set-Cookie,
	// which may contain commas, are joined by newlines.
	Headers map[string]string
	Body    []byte
	// Cut says that Body is incomplete: it exceeded MaxBody, or BodyError is set.
	Cut bool
	// BodyError is the error that ended the body early, after the status had arrived.
	BodyError error
}

// Client makes requests and reuses their connections. It is safe for concurrent use.
type Client struct {
	transport *http.Transport
}

// New returns a client that reaches only what is allowed, for up to so many calls at once.
func New(allowed Allowed, calls int) *Client { return newClient(allowed.dial, calls) }

// NewUnrestricted is [New] for URLs that come from the configuration and not from jobs.
func NewUnrestricted(calls int) *Client {
	return newClient((&net.Dialer{Timeout: connectTimeout}).DialContext, calls)
}

type dialFunc = func(ctx context.Context, network, hostPort string) (net.Conn, error)

func newClient(dial dialFunc, calls int) *Client {
	const spareConnections = 64 // for jobs that go to many hosts
	return &Client{
		transport: &http.Transport{
			DialContext:            countReads(dial),
			Proxy:                  rejectReplay,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingInterval, PingTimeout: pingTimeout},
			DisableCompression:     true,
			MaxIdleConns:           calls + spareConnections,
			MaxIdleConnsPerHost:    calls,
			IdleConnTimeout:        idleTimeout,
			TLSHandshakeTimeout:    connectTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
	}
}

// dial applies the rule to the very address that it connects to, so that a name
// cannot pass with one address and be reached at another.
func (a Allowed) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout}
	switch a.judge(hostPort) {
	case refused:
		return nil, ErrNotAllowed
	case ifPublic:
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			if resolved, err := netip.ParseAddrPort(address); err != nil || !isPublic(resolved.Addr()) {
				return fmt.Errorf("not a public address, so %w", ErrNotAllowed)
			}
			return nil
		}
	}
	return dialer.DialContext(ctx, network, hostPort)
}

// Close closes the connections that are idle.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Do makes the request. An error is one of the network, or an [ErrNotAllowed], which is permanent.
// If no socket could be opened for lack of a machine resource, it is an [sdk.Interrupted].
func (c *Client) Do(ctx context.Context, r *Request) (*Response, error) {
	r.addTrace(ctx)
	guard := &requestGuard{noReplay: r.NoReplay}
	received, err := c.transport.RoundTrip(r.build(guard.attach(ctx)))
	if err == nil {
		defer received.Body.Close()
	}
	switch {
	case guard.stray.Load():
		return nil, fmt.Errorf("%s: %w", r, errStrayResponse)
	case errors.Is(err, ErrNotAllowed):
		return nil, sdk.Permanent(fmt.Errorf("%s: %w", r, err))
	case resource.IsExhausted(err) && !guard.written.Load():
		return nil, sdk.Interrupted(fmt.Errorf("%s: %w", r, err))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return readResponse(received), nil
}

func readResponse(received *http.Response) *Response {
	response := &Response{Status: received.StatusCode, Headers: make(map[string]string, len(received.Header))}
	for name, values := range received.Header {
		separator := ", "
		if name == "Set-Cookie" {
			separator = "\n"
		}
		response.Headers[name] = strings.Join(values, separator)
	}
	// After a 101 the "body" is the connection itself.
	if received.Body == http.NoBody || received.StatusCode < http.StatusOK {
		return response
	}
	body, err := io.ReadAll(io.LimitReader(received.Body, MaxBody+1))
	response.Body, response.BodyError = body[:min(len(body), MaxBody)], err
	response.Cut = err != nil || len(body) > MaxBody
	return response
}
