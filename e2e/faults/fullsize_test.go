package faults_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const httpQueue = "requests"

// fullSizeFleet has default settings, except for a short lease and room for all its jobs at once.
// Its harness.Queue and its httpQueue are on different executors.
type fullSizeFleet struct {
	*harness.Fleet
	jobCount int
	// responding makes the HTTP server respond. Until it is set, requests stay in flight.
	responding   atomic.Bool
	requestCount atomic.Int64
}

func newFullSizeFleet(t *testing.T, s store, responseDelay time.Duration) *fullSizeFleet {
	f := &fullSizeFleet{jobCount: 1000}
	if s.slow {
		f.jobCount = 40
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		responding := f.responding.Load()
		if f.requestCount.Add(1); responding {
			clock.Sleep(request.Context(), responseDelay)
		} else {
			<-request.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	backend := harness.At(s.name, s.url)
	if s.server != nil {
		backend = harness.At(s.name, testserver.For(t, *s.server).URL)
	}
	backend.WithState = s.broker
	capacity, policy := fmt.Sprint("workers = 2\njobs_per_process = ", f.jobCount/2), fmt.Sprintf("lease = %q", lease)
	f.Fleet = harness.NewFleet(t, backend, harness.Setup{
		Executor: capacity, Queue: policy,
		More: fmt.Sprintf("executor \"http\" {\nplugin = \"http\"\n%s\nconfig {\nurl = %q\n}\n}\n", capacity, server.URL) +
			harness.QueueBlock(httpQueue, "http", policy),
	})
	return f
}

func (f *fullSizeFleet) addRequests(count int) {
	f.Add(slices.Repeat([]job.Job{{Queue: httpQueue}}, count)...)
}

// countJobs sums both queues.
func (f *fullSizeFleet) countJobs() (unfinished, dead int) {
	for _, queue := range []string{harness.Queue, httpQueue} {
		stats := f.Counts(queue)
		unfinished += int(stats.Ready + stats.Delayed + stats.Running)
		dead += int(stats.Dead)
	}
	return unfinished, dead
}

// The backends run one after another, since this is timed.
func TestLongHostKillWithJobsInFlight(t *testing.T) {
	forEachLongRunBackend(t, func(t *testing.T, s store) {
		const timeout = lease + 10*time.Second
		f := newFullSizeFleet(t, s, 2*time.Second)
		f.addRequests(f.jobCount)
		host := f.Start()
		poll.Until(t, "every request is in flight", func() bool { return int(f.requestCount.Load()) >= f.jobCount })

		killedAt := time.Now()
		host.Kill()
		f.responding.Store(true)
		f.Launch()
		unfinished, dead := f.countJobs()
		for ; unfinished > 0 && time.Since(killedAt) < timeout; unfinished, dead = f.countJobs() {
			time.Sleep(pollInterval)
		}
		elapsed := time.Since(killedAt)
		fmt.Printf("SIGKILL  %-10s in_flight=%d unfinished=%d dead=%d took=%.1fs\n", s.name, f.jobCount, unfinished, dead, elapsed.Seconds())
		if unfinished+dead > 0 || elapsed > timeout {
			t.Errorf("%d jobs are unfinished and %d dead %s after the kill, expected none after %s", unfinished, dead, elapsed, timeout)
		}
	})
}

// Half of the healthy jobs share the executor of the job that kills its host, and half do not.
// None can finish during a run of that job, which kills the host before their sleep ends.
func TestLongHostKillerAmongHealthyJobs(t *testing.T) {
	forEachLongRunBackend(t, func(t *testing.T, s store) {
		t.Parallel()
		const jobDuration, timeout = time.Second, 5 * time.Minute
		f := newFullSizeFleet(t, s, jobDuration)
		f.responding.Store(true)
		f.addRequests(f.jobCount / 2)
		f.DoMany(f.jobCount/4, script.Script{Sleep: jobDuration})
		killer := f.Do(script.Script{Sleep: jobDuration / 2, KillOwnHost: true})
		f.DoMany(f.jobCount/4, script.Script{Sleep: jobDuration})

		start, host, killCount := time.Now(), f.Launch(), 0
		unfinished, dead := f.countJobs()
		for ; unfinished > 0 && time.Since(start) < timeout; unfinished, dead = f.countJobs() {
			if host.Exited() {
				host, killCount = f.Launch(), killCount+1
			}
			time.Sleep(pollInterval)
		}
		fmt.Printf("killer   %-10s healthy=%d host_kills=%d unfinished=%d dead=%d took=%s\n",
			s.name, f.jobCount, killCount, unfinished, dead, time.Since(start).Round(time.Second))
		if unfinished > 0 || dead != 1 {
			t.Fatalf("%d jobs are unfinished and %d dead, expected 0 and 1", unfinished, dead)
		}
		if failure := f.AwaitDead(harness.Queue, killer).Status.LastError(); failure.Cause != job.CauseLost {
			t.Errorf("the job that kills its host died of %+v, expected cause %q", failure, job.CauseLost)
		}
	})
}
