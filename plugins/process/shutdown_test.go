package process

import (
	"context"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestFailureWaitsBrieflyForEvidenceOfAShutdown(t *testing.T) {
	const (
		never, earlier = time.Hour, -1
		ms             = time.Millisecond
		exitCode1      = syscall.WaitStatus(1 << 8)
		terminated     = syscall.WaitStatus(syscall.SIGTERM)
	)
	// The delays count from the command's exit.
	for name, test := range map[string]struct {
		status                           syscall.WaitStatus
		runTime, signalDelay, drainDelay time.Duration
		expected                         bool
		expectedWait                     time.Duration
	}{
		"fast failure":                {exitCode1, ms, never, never, false, 25 * ms},
		"slow failure":                {exitCode1, time.Minute, never, never, false, 250 * ms},
		"failure during a drain":      {exitCode1, ms, never, earlier, false, 25 * ms},
		"signal during a drain":       {exitCode1, ms, 10 * ms, earlier, true, 10 * ms},
		"signal and drain after exit": {exitCode1, time.Minute, 200 * ms, time.Second, true, time.Second},
		"only drain after exit":       {exitCode1, time.Minute, never, 200 * ms, true, 200 * ms},
		"signal with no drain":        {exitCode1, ms, earlier, never, false, 2 * time.Second},
		"terminated, then drain":      {terminated, ms, never, time.Second, true, time.Second},
		"terminated with no drain":    {terminated, ms, never, never, false, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			draining, stopDrainTimer := context.WithTimeout(t.Context(), test.drainDelay)
			defer stopDrainTimer()
			signal, stopSignalTimer := context.WithTimeout(t.Context(), test.signalDelay)
			defer stopSignalTimer()
			exitTime := time.Now()
			detector := &shutdownDetector{draining: draining.Done(), signal: signal, startTime: exitTime.Add(-test.runTime)}
			interrupted := detector.isFailureInterrupted(t.Context(), &exitError{status: test.status})
			if waited := time.Since(exitTime); interrupted != test.expected || waited != test.expectedWait {
				t.Errorf("%s: got %t after %s, expected %t after %s", name, interrupted, waited, test.expected, test.expectedWait)
			}
		})
	}
}
