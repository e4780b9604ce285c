package process

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/internal/oomkill"
)

// exitError is how a command ended, with the end of its output.
type exitError struct {
	status syscall.WaitStatus
	tail   string
}

func (e *exitError) Error() string {
	message := fmt.Sprintf("command exited with code %d", e.status.ExitStatus())
	if e.status.Signaled() {
		message = fmt.Sprintf("command was killed by signal %d (%s)", e.status.Signal(), unix.SignalName(e.status.Signal()))
	}
	if e.tail != "" {
		message += ": " + e.tail
	}
	return message
}

// isCausedBy reports whether the command died of one of signals, or exited with 128 plus
// its number, as a shell does for a child that died of it.
func (e *exitError) isCausedBy(signals ...syscall.Signal) bool {
	if e.status.Signaled() {
		return slices.Contains(signals, e.status.Signal())
	}
	return slices.Contains(signals, syscall.Signal(e.status.ExitStatus()-128))
}

// oomBaselineMaxAge spares fast commands a read of the counter each.
const oomBaselineMaxAge = 100 * time.Millisecond

// oomDetector tells whether the OOM killer has acted during a job.
type oomDetector struct {
	counter oomkill.Counter

	mu       sync.Mutex
	count    uint64
	readTime time.Time
}

// getBaseline returns a recent count of kills, for the start of a job.
func (d *oomDetector) getBaseline() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.readTime) > oomBaselineMaxAge {
		d.refreshLocked()
	}
	return d.count
}

func (d *oomDetector) hasKilledSince(baseline uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refreshLocked()
	return d.count > baseline
}

func (d *oomDetector) refreshLocked() {
	if count, ok := d.counter.Read(); ok {
		d.count = count
	}
	d.readTime = time.Now()
}
