package client_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func benchmarkOnRedis(b *testing.B, enqueue func(*client.Client, job.Job)) {
	c, err := client.Open(testserver.For(b, testserver.Redis()).URL, redis.Driver())
	noError(b, err)
	defer c.Close()
	b.ResetTimer()
	enqueue(c, job.Job{Queue: "q", Payload: make([]byte, 100)})
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
	if stats, err := c.Stats(b.Context(), "q"); err != nil || int(stats.Ready) != b.N {
		b.Fatalf("%d of %d jobs are stored: %v", stats.Ready, b.N, err)
	}
}

func BenchmarkEnqueueFrom50Goroutines(b *testing.B) {
	benchmarkOnRedis(b, func(c *client.Client, j job.Job) {
		var (
			callers sync.WaitGroup
			sent    atomic.Int64
		)
		for range 50 {
			callers.Go(func() {
				for sent.Add(1) <= int64(b.N) {
					if _, err := c.Enqueue(b.Context(), j); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		callers.Wait()
	})
}

func BenchmarkEnqueueBatch(b *testing.B) {
	benchmarkOnRedis(b, func(c *client.Client, j job.Job) { enqueueAll(b, c, slices.Repeat([]job.Job{j}, b.N)...) })
}
