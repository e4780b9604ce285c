package redis

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// bodySize is what a payload of 100 bytes comes to.
const bodySize = 150

// measure starts the clock, and returns what reports each side's CPU time for a job.
func measure(b *testing.B, server *testserver.Server) (report func()) {
	used := func() (inRedis, inGo float64) {
		info := do(b, server, "INFO", "cpu").(string)
		for _, match := range regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`).FindAllStringSubmatch(info, -1) {
			seconds, _ := strconv.ParseFloat(match[1], 64)
			inRedis += seconds * 1e9
		}
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return inRedis, float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	redisBefore, goBefore := used()
	b.ReportAllocs()
	b.ResetTimer()
	return func() {
		b.StopTimer()
		redisAfter, goAfter := used()
		b.ReportMetric((redisAfter-redisBefore)/float64(b.N), "redis-ns/op")
		b.ReportMetric((goAfter-goBefore)/float64(b.N), "go-ns/op")
	}
}

// fill pushes n jobs like model.
func (q tester) fill(n int, model adapters.Push) {
	for ; n > 0; n -= adapters.MaxBatch {
		jobs := make([]adapters.Push, min(n, adapters.MaxBatch))
		for i := range jobs {
			jobs[i] = model
			jobs[i].ID = job.NewID()
		}
		q.push(jobs...)
	}
}

func BenchmarkPush(b *testing.B) {
	for _, batch := range []int{1, 25, 1000} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			server := testserver.For(b, testserver.Redis())
			q, jobs := openQueue(b, server.URL), numbered(0, b.N, bodySize)
			defer measure(b, server)()
			for i := 0; i < b.N; i += batch {
				q.push(jobs[i:min(i+batch, b.N)]...)
			}
		})
	}
}

func BenchmarkClaimAndSettle(b *testing.B) {
	const million = 1_000_000
	body := make([]byte, bodySize)
	for _, c := range []struct {
		name   string
		batch  int
		action adapters.Action
		others int
		other  adapters.Push
	}{
		{name: "batch=1", batch: 1, action: adapters.Delete},
		{name: "batch=100", batch: 100, action: adapters.Delete},
		{name: "batch=1000", batch: 1000, action: adapters.Delete},
		{name: "kept", batch: 500, action: adapters.Done},
		{"million-waiting", 1000, adapters.Delete, million, adapters.Push{Body: body, Priority: -1}},
		{"million-delayed", 1000, adapters.Delete, million, adapters.Push{Body: body, Delay: time.Hour}},
		{"million-dead", 1000, adapters.Delete, million, adapters.Push{Body: body, State: job.Dead, Status: []byte("failed")}},
	} {
		b.Run(c.name, func(b *testing.B) {
			server := testserver.For(b, testserver.Redis())
			q := openQueue(b, server.URL)
			if b.N > 1 { // the first run only sizes the next
				q.fill(c.others, c.other)
			}
			q.fill(b.N, adapters.Push{Body: body})
			defer measure(b, server)()
			for left := b.N; left > 0; {
				got := q.claim(min(c.batch, left))
				q.settle(c.action, got...)
				left -= len(got)
			}
		})
	}
}

func BenchmarkCountAndListAMillion(b *testing.B) {
	q := openQueue(b, testserver.For(b, testserver.Redis()).URL)
	for priority := range 1000 {
		q.fill(1000, adapters.Push{Body: make([]byte, bodySize), Priority: priority})
	}
	b.Run("count", func(b *testing.B) {
		for b.Loop() {
			q.wantCounts(adapters.Counts{Ready: 1_000_000})
		}
	})
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			q.list(adapters.Query{State: job.Ready})
		}
	})
}

func BenchmarkLargeJob(b *testing.B) {
	for _, size := range []int{10 << 10, 1 << 20, 8 << 20} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			server := testserver.For(b, testserver.Redis())
			q, jobs := openQueue(b, server.URL), numbered(0, 1, size)
			defer measure(b, server)()
			for range b.N {
				q.push(jobs...)
				q.settle(adapters.Delete, q.claim(1)...)
			}
		})
	}
}
