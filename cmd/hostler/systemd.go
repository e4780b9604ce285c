package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/event"
)

// systemd tells the service manager, if there is one, what the host is doing.
type systemd struct {
	logger hclog.Logger

	mu sync.Mutex
	// working is set from the host's start until its drain.
	working bool
}

// notifySystemd has the host's events reported, if systemd is listening.
func notifySystemd(options *host.Options) *systemd {
	s, next := &systemd{logger: options.Logger}, options.OnEvent
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return s
	}
	options.OnEvent = func(e event.Event) {
		switch e.Kind {
		case event.HostStarted:
			s.setWorking(true, daemon.SdNotifyReady)
		case event.HostDraining:
			s.setWorking(false, daemon.SdNotifyStopping)
		}
		if next != nil {
			next(e)
		}
	}
	return s
}

func (s *systemd) setWorking(working bool, state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = working
	s.notify(state)
}

// reloading runs reload. The host is ready afterwards even if that was refused.
func (s *systemd) reloading(reload func()) {
	s.notifyIfWorking(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	reload()
	s.notifyIfWorking(daemon.SdNotifyReady)
}

func (s *systemd) notifyIfWorking(state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working {
		s.notify(state)
	}
}

func (s *systemd) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.logger.Warn("cannot notify systemd", "error", err)
	}
}

// feedWatchdog reports, until stop is called, each time that healthy passes. Four
// checks in a period leave room for one or two that are merely slow.
func (s *systemd) feedWatchdog(healthy func(context.Context) error) (stop func()) {
	period, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		s.logger.Warn("cannot read systemd's watchdog period", "error", err)
	}
	if period <= 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for ctx.Err() == nil {
			turn, endTurn := context.WithTimeout(ctx, max(period/4, time.Millisecond))
			if err := healthy(turn); err == nil {
				s.notify(daemon.SdNotifyWatchdog)
			} else if ctx.Err() == nil {
				s.logger.Error("the host is stuck; not feeding the watchdog", "error", err)
			}
			<-turn.Done()
			endTurn()
		}
	})
	return func() {
		cancel()
		feeding.Wait()
	}
}
