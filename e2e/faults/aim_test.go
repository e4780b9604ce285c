package faults_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

// worker is a plugin and its shim.
type worker struct{ plugin, shim int }

// awaitWork follows the ledger until more than skip runs have started on a host, and
// returns the worker of the latest. If the host gets no work soon, that is zero.
func (a *arena) awaitWork(s *seat, skip int) worker {
	ledger, err := os.OpenFile(a.fleet.Path("ledger"), os.O_RDONLY|os.O_CREATE, 0o600)
	a.fleet.Must(err)
	defer ledger.Close()
	_, err = ledger.Seek(0, io.SeekEnd)
	a.fleet.Must(err)
	for deadline := time.Now().Add(lease / 20); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		added, err := io.ReadAll(ledger)
		a.fleet.Must(err)
		var latest worker
		for line := range bytes.Lines(added) {
			// A line that is torn is passed over.
			if e := new(script.Entry); json.Unmarshal(line, e) == nil && e.Host == s.name && !e.End {
				latest, skip = worker{e.PID, e.Shim}, skip-1
			}
		}
		if skip < 0 {
			return latest
		}
	}
	return worker{}
}

// victim is mostly the busy worker's plugin or shim, and otherwise any worker's, which
// may be idle, starting, or the built-in one.
func (a *arena) victim(f *fault, s *seat, busy worker) *os.Process {
	if busy == (worker{}) || f.choice%4 == 0 {
		poll.Until(a.t, "the host has a worker", func() bool {
			workers := workersOf(s.host)
			if len(workers) > 0 {
				busy = workers[f.choice/4%len(workers)]
			}
			return len(workers) > 0
		})
	}
	if f.pid, f.from = busy.plugin, time.Now(); f.kind == killShim || f.kind == freezeShim {
		f.pid = busy.shim
	}
	victim, err := os.FindProcess(f.pid)
	a.fleet.Must(err)
	return victim
}

func workersOf(host *harness.Host) (workers []worker) {
	parents := map[int]int{}
	// Parents come before their children.
	for _, pid := range host.Descendants() {
		p, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		// A "sleep" is a job's child, which the shim has adopted.
		if stat, err := p.Stat(); err == nil && stat.State != "Z" && stat.Comm != "sleep" {
			if parents[pid] = stat.PPID; parents[stat.PPID] == host.PID {
				workers = append(workers, worker{pid, stat.PPID})
			}
		}
	}
	return workers
}
