package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestADroppedBeanstalkdConnectionStopsItsJob(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Beanstalkd())
	var cut atomic.Bool
	proxy := testserver.StartProxy(t, server, func() (request, reply testserver.Filter) {
		return func([]byte) bool { return !cut.Load() }, nil
	})
	f := harness.NewFleet(t, harness.At("beanstalkd", server.URL), harness.Setup{Queue: "max_attempts = 1\nlease = \"10s\""})
	f.Env = []string{harness.URLVariable + "=" + proxy.URL}
	id := f.Do(script.Script{Await: f.Path("go")})
	host := f.Start()
	first := f.AwaitRun(id, 1)

	cut.Store(true)
	host.AwaitLog("lease lost")
	poll.Until(t, "the job is killed", func() bool { return !harness.Alive(first.PID) })
	f.Write("go", "")
	cut.Store(false)
	want(t, "the second run's attempt", f.AwaitRun(id, 2).Attempt, 1)
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	want(t, "runs", len(f.Runs()), 2)
}

func TestAHostIsNotReadyWhileRedisIsDownOrDemoted(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	port, err := testserver.FreePort()
	must(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	f := harness.NewFleet(t, harness.At("redis", server.URL), harness.Setup{More: fmt.Sprintf("host {\nlisten = %q\n}", address)})
	f.Start()
	awaitStatus := func(status int) {
		t.Helper()
		poll.Until(t, fmt.Sprint("/readyz answers ", status), func() bool {
			answer, err := http.Get("http://" + address + "/readyz")
			f.Must(err)
			defer answer.Body.Close()
			_, err = io.Copy(io.Discard, answer.Body)
			return err == nil && answer.StatusCode == status
		})
	}
	replicaOf := func(primary ...any) {
		_, err := testserver.RedisDo(t.Context(), server, append([]any{"REPLICAOF"}, primary...)...)
		f.Must(err)
	}
	absent := testserver.For(t, testserver.Redis())
	absent.Kill()
	for _, outage := range []struct{ begin, end func() }{
		{server.Stop, func() { f.Must(server.Start()) }},
		{func() { replicaOf("127.0.0.1", absent.Port) }, func() { replicaOf("NO", "ONE") }},
	} {
		awaitStatus(http.StatusOK)
		outage.begin()
		awaitStatus(http.StatusServiceUnavailable)
		outage.end()
		awaitStatus(http.StatusOK)
		f.Reconnect()
		f.AwaitEnded(f.Do(script.Script{}))
		f.AwaitEmpty(harness.Queue)
	}
}
