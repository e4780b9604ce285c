package main

import (
	"os"
	"syscall"
	"time"
)

// resumeDelay is how long SIGCONT waits for a SIGTERM to overrule it. A service manager
// sends the two together, and they may arrive in either order.
const resumeDelay = 100 * time.Millisecond

// signalActions is what signals make a host do.
type signalActions struct{ drain, forceStop, pause, resume, reload func() }

// handleSignals applies signals until ended yields the host's result.
func handleSignals(signals <-chan os.Signal, ended <-chan error, actions signalActions) error {
	var draining bool
	var resumeDue <-chan time.Time
	for {
		select {
		case err := <-ended:
			return err
		case <-resumeDue:
			if !draining {
				actions.resume()
			}
		case received := <-signals:
			switch received {
			case syscall.SIGTERM, syscall.SIGINT:
				if draining {
					actions.forceStop()
				}
				draining = true
				actions.drain()
			case syscall.SIGUSR2:
				resumeDue = nil
				actions.pause()
			case syscall.SIGCONT:
				resumeDue = time.After(resumeDelay)
			case syscall.SIGHUP:
				actions.reload()
			}
		}
	}
}
