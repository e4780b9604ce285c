package httpcall

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

func TestDataOnAnIdleConnectionIsNotTheNextResponse(t *testing.T) {
	for name, stray := range map[string]string{
		"response": "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray",
		"408":      "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n",
		"close":    "",
	} {
		t.Run(name, func(t *testing.T) {
			hijacked := make(chan net.Conn, 1)
			var requestCount atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if requestCount.Add(1) > 1 {
					w.WriteHeader(http.StatusInternalServerError)
					return
				}
				connection, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(connection, "HTTP/1.1 204 No Content\r\n\r\n")
				hijacked <- connection
			}))
			defer server.Close()
			client := newLoopbackClient(t)
			if _, err := sendRequest(t.Context(), client, http.MethodPost, server.URL, ""); err != nil {
				t.Fatal(err)
			}
			connection := (<-hijacked).(*net.TCPConn)
			defer connection.Close()
			if _, _ = io.WriteString(connection, stray); stray == "" {
				_ = connection.CloseWrite()
			}
			_ = connection.SetReadDeadline(time.Now().Add(idleTimeout / 2))
			if _, err := io.ReadAll(connection); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal("the client kept the connection")
			}
			if response, err := sendRequest(t.Context(), client, http.MethodPost, server.URL, ""); err != nil || response.Status != http.StatusInternalServerError {
				t.Errorf("got %v, %v; expected status 500", response, err)
			}
		})
	}
}

func TestStrayResponseIsNotGivenToAWaitingRequest(t *testing.T) {
	url, _ := scripted(t, "HTTP/1.1 204 No Content\n\nHTTP/1.1 200 OK\nContent-Length: 5\n\nstray", ok)
	client := newLoopbackClient(t)
	// The second request takes the connection before net/http has examined its buffer.
	written, secondError := make(chan struct{}, 2), make(chan error)
	secondTrace := &httptrace.ClientTrace{WroteHeaders: func() { written <- struct{}{} }}
	firstTrace := &httptrace.ClientTrace{PutIdleConn: func(error) {
		go func() {
			_, err := sendRequest(httptrace.WithClientTrace(t.Context(), secondTrace), client, http.MethodPost, url, "")
			secondError <- err
		}()
		<-written
	}}
	if _, err := sendRequest(httptrace.WithClientTrace(t.Context(), firstTrace), client, http.MethodPost, url, ""); err != nil {
		t.Fatal(err)
	}
	if err := <-secondError; !errors.Is(err, errStrayResponse) {
		t.Errorf("got %v, expected %v", err, errStrayResponse)
	}
}

func TestRequestIsNotReplayedAfterTheServerHasReadIt(t *testing.T) {
	for _, test := range []struct{ method, body string }{
		{http.MethodPost, "x"}, {http.MethodPost, ""}, {http.MethodGet, ""}, {http.MethodPut, strings.Repeat("x", 1<<20)},
	} {
		for _, useTLS := range []bool{false, true} {
			var requestCount atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if _, _ = io.Copy(io.Discard, r.Body); requestCount.Add(1) == 2 {
					panic(http.ErrAbortHandler)
				}
			}))
			client := newLoopbackClient(t)
			if useTLS {
				startTLSServer(server, client)
			} else {
				server.Start()
			}
			if _, err := sendRequest(t.Context(), client, test.method, server.URL, test.body); err != nil {
				t.Fatal(err)
			}
			_, err := sendRequest(t.Context(), client, test.method, server.URL, test.body)
			server.Close()
			if err == nil || requestCount.Load() != 2 {
				t.Errorf("%s of %d bytes, TLS=%t: got %d requests and the error %v, expected 2 and an error", test.method, len(test.body), useTLS, requestCount.Load(), err)
			}
		}
	}
}

func TestLackOfDescriptorsIsAnInterruption(t *testing.T) {
	for cause, expected := range map[error]bool{syscall.EMFILE: true, syscall.ECONNREFUSED: false} {
		client := newClient(func(context.Context, string, string) (net.Conn, error) { return nil, cause }, 1)
		result := sdktest.Run(t, sdk.ExecutorFunc(func(ctx context.Context, _ *sdk.Job) ([]byte, error) {
			_, err := sendRequest(ctx, client, http.MethodGet, "http://a.test", "")
			return nil, err
		}), sdk.Job{})
		if result.Outcome != sdktest.Failed || result.Interrupted != expected {
			t.Errorf("%v: got %+v, expected Interrupted=%t", cause, result, expected)
		}
	}
}

// startTLSServer starts server, and makes client trust its certificate.
func startTLSServer(server *httptest.Server, client *Client) {
	server.StartTLS()
	client.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	client.transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
}

// lossyConnection discards what is written to it once dropWrites is set.
type lossyConnection struct {
	net.Conn
	dropWrites atomic.Bool
}

func (c *lossyConnection) Write(data []byte) (int, error) {
	if c.dropWrites.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestUnresponsiveHTTP2ConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }))
	server.EnableHTTP2 = true
	var latest atomic.Pointer[lossyConnection]
	client := newClient(func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := new(net.Dialer).DialContext(ctx, network, address)
		latest.Store(&lossyConnection{Conn: connection})
		return latest.Load(), err
	}, 1)
	const timeScale = 10
	client.transport.HTTP2.SendPingTimeout /= timeScale
	client.transport.HTTP2.PingTimeout /= timeScale
	startTLSServer(server, client)
	defer server.Close()
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), poll.Timeout)
	defer cancel()

	if response, err := sendRequest(ctx, client, http.MethodPost, server.URL, "x"); err != nil || string(response.Body) != "HTTP/2.0" {
		t.Fatalf("got %v, %v; expected a response over HTTP/2", response, err)
	}
	latest.Load().dropWrites.Store(true)
	if _, err := sendRequest(ctx, client, http.MethodPost, server.URL, "x"); err == nil || ctx.Err() != nil {
		t.Fatalf("got %v, expected the ping to fail the request", err)
	}
	if _, err := sendRequest(ctx, client, http.MethodPost, server.URL, "x"); err != nil {
		t.Errorf("the next request failed: %v", err)
	}
}

func TestHTTP2RequestsSurviveGOAWAY(t *testing.T) {
	const senderCount, requestsPerSender = 8, 10
	var requestCount atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requestCount.Add(1)%senderCount == 0 {
			w.Header().Set("Connection", "close") // The HTTP/2 server sends GOAWAY.
		}
	}))
	server.EnableHTTP2 = true
	client := newLoopbackClient(t)
	startTLSServer(server, client)
	defer server.Close()
	var senders sync.WaitGroup
	for range senderCount {
		senders.Go(func() {
			for range requestsPerSender {
				if _, err := sendRequest(t.Context(), client, http.MethodPost, server.URL, "x"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	if requestCount.Load() != senderCount*requestsPerSender {
		t.Errorf("the server handled %d requests, expected %d", requestCount.Load(), senderCount*requestsPerSender)
	}
}
