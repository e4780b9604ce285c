package e2e_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// declareRemoteQueue declares the queue "remote" on a second backend.
func declareRemoteQueue(url string) string {
	return fmt.Sprintf("backend \"remote\" {\nurl = %q\nprefix = %q\n}\nqueue \"remote\" {\nbackend = \"remote\"\n}\n", url, harness.NewPrefix())
}

func TestRerunStoresOnlyItsNewFollowUps(t *testing.T) {
	harness.On(t, append(harness.Stateful(), harness.File, harness.SQSWithState), func(t *testing.T, b harness.Backend) {
		// While its hook cannot be stored, the parent stays unsettled with its follow-ups stored.
		proxy := testserver.StartOutageProxy(t, harness.Redis.Server(t))
		proxy.Down.Store(true)
		f := harness.NewFleet(t, b, harness.Setup{
			Executor: `targets = ["same", "different"]`, Queue: shortLease + `on_done = "remote"`,
			More: declareRemoteQueue(proxy.URL) + queueOn("same", "", "") + queueOn("different", "", ""),
		})
		f.Do(script.Script{Serial: 1, Enqueue: []job.Job{{Queue: "same"}}, EnqueueStamp: "different"})
		host := f.Start()
		host.AwaitLog("backend is failing")
		poll.Until(t, "the follow-ups are stored", func() bool { return f.Counts("same").Ready == 1 && f.Counts("different").Ready == 1 })
		host.Kill()

		proxy.Down.Store(false)
		f.Start()
		finishJobs(t, f)
		if same, different := f.Counts("same").Ready, f.Counts("different").Ready; same != 1 || different != 2 {
			t.Fatalf("two runs stored %d equal and %d different follow-ups, expected 1 and 2", same, different)
		}
	})
}

func TestOversizedFollowUpStoresNone(t *testing.T) {
	harness.On(t, []harness.Backend{harness.Beanstalkd, harness.SQS}, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: `targets = ["remote"]`, More: declareRemoteQueue(b.URL(t))})
		var followUps []job.Job
		for _, size := range []int{10, map[string]int{harness.Beanstalkd.Name: 100_000, harness.SQS.Name: 900_000}[b.Name], 11} {
			followUps = append(followUps, job.Job{Queue: "remote", Payload: make([]byte, size)})
		}
		id := f.Do(script.Script{Enqueue: followUps})
		f.Start()
		f.AwaitDead(harness.Queue, id)
		if count := f.Counts("remote").Ready; count != 0 {
			t.Fatalf("%d follow-ups of the dead job are stored, expected none", count)
		}
	})
}

func TestBeanstalkdInDrainModeRunsJobsBehindFailedOne(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Beanstalkd())
	f := harness.NewFleet(t, harness.At("beanstalkd", server.URL), harness.Setup{Executor: "workers = 2"})
	f.Do(script.Script{Fail: 1})
	ids := f.DoMany(200, script.Script{})
	f.Must(server.Signal(syscall.SIGUSR1))

	f.Start()
	f.AwaitEnded(ids...)
	stdout, stderr, _ := f.Try("ping")
	wantContains(t, stdout+stderr, "drain")
}

func TestFollowUpsDoNotWaitForSilentHookBackend(t *testing.T) {
	t.Parallel()
	proxy := testserver.StartOutageProxy(t, harness.Redis.Server(t))
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{
		Executor: `targets = ["local"]`, Queue: `on_dead = "remote"`, More: declareRemoteQueue(proxy.URL) + queueOn("local", "", ""),
	})
	f.Start()
	proxy.Silent.Store(true)
	dead := f.Do(script.Script{Permanent: "invalid input"})
	f.AwaitEnded(dead)

	// Each parent is pushed after the previous follow-up is stored. If each waited for a call
	// to the silent backend to time out, they would exceed poll.Timeout together.
	const parentCount = 30
	pushedCount := 0
	poll.Until(t, "every follow-up is stored", func() bool {
		storedCount := int(f.Counts("local").Ready)
		if storedCount == pushedCount && pushedCount < parentCount {
			f.Do(script.Script{Enqueue: []job.Job{{Queue: "local"}}})
			pushedCount++
		}
		return storedCount == parentCount
	})
	proxy.Silent.Store(false)
	f.AwaitDead(harness.Queue, dead)
}
