package httpcall

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func newLoopbackClient(t *testing.T) *Client {
	client := New(Allowed{{host: "127.0.0.1"}}, 1)
	t.Cleanup(client.Close)
	return client
}

// sendRequest sends what an HTTP job does: a request with an Idempotency-Key and NoReplay.
func sendRequest(ctx context.Context, client *Client, method, address, body string) (*Response, error) {
	url, err := ParseURL(address)
	if err != nil {
		return nil, err
	}
	return client.Do(ctx, &Request{Method: method, URL: url, Header: http.Header{"Idempotency-Key": {"k"}}, Body: []byte(body), NoReplay: true})
}

// scripted answers each request with the next reply. One that ends in "<close>" then hangs up.
func scripted(t *testing.T, replies ...string) (url string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int32)
	var next atomic.Int32
	answer := func(conn net.Conn) {
		defer conn.Close()
		for reader, last := bufio.NewReader(conn), false; !last; {
			request, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, request.Body)
			var reply string
			reply, last = strings.CutSuffix(replies[min(int(next.Add(1)), len(replies))-1], "<close>")
			_, _ = io.WriteString(conn, strings.ReplaceAll(reply, "\n", "\r\n"))
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go answer(conn)
		}
	}()
	return "http://" + listener.Addr().String(), connections
}

const ok = "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"

func TestConnectionsAreReusedOnlyWhenClean(t *testing.T) {
	for name, test := range map[string]struct {
		first, expected string
		connections     int32
	}{
		"plain":         {ok, "ok", 1},
		"chunked":       {"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\na\n1\nb\n0\nT: v\n\n", "ab", 1},
		"interim":       {"HTTP/1.1 103 Early Hints\n\n" + ok, "ok", 1},
		"no content":    {"HTTP/1.1 204 No Content\n\n", "", 1},
		"until close":   {"HTTP/1.0 200 OK\n\nall<close>", "all", 2},
		"cut":           {"HTTP/1.1 200 OK\nContent-Length: 9000000\n\n" + strings.Repeat("x", MaxBody+1), strings.Repeat("x", MaxBody), 2},
		"short body":    {"HTTP/1.1 200 OK\nContent-Length: 9\n\npart<close>", "part", 2},
		"large headers": {"HTTP/1.1 200 OK\nA: " + strings.Repeat("x", 1<<20), "headers exceeded", 2},
		"not HTTP":      {"hello\n\n", "malformed HTTP", 2},
	} {
		client := newLoopbackClient(t)
		url, connections := scripted(t, test.first, ok)
		response, err := sendRequest(t.Context(), client, http.MethodPost, url, "x")
		if err != nil && !strings.Contains(err.Error(), test.expected) || err == nil && string(response.Body) != test.expected {
			t.Errorf("%s: got %.80v, %v", name, response, err)
		}
		response, err = sendRequest(t.Context(), client, http.MethodPost, url, "x")
		if err != nil || string(response.Body) != "ok" || connections.Load() < test.connections {
			t.Errorf("%s: then got %.80v, %v on connection %d", name, response, err, connections.Load())
		}
	}
}

func TestCancelEndsACallThatIsNeverAnswered(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := sendRequest(ctx, newLoopbackClient(t), http.MethodPost, server.URL, "x"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHostOutsideTheListIsNeverDialled(t *testing.T) {
	url, connections := scripted(t, ok)
	_, err := sendRequest(t.Context(), newLoopbackClient(t), http.MethodPost, strings.Replace(url, "127.0.0.1", "localhost", 1), "x")
	if !errors.Is(err, ErrNotAllowed) || connections.Load() > 0 {
		t.Errorf("got %v", err)
	}
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test")
	for _, client := range []*Client{New(nil, 1), NewUnrestricted(1)} {
		// The request is not sent.
		if proxy, err := client.transport.Proxy(httptest.NewRequest(http.MethodGet, "http://a.test/", nil)); proxy != nil || err != nil {
			t.Errorf("got the proxy %v and the error %v, expected neither", proxy, err)
		}
	}
}
