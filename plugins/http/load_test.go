package http

import (
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
)

func TestMain(m *testing.M) {
	protocoltest.ServeIfAsked(Serve)
	os.Exit(m.Run())
}

// keepBusy runs so many jobs through a plugin process, with up to inFlight at once.
func keepBusy(t testing.TB, p *protocoltest.Plugin, total, inFlight int) {
	for sent, done := 0, 0; done < total; {
		var window []*protocol.Job
		for ; sent < total && sent-done < inFlight; sent++ {
			window = append(window, &protocol.Job{Id: "01ARZ3NDEKTSV4RRFFQ69G5FAV", Queue: "q", Attempt: 1, Payload: make([]byte, 100)})
		}
		if len(window) > 0 {
			p.Send(0, window...)
		}
		for _, result := range p.Results() {
			if done++; result.Outcome != protocol.Outcome_OUTCOME_DONE {
				t.Fatalf("%s", result.Error)
			}
		}
	}
}

// holdAll runs jobs against a server that answers none until it has them all.
func holdAll(t testing.TB, count int) *protocoltest.Plugin {
	var arrived atomic.Int32
	all := make(chan struct{})
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if int(arrived.Add(1)) == count {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	})
	p := protocoltest.Launch(t, protocoltest.Command()).Run(settings{"url": url}, count)
	keepBusy(t, p, count, count)
	return p
}

func TestOneProcessHasManyRequestsInFlight(t *testing.T) { holdAll(t, 300) }

func BenchmarkMemoryOf5000InFlight(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(expect.PeakMemory(b, holdAll(b, 5000).PID)>>20), "MiB")
	}
}

// BenchmarkPost includes the server's share of the machine.
func BenchmarkPost(b *testing.B) {
	url := serve(b, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	p := protocoltest.Launch(b, protocoltest.Command()).Run(settings{"url": url}, 64)
	b.ResetTimer()
	keepBusy(b, p, b.N, 64)
}
