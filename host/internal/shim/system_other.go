//go:build !linux

package shim

import (
	"os/signal"
	"syscall"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// AdoptOrphans does nothing here, so a kill reaches only the plugin's process group.
func AdoptOrphans() error { return nil }

// SignalOnParentDeath does nothing here.
func SignalOnParentDeath(*syscall.SysProcAttr, syscall.Signal) {}

// SetName does nothing here, where ps shows the first argument.
func SetName(string) {}

// Children finds none here.
func Children(int) []int { return nil }

func raiseOOMScore() (restore func()) { return func() {} }

func ignoreStopSignals() { signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM) }

func monotonic() int64 { return protocol.Now() }
