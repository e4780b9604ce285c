// Package oomkill reads Linux's count of the processes that its OOM killer has killed.
// The kernel does not say which they were, so a caller infers that from a SIGKILL that
// coincides with an increase.
package oomkill

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Counter reads one oom_kill counter. The zero value always reads 0.
type Counter struct {
	root fs.FS
	path string
}

// FindCounter returns the counter of this process's memory cgroup (v2 or v1), or else
// that of the whole machine, or else the zero Counter.
func FindCounter() Counter { return FindCounterIn(os.DirFS("/")) }

// FindCounterIn is [FindCounter] with root in place of the root directory.
func FindCounterIn(root fs.FS) Counter {
	var candidates []string
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // absent on other systems
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3:
		case fields[1] == "":
			candidates = append(candidates, path.Join("sys/fs/cgroup", fields[2], "memory.events"))
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			// A container may have its own cgroup mounted at the top.
			candidates = append(candidates, path.Join("sys/fs/cgroup/memory", fields[2], "memory.oom_control"), "sys/fs/cgroup/memory/memory.oom_control")
		}
	}
	for _, candidate := range append(candidates, "proc/vmstat") {
		counter := Counter{root, candidate}
		if _, ok := counter.Read(); ok {
			return counter
		}
	}
	return Counter{}
}

// Read returns the number of kills so far, and whether it could be read.
func (c Counter) Read() (count uint64, ok bool) {
	if c.root == nil {
		return 0, false
	}
	contents, _ := fs.ReadFile(c.root, c.path) // an unreadable file has no such line
	for line := range strings.Lines(string(contents)) {
		if digits, found := strings.CutPrefix(line, "oom_kill "); found {
			count, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 64)
			return count, err == nil
		}
	}
	return 0, false
}
