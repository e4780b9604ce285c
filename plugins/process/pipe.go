package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// smallWrite fits in an empty pipe on every system.
	smallWrite = 4096
	readSize   = 64 << 10
	// maxPipe is the most that a pipe holds without special privileges.
	maxPipe = 1 << 20
)

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// pipe returns two blocking descriptors that no command inherits by accident.
func pipe() (reader, writer int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return 0, 0, fmt.Errorf("make a pipe for the command: %w", err)
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return ends[0], ends[1], nil
}

// interruptible makes a pipe's writing end a file whose Close ends a Write that is stuck.
func interruptible(writer int) *os.File {
	_ = unix.SetNonblock(writer, true) // An open pipe cannot refuse.
	return os.NewFile(uintptr(writer), "stdin")
}

// pollPipes reports whether a read of any of the pipes would return at once, having waited up to so long.
func pollPipes(pipes []unix.PollFd, wait time.Duration) bool {
	for {
		ready, err := unix.Poll(pipes, int((wait+time.Millisecond-1)/time.Millisecond))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

func readable(reader int) bool {
	return pollPipes([]unix.PollFd{{Fd: int32(reader), Events: unix.POLLIN}}, 0)
}

// outputs copies a command's stdout and stderr. A pipe that has ended is -1, which poll skips.
type outputs struct {
	from [2]unix.PollFd
	to   [2]io.Writer
	// copying is held from a read until its bytes are written, and while a pipe is closed.
	copying sync.Mutex
}

// isStdoutConsumed reports whether all that the command has written to stdout has been
// copied. Unlike the other methods, it may be called from any goroutine.
func (o *outputs) isStdoutConsumed() bool {
	o.copying.Lock()
	defer o.copying.Unlock()
	return !readable(int(o.from[0].Fd))
}

func (o *outputs) open() bool { return o.from[0].Fd >= 0 || o.from[1].Fd >= 0 }

// copyFor copies for so long, or until both pipes end, and reports whether one is still open.
func (o *outputs) copyFor(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); limit > 0 && o.open(); limit = time.Until(deadline) {
		o.copyOnce(limit)
	}
	return o.open()
}

// copyRest is copyFor for what the pipes hold now, so that however slow the machine
// is, nothing that the command itself wrote is lost.
func (o *outputs) copyRest() bool {
	for reads := 0; reads <= maxPipe/readSize && o.open() && o.copyOnce(0); {
		reads++
	}
	return o.open()
}

func (o *outputs) copyOnce(wait time.Duration) bool {
	if !pollPipes(o.from[:], wait) {
		return false
	}
	o.copying.Lock()
	defer o.copying.Unlock()
	buffer := readBuffers.Get().(*[readSize]byte)
	defer readBuffers.Put(buffer)
	for i, source := range o.from {
		if source.Fd < 0 || source.Revents == 0 {
			continue
		}
		if n, err := unix.Read(int(source.Fd), buffer[:]); n > 0 {
			_, _ = o.to[i].Write(buffer[:n]) // They keep it in memory, and do not fail.
		} else if !errors.Is(err, unix.EINTR) {
			o.end(i)
		}
	}
	return true
}

func (o *outputs) end(i int) {
	if o.from[i].Fd >= 0 {
		unix.Close(int(o.from[i].Fd))
		o.from[i].Fd = -1
	}
}

func (o *outputs) close() {
	o.copying.Lock()
	defer o.copying.Unlock()
	o.end(0)
	o.end(1)
}
