package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

// outageDuration is longer than shortLease.
const outageDuration = 3500 * time.Millisecond

var (
	fencedServers = []harness.Backend{harness.Redis, harness.Postgres, harness.MySQL}
	allServers    = append([]harness.Backend{harness.Beanstalkd, harness.SQS}, fencedServers...)
)

// newProxiedFleet returns a fleet whose hosts, but not whose client, connect through a proxy.
func newProxiedFleet(t *testing.T, b harness.Backend, setup harness.Setup) (*harness.Fleet, *testserver.OutageProxy) {
	proxy := testserver.StartOutageProxy(t, b.Server(t))
	f := harness.NewFleet(t, b, setup)
	f.Env = []string{harness.URLVariable + "=" + proxy.URL}
	return f, proxy
}

func TestOutagesDoNotCountTowardMaxLost(t *testing.T) {
	harness.On(t, allServers, func(t *testing.T, b harness.Backend) {
		const maxLost = 2
		f, proxy := newProxiedFleet(t, b, harness.Setup{Queue: shortLease + fmt.Sprint("max_attempts = 1\nmax_lost = ", maxLost)})
		id := f.Do(script.Script{Await: f.Path("finish")})
		f.Start()
		for i := range maxLost {
			run := f.AwaitRun(id, i+1)
			proxy.Down.Store(true)
			time.Sleep(outageDuration)
			poll.Until(t, "the run is killed", func() bool { return !harness.Alive(run.PID) })
			proxy.Down.Store(false)
		}
		finishJobs(t, f)
		f.AwaitEnded(id)
	})
}

func TestResultsFromAnOutageAreRecordedBeforeJobsAreClaimedAgain(t *testing.T) {
	harness.On(t, fencedServers, func(t *testing.T, b harness.Backend) {
		f, proxy := newProxiedFleet(t, b, harness.Setup{Executor: "workers = 1\njobs_per_process = 64", Queue: shortLease})
		for range 3 {
			f.Start()
		}
		ids := f.DoMany(40, script.Script{Await: f.Path("finish")})
		waitForRunCount(t, f, 1, ids...)
		proxy.Down.Store(true)
		f.Write("finish", "")
		f.AwaitEnded(ids...)
		time.Sleep(outageDuration)
		proxy.Down.Store(false)

		finishJobs(t, f)
		f.WantRanOnce(ids...)
	})
}

func TestHealthFollowsAnOutageThatEndsWithTheLastJob(t *testing.T) {
	harness.On(t, allServers, func(t *testing.T, b harness.Backend) {
		port, err := testserver.FreePort()
		must(t, err)
		address := fmt.Sprint("127.0.0.1:", port)
		f, proxy := newProxiedFleet(t, b, harness.Setup{Queue: shortLease, More: fmt.Sprintf("host {\nlisten = %q\n}", address)})
		waitForReadiness := func(expected int) {
			t.Helper()
			poll.Until(t, fmt.Sprint("/readyz answers ", expected), func() bool {
				response, err := http.Get("http://" + address + "/readyz")
				f.Must(err)
				defer response.Body.Close()
				return response.StatusCode == expected
			})
		}
		id := f.Do(script.Script{Await: f.Path("finish")})
		host := f.Start()
		f.AwaitRun(id, 1)
		proxy.Down.Store(true)
		time.Sleep(1200 * time.Millisecond) // for a renewal to fail
		f.Write("finish", "")
		waitForReadiness(http.StatusServiceUnavailable)
		proxy.Down.Store(false)
		finishJobs(t, f)
		waitForReadiness(http.StatusOK)

		proxy.Down.Store(true)
		waitForReadiness(http.StatusServiceUnavailable)
		host.Signal(syscall.SIGTERM)
		host.Wait()
		if log := host.Log(); strings.LastIndex(log, "backend is back") > strings.LastIndex(log, "backend is failing") {
			t.Error(`the host logged "backend is back" while the backend was down`)
		}
	})
}
