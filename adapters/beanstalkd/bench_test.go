package beanstalkd

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const benchBatch = 500

// filled returns a queue that holds b.N jobs of 100 bytes, and its server.
func filled(b *testing.B) (*brokertest.Queue, *testserver.Server) {
	server := testserver.For(b, testserver.Beanstalkd())
	q := brokertest.Open(b, Driver(), adapters.Options{URL: server.URL, Prefix: "bench"}, adapters.QueueOptions{Name: "q"})
	pushes := make([]adapters.Push, benchBatch)
	for i := range pushes {
		pushes[i] = q.Encode(job.Job{Payload: bytes.Repeat([]byte("x"), 100)})
	}
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= benchBatch {
		if errs, err := q.Push(b.Context(), pushes[:min(left, benchBatch)]); errs != nil || err != nil {
			b.Fatal(errs, err)
		}
	}
	return q, server
}

func reportRate(b *testing.B) { b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s") }

func BenchmarkPush(b *testing.B) {
	filled(b)
	reportRate(b)
}

// BenchmarkClaimAndSettle overlaps claims and settles, as a host does.
func BenchmarkClaimAndSettle(b *testing.B) {
	q, _ := filled(b)
	b.ResetTimer()
	claimed := make(chan []adapters.Change, 1)
	var settling sync.WaitGroup
	settling.Go(func() {
		for changes := range claimed {
			if errs, err := q.Settle(b.Context(), changes); errs != nil || err != nil {
				b.Error(errs, err)
			}
		}
	})
	for left := b.N; left > 0; {
		var changes []adapters.Change
		for _, d := range q.Try(adapters.Claim{Max: benchBatch}) {
			changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Delete})
		}
		left -= len(changes)
		claimed <- changes
	}
	close(claimed)
	settling.Wait()
	reportRate(b)
}

// BenchmarkLibraryLoop is the yardstick: go-beanstalk from 50 goroutines. "bare" only
// reserves and deletes; the others also ask for the TTR and history, as the adapter must.
func BenchmarkLibraryLoop(b *testing.B) {
	for _, c := range []struct {
		name        string
		connections int
		stats       bool
	}{{"bare", 50, false}, {"stats", 50, true}, {"stats on one connection", 1, true}} {
		b.Run(c.name, func(b *testing.B) {
			_, server := filled(b)
			var tubes []*beanstalk.TubeSet
			for range c.connections {
				tubes = append(tubes, beanstalk.NewTubeSet(dial(b, server), "bench/q"))
			}
			b.ResetTimer()
			var running sync.WaitGroup
			for i := range 50 {
				running.Go(func() {
					tube := tubes[i%len(tubes)]
					for range (b.N + i) / 50 {
						id, _, err := tube.Reserve(time.Second)
						if err == nil && c.stats {
							_, err = tube.Conn.StatsJob(id)
						}
						if err == nil {
							err = tube.Conn.Delete(id)
						}
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			reportRate(b)
		})
	}
}

// dial connects as another program would.
func dial(t testing.TB, server *testserver.Server) *beanstalk.Conn {
	t.Helper()
	conn, err := beanstalk.Dial("tcp", server.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}
