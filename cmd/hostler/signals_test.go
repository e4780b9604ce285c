package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestHandleSignals(t *testing.T) {
	for _, test := range []struct {
		signals  []os.Signal
		expected string
	}{
		{[]os.Signal{syscall.SIGUSR2, syscall.SIGCONT}, "pause resume"},
		{[]os.Signal{syscall.SIGCONT, syscall.SIGUSR2}, "pause"},
		{[]os.Signal{syscall.SIGUSR2, syscall.SIGTERM, syscall.SIGCONT}, "pause drain"},
		{[]os.Signal{syscall.SIGUSR2, syscall.SIGCONT, syscall.SIGTERM}, "pause drain"},
		{[]os.Signal{syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGINT, syscall.SIGTERM}, "reload drain forceStop drain"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls []string
			record := func(name string) func() { return func() { calls = append(calls, name) } }
			signals, ended := make(chan os.Signal), make(chan error)
			go func() {
				for _, signal := range test.signals {
					signals <- signal
				}
				time.Sleep(time.Second)
				ended <- nil
			}()
			err := handleSignals(signals, ended, signalActions{record("drain"), record("forceStop"), record("pause"), record("resume"), record("reload")})
			if actual := strings.Join(calls, " "); err != nil || actual != test.expected {
				t.Errorf("%v caused %q and returned %v, expected %q", test.signals, actual, err, test.expected)
			}
		})
	}
}
