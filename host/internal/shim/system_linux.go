package shim

import (
	"runtime"
	"syscall"
	"unsafe"
)

// AdoptOrphans makes this process the parent of any descendant that loses its own.
func AdoptOrphans() error {
	const setChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return errno
	}
	return nil
}

// SignalOnParentDeath has a new process signalled when the thread that started it ends.
func SignalOnParentDeath(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}

// SetName sets what ps and top call this process, which would otherwise be "exe".
func SetName(name string) {
	if fd, err := syscall.Open("/proc/self/comm", syscall.O_WRONLY|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte(name)) // the name is only a courtesy
		_ = syscall.Close(fd)
	}
}

// raiseOOMScore makes the processes that are forked before restore is called, and their
// descendants, the OOM killer's first choice. Raising and restoring need no privilege.
func raiseOOMScore() (restore func()) {
	fd, err := syscall.Open("/proc/self/oom_score_adj", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return func() {} // a sandbox may hide it, and the plugin can run all the same
	}
	var original [16]byte
	length, err := syscall.Read(fd, original[:])
	if err == nil {
		_, err = syscall.Write(fd, []byte("1000"))
	}
	return func() {
		if err == nil {
			_, _ = syscall.Write(fd, original[:length])
		}
		_ = syscall.Close(fd)
	}
}

// ignoreStopSignals keeps the shim alive when a service manager signals every
// process of the service. It does what signal.Ignore would, without importing os.
func ignoreStopSignals() {
	const ignore = 1 // SIG_IGN
	var action [8]uintptr
	handler, maskSize := 0, uintptr(8)
	if len(runtime.GOARCH) >= 4 && runtime.GOARCH[:4] == "mips" {
		handler, maskSize = 1, 16
	}
	action[handler] = ignore
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	}
}

// monotonic reads the same clock as protocol.Now.
func monotonic() int64 {
	const clockMonotonic = 1
	var now syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}
