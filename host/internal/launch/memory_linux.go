package launch

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/host/internal/shim"
)

const (
	// One listing of /proc serves all the workers that ask within this time.
	listingLife = 10 * time.Millisecond
	// What is known of a process id is forgotten in time, as ids are used again.
	ancestryLife = 2 * time.Second
)

// treeIndex knows which processes descend from each of the host's children. No
// process ever leaves a shim's tree or joins it, so only new ones need a look.
type treeIndex struct {
	mu             sync.Mutex
	listed, forgot time.Time
	// roots maps a process to the host's child that it is or descends from, or to 0.
	roots   map[int]int
	members map[int][]int
}

// descendants lists the processes under a shim.
func (x *treeIndex) descendants(t *tree) []int {
	x.mu.Lock()
	defer x.mu.Unlock()
	if now := time.Now(); now.Sub(x.listed) > listingLife || x.roots[t.pid] != t.shim.Pid {
		if now.Sub(x.forgot) > ancestryLife {
			x.roots, x.forgot = map[int]int{0: 0}, now
		}
		x.members, x.listed = map[int][]int{}, now
		for _, pid := range shim.Processes() {
			if root := x.root(pid); root != 0 && root != pid {
				x.members[root] = append(x.members[root], pid)
			}
		}
	}
	return x.members[t.shim.Pid]
}

func (x *treeIndex) root(pid int) int {
	root, known := x.roots[pid]
	if !known {
		x.roots[pid] = 0 // ends the search if a reused id has made a loop
		if parent := shim.Parent(pid); parent == os.Getpid() {
			root = pid
		} else {
			root = x.root(parent)
		}
		x.roots[pid] = root
	}
	return root
}

// memory adds up resident sizes, which is quick but counts a shared page once for
// each process. If that passes enough, it works out each process's fair share.
func (x *treeIndex) memory(t *tree, enough int64) (total int64) {
	members := x.descendants(t)
	for _, pid := range members {
		total += residentSize(pid)
	}
	if total <= enough {
		return total
	}
	total = 0
	for _, pid := range members {
		total += proportionalSize(pid)
	}
	return total
}

// residentSize is 0 for a process that is gone.
func residentSize(pid int) int64 {
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
	fields := bytes.Fields(line)
	if len(fields) < 2 {
		return 0
	}
	pages, _ := strconv.ParseInt(string(fields[1]), 10, 64)
	return pages * int64(os.Getpagesize())
}

func proportionalSize(pid int) int64 {
	if process, err := procfs.NewProc(pid); err == nil {
		if rollup, err := process.ProcSMapsRollup(); err == nil {
			return int64(rollup.Pss)
		}
	}
	return residentSize(pid) // a process may keep its maps private
}
