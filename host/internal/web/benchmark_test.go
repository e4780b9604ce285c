package web

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func BenchmarkEmptyHandler(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }))
	defer server.Close()
	postFromFiftyConnections(b, server.Listener.Addr())
}

func BenchmarkEnqueueOnRedis(b *testing.B) {
	source := fmt.Appendf(nil, "backend \"main\" {\nurl = %q\n}\nqueue \"q\" {}\n%s", testserver.For(b, testserver.Redis()).URL, bothTokens)
	cfg, err := config.Parse("hostler.hcl", source, config.Options{Drivers: []adapters.Driver{redis.Driver()}, Work: true})
	if err != nil {
		b.Fatal(err)
	}
	h := New(Options{})
	h.Switch(cfg, func() (*client.Client, error) { return client.New(cfg.ClientOptions()) })
	defer h.Close(b.Context())
	listener, err := Listen("127.0.0.1:0", h, hclog.NewNullLogger())
	if err != nil {
		b.Fatal(err)
	}
	listener.Start()
	defer listener.Close(b.Context())
	postFromFiftyConnections(b, listener.Addr())
}

// postFromFiftyConnections does without http.Client, whose cost would hide the server's.
func postFromFiftyConnections(b *testing.B, address net.Addr) {
	const body = `{"queue":"q","payload":{"size":200}}`
	request := fmt.Appendf(nil, "POST /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", token, len(body), body)
	var sent atomic.Int64
	var posting sync.WaitGroup
	b.ResetTimer()
	for range 50 {
		conn, err := net.Dial("tcp", address.String())
		if err != nil {
			b.Fatal(err)
		}
		posting.Go(func() {
			defer conn.Close()
			for answers := bufio.NewReader(conn); sent.Add(1) <= int64(b.N); {
				_, _ = conn.Write(request) // a failure shows in the answer
				answer, err := http.ReadResponse(answers, nil)
				if err != nil || answer.StatusCode != http.StatusCreated {
					b.Error(answer, err)
					return
				}
				_, _ = io.Copy(io.Discard, answer.Body)
				answer.Body.Close()
			}
		})
	}
	posting.Wait()
	b.StopTimer()
}
