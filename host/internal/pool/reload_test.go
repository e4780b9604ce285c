package pool

import (
	"testing"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

func TestPoolsOfOneExecutorRunAtMostTwiceItsWorkers(t *testing.T) {
	t.Parallel()
	var predecessors []*Pool
	var rigs []*rig
	for range 2 {
		r := startRig(t, workers(2))
		r.occupy(2)
		r.StopAccepting()
		rigs, predecessors = append(rigs, r), append(predecessors, r.Pool)
	}
	latest := newRig(t, workers(2))
	latest.predecessors = predecessors
	if err := latest.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	waiting := latest.run("quick", "")
	poll.Until(t, "the worker that checked the plugin has stopped", func() bool { return len(latest.seen(event.WorkerStopped)) == 1 })
	if load := latest.Load(); load.Slots != 0 || waiting.finished() {
		t.Fatalf("beside four busy predecessors the load is %+v", load)
	}
	rigs[0].touch("go")
	waiting.succeeds()
	poll.Until(t, "the pool has all its slots", func() bool { return latest.Load().Slots == 2 })
}
