package faults_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// lingering returns what find still finds after a long wait.
func lingering(find func() []string) []string {
	for deadline := time.Now().Add(poll.Timeout); ; time.Sleep(100 * time.Millisecond) {
		if found := find(); len(found) == 0 || time.Now().After(deadline) {
			return found
		}
	}
}

// leftoversWhileIdle looks for what a host that is still up could keep for ever,
// and would clear by exiting.
func (a *arena) leftoversWhileIdle() []string {
	// A host takes permits just to look in the queue, so it must stop looking.
	a.fleet.Must(a.client.Pause(a.t.Context(), limitedQueue))
	return lingering(func() []string { return append(a.files("*/*.scratch/*"), a.permits()...) })
}

func (a *arena) leftoversAtTheEnd() []string {
	found := lingering(func() []string { return append(a.files("*"), a.processes()...) })
	return append(found, a.heldKeys()...)
}

// files looks where hosts keep their sockets, journals and scratch folders.
func (a *arena) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(a.temp, pattern))
	a.fleet.Must(err)
	return paths
}

// processes finds hosts, shims, plugins and their children by their working folder.
func (a *arena) processes() (found []string) {
	all, err := procfs.AllProcs()
	a.fleet.Must(err)
	for _, p := range all {
		if dir, _ := p.Cwd(); dir == a.fleet.Dir {
			name, _ := p.Comm()
			found = append(found, fmt.Sprintf("process %d (%s)", p.PID, name))
		}
	}
	return found
}

func (a *arena) permits() (found []string) {
	state, _, err := a.fleet.State(limitedQueue)
	a.fleet.Must(err)
	snapshot, err := state.Read(a.t.Context(), "limit/"+limitedQueue)
	a.fleet.Must(err)
	for _, entry := range snapshot.Entries {
		var ledger struct {
			Permits map[string]struct{ Count, Until int64 }
		}
		a.fleet.Must(json.Unmarshal(entry.Value, &ledger))
		for holder, p := range ledger.Permits {
			if p.Until > snapshot.Now.UnixMilli() {
				found = append(found, fmt.Sprintf("%d permits of %s", p.Count, holder))
			}
		}
	}
	return found
}

// heldKeys tries each unique key, which leaves jobs in the queue.
func (a *arena) heldKeys() (found []string) {
	for n := range uniqueKeys {
		result, err := a.client.Enqueue(a.t.Context(), job.Job{Queue: harness.Queue, Unique: uniqueKey(n)})
		a.fleet.Must(err)
		if result.Duplicate {
			found = append(found, fmt.Sprintf("unique key %s, held by %s", uniqueKey(n), result.ID))
		}
	}
	return found
}
