//go:build !linux

package launch

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// One run of ps serves all the workers that ask within this time.
const listingLife = 200 * time.Millisecond

// treeIndex knows the resident size of each process group.
type treeIndex struct {
	mu     sync.Mutex
	listed time.Time
	groups map[int]int64
}

func (x *treeIndex) memory(t *tree, _ int64) int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	if time.Since(x.listed) > listingLife {
		listing, _ := exec.Command("/bin/ps", "-A", "-o", "pgid=", "-o", "rss=").Output() // unknown counts as none
		x.groups, x.listed = map[int]int64{}, time.Now()
		for line := range strings.Lines(string(listing)) {
			var group int
			var kibibytes int64
			if _, err := fmt.Sscan(line, &group, &kibibytes); err == nil {
				x.groups[group] += kibibytes << 10
			}
		}
	}
	return x.groups[t.pid]
}
