package process

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Some platforms stop a service by sending SIGTERM to all its processes at once. A command
// may then exit just before this process sees its own signal, and the host's Drain message
// comes later still. So the result of a command waits briefly for those two.
const (
	// A failed command waits for the signal as long as it ran, within these bounds, so that
	// commands that fail fast are not slowed much.
	minFailureDelay = 25 * time.Millisecond
	maxFailureDelay = 250 * time.Millisecond
	// A successful command waits for 1% of its run time, up to maxSuccessDelay.
	successDelayDivisor = 100
	maxSuccessDelay     = 20 * time.Millisecond
	// drainMessageTimeout is how long Drain may take to follow a signal.
	drainMessageTimeout = 2 * time.Second
)

// signalWatcher observes the termination signals that this process receives. The zero
// value observes none.
type signalWatcher struct {
	mu sync.Mutex
	// next ends at the next signal.
	next   context.Context
	cancel context.CancelFunc
}

// watchSignals observes signals until the returned function is called.
func (w *signalWatcher) watchSignals() (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	var watching sync.WaitGroup
	watching.Go(func() {
		for range signals {
			w.mu.Lock()
			if w.next != nil {
				w.cancel()
				w.next = nil
			}
			w.mu.Unlock()
		}
	})
	return func() {
		signal.Stop(signals)
		close(signals)
		watching.Wait()
	}
}

// getNextSignal returns a context that ends at the next signal.
func (w *signalWatcher) getNextSignal() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		w.next, w.cancel = context.WithCancel(context.Background())
	}
	return w.next
}

// shutdownDetector decides whether a shutdown ended one job's command.
type shutdownDetector struct {
	draining  <-chan struct{}
	startTime time.Time
	// signal ends when this process is signalled during the job.
	signal context.Context
}

// isFailureInterrupted reports whether a shutdown caused exit. A command that fails by
// itself during a drain is not interrupted, and nor is one that is signalled with no drain.
func (d *shutdownDetector) isFailureInterrupted(ctx context.Context, exit *exitError) bool {
	if !exit.isCausedBy(syscall.SIGTERM, syscall.SIGINT) {
		draining := d.draining
		select {
		case <-draining:
			draining = nil // The drain began earlier, so it does not explain the exit.
		default:
		}
		select {
		case <-draining:
		case <-d.signal.Done():
		case <-time.After(min(max(time.Since(d.startTime), minFailureDelay), maxFailureDelay)):
			return false
		}
	}
	return d.waitForDrain(ctx)
}

// watchCommand returns a function to call once, when the command has exited. If that exit
// was a success, the function reports whether it may have come from a handler of a
// shutdown's SIGTERM, with the work unfinished.
func (d *shutdownDetector) watchCommand(ctx context.Context, pid int) (isSuccessInterrupted func(succeeded bool) bool) {
	mayHandle := make(chan bool, 1)
	stop := context.AfterFunc(d.signal, func() { mayHandle <- mayHandleSIGTERM(pid) })
	return func(succeeded bool) bool {
		if delay := min(time.Since(d.startTime)/successDelayDivisor, maxSuccessDelay); succeeded && delay >= time.Millisecond {
			time.Sleep(delay)
		}
		return !stop() && succeeded && <-mayHandle && d.waitForDrain(ctx)
	}
}

// isReplyInterrupted reports whether a persistent command's error reply followed the signal of a shutdown.
func (d *shutdownDetector) isReplyInterrupted(ctx context.Context) bool {
	return d.signal.Err() != nil && d.waitForDrain(ctx)
}

func (d *shutdownDetector) waitForDrain(ctx context.Context) bool {
	select {
	case <-d.draining:
		return true
	case <-ctx.Done():
		// The host has cancelled the job, and decides whether the attempt counts.
	case <-time.After(drainMessageTimeout):
	}
	return false
}

var caughtSignalsPattern = regexp.MustCompile(`(?s)\nState:\t[^ZX].*\nSigCgt:\t([0-9a-f]+)`)

// mayHandleSIGTERM is false only if /proc shows that pid is running with no handler for
// SIGTERM. The signal then kills it or has no effect, so its exit code can be trusted.
func mayHandleSIGTERM(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // An unreadable file has no match.
	match := caughtSignalsPattern.FindSubmatch(status)
	if match == nil {
		return true
	}
	caught, err := strconv.ParseUint(string(match[1]), 16, 64)
	return err != nil || caught&(1<<(syscall.SIGTERM-1)) != 0
}
