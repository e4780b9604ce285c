package launch

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/host/internal/shim"
)

// orphans is one for the whole process, as being a subreaper is.
var orphans = orphanage{spared: map[int]bool{}}

// orphanage tells the children that this process has adopted from those that it
// started, whose exit codes belong to whoever started them.
type orphanage struct {
	// starting is held for reading from a shim's fork until it is in spared.
	starting sync.RWMutex

	mu sync.Mutex
	// adopting is set by Harden.
	adopting bool
	// spared holds the shims, and the children from before the program was executed.
	spared map[int]bool
}

func (o *orphanage) startShim(path string, args []string, attributes *os.ProcAttr) (*os.Process, error) {
	o.starting.RLock()
	defer o.starting.RUnlock()
	process, err := os.StartProcess(path, args, attributes)
	if err == nil {
		o.mu.Lock()
		o.spared[process.Pid] = true
		o.mu.Unlock()
	}
	return process, err
}

func (o *orphanage) waitForShim(process *os.Process) {
	_, _ = process.Wait() // its reports have said all that matters
	o.mu.Lock()
	delete(o.spared, process.Pid)
	o.mu.Unlock()
}

// visit calls do for each adopted child, and says how many there were. Other
// children, such as a credential helper, are known by being in the host's own group.
func (o *orphanage) visit(do func(pid int)) int {
	o.starting.Lock()
	defer o.starting.Unlock()
	o.mu.Lock()
	adopting, spared := o.adopting, maps.Clone(o.spared)
	o.mu.Unlock()
	if !adopting {
		return 0
	}
	adopted := slices.DeleteFunc(shim.Children(os.Getpid()), func(pid int) bool {
		group, err := syscall.Getpgid(pid)
		return spared[pid] || err != nil || group == syscall.Getpgrp()
	})
	for _, pid := range adopted {
		do(pid)
	}
	return len(adopted)
}

// killAll kills what a dead shim has left, one generation after another.
func (o *orphanage) killAll() {
	untilNone(func() int {
		return o.visit(func(pid int) {
			shim.KillWithGroup(pid)
			reap(pid)
		})
	})
}

// reap collects a child if it has died.
func reap(pid int) { _, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) }

// untilNone repeats a round of killing until it finds nothing. It gives up in the
// end, since a process that has become another user cannot be killed.
func untilNone(round func() (found int)) {
	for giveUp := time.Now().Add(5 * time.Second); round() > 0 && time.Now().Before(giveUp); {
		time.Sleep(5 * time.Millisecond)
	}
}
