package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/internal/testing/poll"
)

const testConnectionLimit = 16

func startLimitedListener(a *api) *Listener {
	a.limits.transfer = time.Hour // so that only an eviction closes a connection
	listener, err := listenWithLimit("127.0.0.1:0", a.Handler, hclog.NewNullLogger(), testConnectionLimit)
	a.must(err)
	listener.Start()
	a.t.Cleanup(func() { listener.Close(a.t.Context()) })
	return listener
}

func dialAndSend(a *api, listener *Listener, request string) net.Conn {
	a.t.Helper()
	conn, err := net.Dial("tcp", listener.Addr().String())
	a.must(err)
	a.t.Cleanup(func() { conn.Close() })
	a.must(conn.SetDeadline(time.Now().Add(poll.Timeout)))
	_, err = io.WriteString(conn, request)
	a.must(err)
	return conn
}

func readStatus(a *api, conn net.Conn) int {
	a.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	a.must(err)
	a.must(response.Body.Close())
	return response.StatusCode
}

const (
	healthRequest = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
	enqueueBody   = `{"queue":"q"}`
)

// formatEnqueueHead returns a request that the server acknowledges with status 100 once
// its handler reads the body.
func formatEnqueueHead(token string) string {
	return fmt.Sprintf("POST /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", token, len(enqueueBody))
}

func TestAFloodOfConnectionsDisplacesOnlyItself(t *testing.T) {
	for name, request := range map[string]string{
		"silent":                   "",
		"partial header":           "GET /healthz HTTP/1.1\r\n",
		"idle after a request":     healthRequest,
		"stalled body":             "POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{",
		"idle after a valid token": "GET /v1/queues HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + token + "\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			const floodSize = 5 * testConnectionLimit
			a := newAPI(t, bothTokens)
			listener := startLimitedListener(a)
			upload := dialAndSend(a, listener, formatEnqueueHead(token))
			readStatus(a, upload)

			var closedCount atomic.Int32
			for range floodSize {
				conn := dialAndSend(a, listener, request)
				go func() {
					if _, err := io.Copy(io.Discard, conn); !errors.Is(err, os.ErrDeadlineExceeded) {
						closedCount.Add(1)
					}
				}()
			}
			poll.Until(t, "the connections over the limit are closed", func() bool { return closedCount.Load() > floodSize-testConnectionLimit })
			if status := readStatus(a, dialAndSend(a, listener, healthRequest)); status != http.StatusOK {
				t.Errorf("/healthz answered %d", status)
			}
			_, err := io.WriteString(upload, enqueueBody)
			a.must(err)
			if status := readStatus(a, upload); status != http.StatusCreated {
				t.Errorf("the request that was in progress was answered %d", status)
			}
		})
	}
}

func TestAuthenticatedRequestsLeaveConnectionsForHealthChecks(t *testing.T) {
	a := newAPI(t, bothTokens)
	listener := startLimitedListener(a)
	for index := range testConnectionLimit {
		expected := http.StatusContinue
		if index >= testConnectionLimit*3/4 {
			expected = http.StatusTooManyRequests
		}
		if status := readStatus(a, dialAndSend(a, listener, formatEnqueueHead(pushToken))); status != expected {
			t.Errorf("request %d was answered %d, expected %d", index, status, expected)
		}
	}
	if status := readStatus(a, dialAndSend(a, listener, healthRequest)); status != http.StatusOK {
		t.Errorf("/healthz answered %d", status)
	}
}
