package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// exact is JSON that any decoding and encoding on the way would change.
const exact = `{"n":[9007199254740993,0.12345678901234568,1.0,[],{}]}`

func TestEveryExecutorOnEveryBackend(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		posted := make(chan string, 1)
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			posted <- string(body)
		}))
		defer server.Close()
		f := harness.NewFleet(t, b, harness.Setup{More: signing +
			builtin("process", "process", "", `command = ["sh", "-c", "cat > process.out"]`) +
			builtin("persistent", "process", "", "command = [\"sh\", \"worker.sh\"]\npersistent = true") +
			builtin("http", "http", "", fmt.Sprintf("url = %q", server.URL)) +
			builtin("forward", "forward", `targets = ["work"]`, "") +
			builtin("closure", "closure", `targets = ["work"]`, ""),
		})
		f.Write("worker.sh", `while read -r line; do printf '%s' "$line" > persistent.out; echo "$line" | sed 's/.*\("id":"[^"]*"\).*/{\1}/'; done`)
		f.Add(
			job.Job{Queue: "process", Payload: []byte(exact)},
			job.Job{Queue: "persistent", Payload: []byte(exact)},
			job.Job{Queue: "http", Payload: []byte(exact)},
			job.Job{Queue: "forward", Payload: []byte(`{"queue":"work","payload":` + exact + `}`)},
			job.Job{Queue: "closure", Payload: []byte(`{"source":"def main(n):\n  enqueue('work', n + 2)","args":{"n":9007199254740991}}`)},
		)
		host := f.Start()
		poll.Until(t, "seven jobs are done", func() bool { return strings.Count(host.Log(), "job done") == 7 })

		want(t, "the POST", <-posted, exact)
		for _, name := range []string{"process.out", "persistent.out"} {
			written, err := os.ReadFile(filepath.Join(f.Dir, name))
			f.Must(err)
			wantContains(t, string(written), exact)
		}
		for _, payload := range []string{exact, "9007199254740993"} {
			if !slices.ContainsFunc(f.Runs(), func(run harness.Run) bool { return run.Sum == sum([]byte(payload)) }) {
				t.Errorf("no follow-up job had the payload %s", payload)
			}
		}
		host.Stop()
	})
}

func TestHungJobsTimeOutAndFreeTheirSlots(t *testing.T) {
	t.Parallel()
	silence := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 0 {
			<-silence
		}
	}))
	defer server.Close()
	defer close(silence)
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: builtin("closure", "closure", "workers = 1", "") +
		builtin("http", "http", "workers = 1\njobs_per_process = 1", fmt.Sprintf("url = %q", server.URL)),
	})
	hung := f.Add(
		job.Job{Queue: "closure", MaxAttempts: 1, Timeout: time.Second, Payload: []byte(`{"source":"def main():\n  while True:\n    pass"}`)},
		job.Job{Queue: "http", MaxAttempts: 1, Timeout: time.Second, Payload: []byte("hang")},
	)
	f.Add(job.Job{Queue: "closure", Payload: []byte(`{"source":"def main():\n  pass"}`)}, job.Job{Queue: "http"})
	wantContains(t, f.Drain().Log(), "done=2")
	wantDeath(t, f.AwaitDead("closure", hung[0]), job.CauseTimeout, 1, "1s")
	wantDeath(t, f.AwaitDead("http", hung[1]), job.CauseTimeout, 1, "1s")
}

func TestAMemoryBombCostsOnlyItsOwnJobByDefault(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: builtin("closure", "closure", "", "")})
	bomb := f.Add(job.Job{
		Queue: "closure", MaxAttempts: 1,
		Payload: []byte(`{"source":"def main():\n  kept = []\n  while True:\n    kept.append('x' * 10000000)"}`),
	})[0]
	f.Add(slices.Repeat([]job.Job{{Queue: "closure", MaxAttempts: 1, Payload: []byte(`{"source":"def main():\n  pass"}`)}}, 20)...)
	wantContains(t, f.Drain().Log(), "done=20")
	wantDeath(t, f.AwaitDead("closure", bomb), job.CauseMemory, 1, "kill_memory")
}

func TestOneProcessRunsManyRequestsAtOnce(t *testing.T) {
	t.Parallel()
	const atOnce = 200
	var arrived sync.WaitGroup
	arrived.Add(atOnce)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	defer server.Close()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{
		More: builtin("http", "http", fmt.Sprint("workers = 1\njobs_per_process = ", atOnce), fmt.Sprintf("url = %q", server.URL)),
	})
	f.Add(slices.Repeat([]job.Job{{Queue: "http", MaxAttempts: 1}}, atOnce)...)
	wantContains(t, f.Drain().Log(), fmt.Sprint("done=", atOnce))
}

func TestAfterASharedCrashOnlyTheCulpritIsCharged(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{Executor: "workers = 1\njobs_per_process = 8", Queue: "max_attempts = 1"})
	f.DoMany(5, script.Script{Sleep: 300 * time.Millisecond})
	culprit := f.Do(script.Script{Sleep: 100 * time.Millisecond, Crash: true})
	wantContains(t, f.Drain().Log(), "done=5")
	wantDeath(t, f.AwaitDead(harness.Queue, culprit), job.CauseCrash, 1, "SIGKILL")
}
