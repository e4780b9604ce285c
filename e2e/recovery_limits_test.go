package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestRateHoldsWhenHostsHaveDifferentPeriods(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		const perMinute = 30
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1", Queue: `rate = env("RATE", "1/1s")`})
		waitForRuns := func(count int) {
			poll.Until(t, fmt.Sprintf("%d jobs have started", count), func() bool { return len(f.Runs()) >= count })
		}
		perMinuteEnv := []string{fmt.Sprintf("RATE=%d/1m", perMinute)}
		f.DoMany(4*perMinute, script.Script{})
		start := time.Now()
		f.Env = perMinuteEnv
		first := f.Start()
		waitForRuns(perMinute)
		first.Stop()

		// The host with the short period must not erase the starts that the next one has to count.
		f.Env = nil
		f.Start()
		waitForRuns(perMinute + 1)
		f.Env = perMinuteEnv
		f.Start()
		waitForRuns(len(f.Runs()) + 3)
		time.Sleep(time.Second)

		// At most, each rate has been used in full.
		runCount, elapsed := len(f.Runs()), time.Since(start)
		if limit := perMinute*(int(elapsed/time.Minute)+1) + int(elapsed/time.Second) + 1; runCount > limit {
			t.Fatalf("%d jobs started in %s, expected at most %d", runCount, elapsed, limit)
		}
	})
}

func TestPayloadBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	// The executor has 64 slots, and may hold 64 MiB and the job that passes that.
	const jobCount, maxInFlight = 12, 9
	var requestCount atomic.Int64
	respond := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		requestCount.Add(1)
		_, _ = io.Copy(io.Discard, request.Body) // a failed request fails its job
		select {
		case <-respond:
		case <-request.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	f := harness.NewFleet(t, harness.Redis, harness.Setup{More: builtin("uploads", "http", "workers = 1\ntimeout = \"1h\"", fmt.Sprintf("url = %q", server.URL))})
	for range jobCount {
		f.Add(job.Job{Queue: "uploads", MaxAttempts: 1, Payload: make([]byte, job.MaxPayload)})
	}
	f.Start()
	start := time.Now()
	poll.Until(t, "64 MiB are in flight", func() bool { return requestCount.Load() >= maxInFlight-1 })
	time.Sleep(time.Since(start)) // long enough to send as many again
	if count := requestCount.Load(); count > maxInFlight {
		t.Errorf("%d jobs of 8 MiB are in flight, expected at most %d", count, maxInFlight)
	}
	close(respond)
	if deadCount := f.AwaitEmpty("uploads"); deadCount != 0 || requestCount.Load() != jobCount {
		t.Errorf("%d jobs made %d requests, and %d are dead", jobCount, requestCount.Load(), deadCount)
	}
}
