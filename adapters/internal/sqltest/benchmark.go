package sqltest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func reportRate(b *testing.B, jobsPerLoop int) {
	b.ReportMetric(float64(b.N*jobsPerLoop)/b.Elapsed().Seconds(), "jobs/s")
}

// BenchmarkPush pushes batches from one goroutine.
func (g Target) BenchmarkPush(b *testing.B) {
	for _, size := range []int{1, adapters.MaxBatch} {
		b.Run(fmt.Sprintf("batch=%d", size), func(b *testing.B) {
			q := Queue(b, g.Open(b, Prefix()))
			Push(b, q, Jobs(1)...)
			for b.Loop() {
				Push(b, q, Jobs(size)...)
			}
			reportRate(b, size)
		})
	}
}

// BenchmarkDrain claims and deletes from one queue as it grows: with 100,000 jobs
// waiting, with 1,000,000, and with 1,000,000 delayed or dead beside them. It then
// looks at that queue, and drains it to the end. Run it with -benchtime=1x.
func (g Target) BenchmarkDrain(b *testing.B) {
	const some, million, consumers, batch = 100_000, 1_000_000, 2, 500
	q := Queue(b, g.Open(b, Prefix()))
	drain := func(name string, drained, waiting, beside int, lifo bool) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				counts, err := q.Count(b.Context())
				Check(b, err)
				Push(b, q, Jobs(max(waiting-int(counts.Ready), 0))...)
				Push(b, q, idleJobs(max(beside-int(counts.Delayed+counts.Dead), 0))...)
				b.StartTimer()
				var left atomic.Int64
				var group errgroup.Group
				left.Store(int64(drained))
				for range consumers {
					group.Go(func() error {
						return consume(b.Context(), q, adapters.Claim{Max: batch, Lease: time.Minute, LIFO: lifo}, &left, func(adapters.Delivery) {})
					})
				}
				Check(b, group.Wait())
			}
			reportRate(b, drained)
		})
	}
	drain("waiting=100k", some, some, 0, false)
	drain("waiting=1M", some, million, 0, false)
	drain("waiting=1M+1M", some, million, million, false)
	drain("waiting=1M+1M,lifo", some, million, million, true)
	b.Run("count", func(b *testing.B) {
		for b.Loop() {
			_, err := q.Count(b.Context())
			Check(b, err)
		}
	})
	for _, state := range []job.State{job.Ready, job.Delayed, job.Dead} {
		b.Run("list="+string(state), func(b *testing.B) {
			query := adapters.Query{State: state, Limit: 100}
			for b.Loop() {
				page, err := q.List(b.Context(), query)
				Check(b, err)
				query.Cursor = page.Cursor
			}
		})
	}
	drain("waiting=1M+1M,all", million, million, million, false)
}

// idleJobs are delayed or dead, at many priorities.
func idleJobs(n int) []adapters.Push {
	jobs := Jobs(n)
	for i := range jobs {
		jobs[i].Priority, jobs[i].Delay = i%job.MaxPriority, time.Hour
		if i%2 == 0 {
			jobs[i].State = job.Dead
		}
	}
	return jobs
}
