package isolation

import (
	"sync"
	"time"
)

// idleReset is how long a window keeps its size while no isolated job runs.
const idleReset = 10 * time.Second

// Windows bounds the isolated jobs that each executor of a host runs at once. As in TCP
// slow start, a window opens at one job and grows by one for each that finishes, so it
// doubles every round. Windows are independent, except that a job with a limit of 1 runs
// beside no other isolated job of the host: one that kills the host kills every executor.
//
// The zero value is ready, and safe for concurrent use.
type Windows struct {
	mu                           sync.Mutex
	byExecutor                   map[string]*window
	runningCount, exclusiveCount int
}

type window struct {
	size int
	// runningByLimit counts the running jobs by their [Policy.GetLimit].
	runningByLimit map[int]int
	lastReleaseAt  time.Time
}

// CountAvailable returns how many more jobs with the given limit may start on executor.
func (ws *Windows) CountAvailable(executor string, limit int) int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.countAvailable(executor, limit)
}

func (ws *Windows) countAvailable(executor string, limit int) int {
	if ws.exclusiveCount > 0 || limit == 1 && ws.runningCount > 0 {
		return 0
	}
	w := ws.byExecutor[executor]
	if w == nil || len(w.runningByLimit) == 0 && time.Since(w.lastReleaseAt) > idleReset {
		delete(ws.byExecutor, executor)
		return min(limit, 1)
	}
	runningCount := 0
	for runningLimit, count := range w.runningByLimit {
		runningCount, limit = runningCount+count, min(limit, runningLimit)
	}
	return max(min(limit, w.size)-runningCount, 0)
}

// Acquire admits a job with the given limit, and reports whether it could.
func (ws *Windows) Acquire(executor string, limit int) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.countAvailable(executor, limit) == 0 {
		return false
	}
	if ws.byExecutor == nil {
		ws.byExecutor = map[string]*window{}
	}
	if ws.byExecutor[executor] == nil {
		ws.byExecutor[executor] = &window{size: 1, runningByLimit: map[int]int{}}
	}
	ws.addRunning(ws.byExecutor[executor], limit, 1)
	return true
}

func (ws *Windows) addRunning(w *window, limit, delta int) {
	if w.runningByLimit[limit] += delta; w.runningByLimit[limit] == 0 {
		delete(w.runningByLimit, limit)
	}
	if ws.runningCount += delta; limit == 1 {
		ws.exclusiveCount += delta
	}
}

// Result is how an isolated run ended.
type Result uint8

const (
	// Inconclusive leaves the window's size as it is.
	Inconclusive Result = iota
	// Finished widens the window by one.
	Finished
	// Crashed shrinks the window to one.
	Crashed
)

// Release follows a successful [Windows.Acquire] with the same executor and limit.
func (ws *Windows) Release(executor string, limit int, result Result) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byExecutor[executor]
	ws.addRunning(w, limit, -1)
	w.lastReleaseAt = time.Now()
	switch result {
	case Finished:
		w.size++
	case Crashed:
		w.size = 1
	}
}
