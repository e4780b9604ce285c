package faults_test

import (
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
)

const (
	listenVariable = "FAULTS_LISTEN"

	// The workers of each host.
	serialWorkers = 4
	sharedWorkers = 2
	longWorkers   = 3

	// Each schedule is due every second and does not overlap, so it runs every other second.
	tickDuration = 1300 * time.Millisecond
)

var scheduleNames = []string{"first", "second", "third"}

func (s store) getJobsPerProcess() int {
	if s.slow {
		return 2
	}
	return 12
}

// getSlotCounts returns, for each queue that the recovery trial loads, how many of its
// jobs one host can run at once.
func (s store) getSlotCounts() map[string]int {
	return map[string]int{harness.Queue: serialWorkers, sharedQueue: sharedWorkers * s.getJobsPerProcess(), longQueue: longWorkers}
}

// setup puts the limits out of the faults' reach, so that they alone kill no job.
// One fault can cost a job several leases, as when claim after claim loses its reply.
func (a *arena) setup() harness.Setup {
	policy := fmt.Sprintf("lease = %q\nmax_attempts = %d\nbackoff {\ndelays = [\"10ms\"]\n}\n", lease, a.faults+5)
	if !a.defaultMaxLost {
		policy += fmt.Sprintf("max_lost = %d\n", 20*a.faults+20)
	}
	keepDone := policy + `keep_done = "24h"`
	executorSettings := func(workers, generation int) string {
		return fmt.Sprintf(`workers = %d
			timeout = "1h"
			args = ["%d"]
			targets = [%q, %q]
			pass_env = ["PATH", "TMPDIR", %q]
			`, workers, generation, onwardQueue, stampQueue, script.HostVariable)
	}
	blocks := fmt.Sprintf(`
		host {
		  drain_timeout = "1h"
		  listen        = env(%[1]q, "127.0.0.1:0")
		}
		executor "relay" {
		  plugin  = "forward"
		  workers = 1
		  targets = [%[2]q]
		  config {
		    to = %[2]q
		  }
		}
		`, listenVariable, onwardQueue) +
		harness.ExecutorBlock("shared", executorSettings(sharedWorkers, a.generation)+fmt.Sprint("jobs_per_process = ", a.store.getJobsPerProcess())) +
		harness.ExecutorBlock("derived", executorSettings(1, 0)) +
		harness.QueueBlock(onwardQueue, "test", keepDone) +
		harness.QueueBlock(relayQueue, "relay", policy) +
		harness.QueueBlock(limitedQueue, "test", policy+"concurrency = 3") +
		harness.QueueBlock(sharedQueue, "shared", policy+fmt.Sprintf("on_done = %q", hookQueue)) +
		harness.QueueBlock(stampQueue, "derived", keepDone) +
		harness.QueueBlock(hookQueue, "derived", keepDone)
	if a.recovery {
		blocks += harness.ExecutorBlock("long", executorSettings(longWorkers, 0)) +
			harness.ExecutorBlock("ticks", executorSettings(1, 0)) +
			harness.QueueBlock(longQueue, "long", policy) +
			harness.QueueBlock(tickQueue, "ticks", policy) +
			harness.QueueBlock(hostKillerQueue, "test", policy)
		for _, name := range scheduleNames {
			blocks += fmt.Sprintf("schedule %q {\ncron = \"@every 1s\"\nqueue = %q\nmax_attempts = 0\npayload_text = %q\n}\n",
				name, tickQueue, script.Script{Sleep: tickDuration}.Payload())
		}
	}
	return harness.Setup{
		Executor: executorSettings(serialWorkers, a.generation),
		Queue:    policy + fmt.Sprintf("on_dead = %q", hookQueue),
		More:     blocks,
	}
}
