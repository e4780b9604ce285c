//go:build unix

package protocol

import "golang.org/x/sys/unix"

func monotonic() int64 {
	var now unix.Timespec
	// It fails only for a clock that does not exist.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano()
}
