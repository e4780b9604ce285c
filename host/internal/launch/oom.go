package launch

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/internal/oomkill"
)

// oomExpiryInterval is the least time for which an OOM kill can be attributed to a
// plugin. It allows for the kernel to free a large process's memory.
const oomExpiryInterval = 2 * time.Second

// oomTracker attributes each recent OOM kill to at most one plugin that died by SIGKILL.
type oomTracker struct {
	counter oomkill.Counter

	mu sync.Mutex
	// accountedCount is the number of kills that have been attributed or have expired.
	accountedCount uint64
}

func newOOMTracker(counter oomkill.Counter) *oomTracker {
	count, _ := counter.Read()
	return &oomTracker{counter: counter, accountedCount: count}
}

// expireKills discards the kills of other processes, such as a job's children, until ctx ends.
func (t *oomTracker) expireKills(ctx context.Context) {
	ticker := time.NewTicker(oomExpiryInterval)
	defer ticker.Stop()
	var previousCount uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		t.mu.Lock()
		t.accountedCount = max(t.accountedCount, previousCount)
		t.mu.Unlock()
		previousCount, _ = t.counter.Read()
	}
}

// attributeKill reports whether the OOM killer caused the exit that report describes.
func (t *oomTracker) attributeKill(report shim.Report) bool {
	// A shell that wraps the plugin reports its child's signal as an exit status.
	const killedChildStatus = 128 + int(syscall.SIGKILL)
	status := syscall.WaitStatus(report.Value)
	if report.Event != shim.Exited || status.Signal() != syscall.SIGKILL && status.ExitStatus() != killedChildStatus {
		return false
	}
	count, _ := t.counter.Read()
	t.mu.Lock()
	defer t.mu.Unlock()
	if count <= t.accountedCount {
		return false
	}
	t.accountedCount++
	return true
}
