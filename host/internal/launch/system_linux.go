package launch

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/internal/procmem"
)

// self is the running binary, even if its file has been replaced or deleted.
func self() (string, error) { return "/proc/self/exe", nil }

// Harden changes the whole process, so it is for the hostler binary and not for a
// program that embeds a host. The process adopts and kills what a killed shim leaves,
// no process can read its environment from /proc, and only root can read its memory.
func Harden() {
	procmem.EraseEnvironment()
	// Both have worked on every kernel that Go supports.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	_ = shim.AdoptOrphans()

	orphans.mu.Lock()
	defer orphans.mu.Unlock()
	if orphans.adopting {
		return
	}
	orphans.adopting = true
	if has, _ := peekAtChildren(); has {
		for _, pid := range shim.Children(os.Getpid()) {
			orphans.spared[pid] = true
		}
	}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go reapAdopted(deaths)
}

// reapAdopted runs for the life of the process. As the first process of a container,
// the host also inherits the orphans of programs that it never started.
func reapAdopted(deaths <-chan os.Signal) {
	for range deaths {
		// By then a shim has been collected by its owner, and /proc need not be read.
		time.Sleep(250 * time.Millisecond)
		if _, dead := peekAtChildren(); dead {
			orphans.visit(reap)
		}
	}
}

// peekAtChildren reports whether there is a child, and a dead one, and collects none.
func peekAtChildren() (has, dead bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return !errors.Is(err, unix.ECHILD), info.Signo != 0
}

// killDescendants does the work of a frozen shim. Since that still adopts orphans,
// killing its live children again and again reaches them all.
func killDescendants(shimPID int) {
	dead := map[int]bool{}
	untilNone(func() (alive int) {
		for _, pid := range shim.Children(shimPID) {
			shim.KillWithGroup(pid)
			// One that has died since the listing may have left children that are not in it.
			if !dead[pid] {
				alive++
				dead[pid] = !running(pid)
			}
		}
		return alive
	})
}

// running is false once every thread of a process has ended.
func running(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && (stat.State != "Z" || stat.NumThreads > 1)
}
