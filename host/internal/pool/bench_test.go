package pool

import (
	"math"
	"testing"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// recycled is a task that offers itself for reuse when it has finished.
type recycled struct {
	Task
	b    *testing.B
	free chan<- *Task
}

func (*recycled) Started()             {}
func (*recycled) Noted(*protocol.Note) {}

func (*recycled) KillTime() int64 { return math.MaxInt64 / 2 }

func (r *recycled) Finished(outcome Outcome) {
	if outcome.Ending != Answered {
		r.b.Errorf("a task ended as %+v", outcome)
	}
	r.free <- &r.Task
}

// pump runs b.N jobs that do nothing, in batches, with at most inFlight in the pool.
func pump(b *testing.B, adjust func(*config.Executor), inFlight, batchSize int) {
	r := startRig(b, adjust)
	free := make(chan *Task, inFlight)
	for range inFlight {
		t := &recycled{b: b, free: free}
		t.Owner, t.Job = t, &protocol.Job{Id: "01JGFJJZ000000000000000000", Queue: "default", Kind: "nothing", Payload: make([]byte, 100), Attempt: 1}
		free <- &t.Task
	}
	b.ReportAllocs()
	b.ResetTimer()
	var batch []*Task
	for left := b.N; left > 0; left -= len(batch) {
		for batch = batch[:0]; len(batch) < min(batchSize, left); {
			t := <-free
			batch = append(batch, t)
		}
		r.Submit(batch)
	}
	for range inFlight {
		<-free
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}

func BenchmarkWindows(b *testing.B) { pump(b, workers(8), 2000, 500) }

func BenchmarkSharedProcesses(b *testing.B) { pump(b, shareProcesses(8, 64), 2000, 500) }

func BenchmarkOneAtATime(b *testing.B) { pump(b, workers(8), 1, 1) }

func BenchmarkFreshProcesses(b *testing.B) {
	pump(b, func(e *config.Executor) { e.Workers, e.Rotate.MaxJobs = 8, 1 }, 32, 1)
}
