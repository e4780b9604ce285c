package dispatch

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const leaseTime = 30 * time.Second

// behavior is a test job's payload.
type behavior struct {
	Duration time.Duration
	// These happen when Duration has passed.
	KillsHost, CrashesProcess, FailsOnce bool
}

// cluster is simulated hosts on one memory backend. Queues "a" and "b" each have an executor.
type cluster struct {
	*client.Client
	t         *testing.T
	store     *store.Store
	config    config.Config
	name      string
	slotCount int
	// isBroker makes the hosts see a store that cannot update a leased job's status.
	isBroker bool

	mu                   sync.Mutex
	runCounts, doneCount map[string]int
	runningCount         int
}

func runCluster(t *testing.T, slotCount int, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, name: job.NewID(), slotCount: slotCount, runCounts: map[string]int{}, doneCount: map[string]int{}}
		for _, name := range []string{"a", "b"} {
			c.config.Queues = append(c.config.Queues, config.Queue{
				Name: name, Backend: "main", Executor: name, Weight: 1, Lease: leaseTime, MaxAttempts: 2, MaxLost: 5,
				Backoff: job.Backoff{Initial: 5 * time.Second}, Verify: config.VerifyOff,
			})
		}
		c.Client, c.store = c.openClient(memory.Driver())
		test(t, c)
	})
}

func (c *cluster) openClient(driver adapters.Driver) (*client.Client, *store.Store) {
	opened, s, err := client.NewWithStore(client.Options{
		Drivers: []adapters.Driver{driver}, Backends: []client.Backend{{Name: "main", URL: "memory:" + c.name}},
		Queues: []client.Queue{{Name: "a"}, {Name: "b"}},
	}, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = opened.Close() })
	return opened, s
}

func (c *cluster) addJobs(count int, template job.Job, b behavior) (ids []string) {
	template.Payload, _ = json.Marshal(b)
	for _, result := range c.EnqueueBatch(c.t.Context(), slices.Repeat([]job.Job{template}, count)) {
		if result.Err != nil {
			c.t.Fatal(result.Err)
		}
		ids = append(ids, result.ID)
	}
	return ids
}

func (c *cluster) getCounts(queue string) adapters.Counts {
	synctest.Wait()
	adapter, _, _ := c.store.Queue(queue)
	return fakelink.Count(c.t, adapter)
}

// getJob returns a job of queue "a".
func (c *cluster) getJob(id string) job.Info {
	c.t.Helper()
	synctest.Wait()
	info, err := c.Job(c.t.Context(), "a", id)
	if err != nil {
		c.t.Fatal(err)
	}
	return info
}

// expectProgress checks how many jobs are running, and how many of queue are done.
func (c *cluster) expectProgress(description, queue string, runningCount, doneCount int) {
	c.t.Helper()
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runningCount != runningCount || c.doneCount[queue] != doneCount {
		c.t.Fatalf("%s: %d running and %d done, expected %d and %d", description, c.runningCount, c.doneCount[queue], runningCount, doneCount)
	}
}

func (c *cluster) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

type fakeHost struct {
	*Dispatcher
	cluster *cluster
	link    fakelink.Link
	pools   []*fakePool
	// killed ends when the host is killed.
	killed context.Context
	kill   func()
}

func (c *cluster) startHost() *fakeHost {
	h := &fakeHost{cluster: c}
	h.link.Latency = time.Millisecond
	h.link.AdjustLimits = func(limits *adapters.Limits) { limits.Browse = !c.isBroker }
	var markKilled context.CancelFunc
	h.killed, markKilled = context.WithCancel(context.Background())
	h.kill = func() {
		h.link.SetMode(fakelink.Refusing)
		markKilled()
	}
	shared := &Shared{Logger: hclog.NewNullLogger(), Emit: func(e event.Event) {
		if e.Kind == event.JobDone {
			c.update(func() { c.doneCount[e.Queue]++ })
		}
	}}
	shared.Backends.Emit = shared.Emit
	var executors []Executor
	for _, q := range c.config.Queues {
		p := &fakePool{host: h, wakeup: notify.NewSignal(), stops: map[*pool.Task]chan pool.Ending{}}
		h.pools, executors = append(h.pools, p), append(executors, Executor{Config: config.Executor{Name: q.Executor}, Pool: p, Wakeup: p.wakeup})
	}
	publisher, s := c.openClient(h.link.Driver("memory"))
	var err error
	if h.Dispatcher, err = New(shared, &c.config, publisher, s, executors); err != nil {
		c.t.Fatal(err)
	}
	h.Start()
	var exited sync.WaitGroup
	exited.Go(func() {
		<-h.killed.Done()
		h.StopClaiming()
		_ = h.Finish(h.killed, h.killed)
	})
	c.t.Cleanup(func() {
		h.kill()
		exited.Wait()
		time.Sleep(time.Minute) // the fake pools' goroutines end
	})
	return h
}

// fakePool starts every task at once, in one process for isolated tasks and one for the rest.
type fakePool struct {
	host   *fakeHost
	wakeup notify.Signal

	mu    sync.Mutex
	stops map[*pool.Task]chan pool.Ending
}

func (p *fakePool) Load() pool.Load {
	p.mu.Lock()
	defer p.mu.Unlock()
	free := p.host.cluster.slotCount - len(p.stops)
	return pool.Load{Slots: p.host.cluster.slotCount, Free: max(free, 0), Waiting: max(-free, 0), PerTask: time.Second}
}

func (*fakePool) ReleaseWaiting(time.Duration) {}

func (p *fakePool) Abort(task *pool.Task, _ time.Duration) {
	p.stopTasks(pool.Aborted, func(other *pool.Task) bool { return other == task })
}

func (p *fakePool) stopAll(ending pool.Ending) {
	p.stopTasks(ending, func(*pool.Task) bool { return true })
}

// stopTasks returns how many tasks it stopped.
func (p *fakePool) stopTasks(ending pool.Ending, matches func(*pool.Task) bool) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for task, stop := range p.stops {
		if matches(task) && len(stop) == 0 {
			stop <- ending
			count++
		}
	}
	return count
}

func (p *fakePool) Submit(tasks []*pool.Task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, task := range tasks {
		stop := make(chan pool.Ending, 1)
		p.stops[task] = stop
		go func() {
			c := p.host.cluster
			c.update(func() { c.runCounts[task.Job.Id], c.runningCount = c.runCounts[task.Job.Id]+1, c.runningCount+1 })
			task.Owner.Started()
			outcome := p.runTask(task, stop)
			c.update(func() { c.runningCount-- })
			p.mu.Lock()
			delete(p.stops, task)
			p.mu.Unlock()
			if p.host.killed.Err() == nil {
				task.Owner.Finished(outcome)
				p.wakeup.Notify()
			}
		}()
	}
}

func (p *fakePool) runTask(task *pool.Task, stop chan pool.Ending) pool.Outcome {
	var b behavior
	_ = json.Unmarshal(task.Job.Payload, &b)
	finished := time.After(b.Duration)
	for protocol.Now() < task.Owner.KillTime() {
		select {
		case <-time.After(time.Duration(task.Owner.KillTime() - protocol.Now())):
		case <-p.host.killed.Done():
			return pool.Outcome{}
		case ending := <-stop:
			return pool.Outcome{Ending: ending}
		case <-finished:
			return p.finishTask(task, b)
		}
	}
	return pool.Outcome{Ending: pool.LeaseExpired}
}

func (p *fakePool) finishTask(task *pool.Task, b behavior) pool.Outcome {
	isIsolated := task.Isolation != pool.NotIsolated
	result := &protocol.Result{Outcome: protocol.Outcome_OUTCOME_DONE}
	switch {
	case b.KillsHost:
		p.host.kill()
	case b.CrashesProcess:
		if p.stopTasks(pool.Crashed, func(other *pool.Task) bool { return (other.Isolation != pool.NotIsolated) == isIsolated }) == 1 && isIsolated {
			return pool.Outcome{Ending: pool.Failed, Cause: job.CauseCrash}
		}
		return pool.Outcome{Ending: pool.Crashed}
	case b.FailsOnce && task.Job.Attempt == 1:
		result.Outcome = protocol.Outcome_OUTCOME_FAILED
	}
	return pool.Outcome{Ending: pool.Answered, Result: result}
}
