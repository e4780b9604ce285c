package health

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/clock"
)

var livenessPoll = backoff.Policy{Initial: time.Millisecond, Max: 100 * time.Millisecond}

// Loops checks the liveness of a host's loops. The zero value is empty, and a nil one
// checks nothing.
type Loops struct{ members sync.Map }

// Loop belongs to one goroutine, which marks the start and the end of work that should
// take no time. That costs two atomic additions an iteration, and no clock reading.
type Loop struct {
	loops *Loops
	name  string
	// transitions is odd while the loop is busy.
	transitions atomic.Uint64
}

// Join adds a busy loop. The caller must call [Loop.Leave].
func (l *Loops) Join(name string) *Loop {
	loop := &Loop{loops: l, name: name}
	loop.MarkBusy()
	if l != nil {
		l.members.Store(loop, nil)
	}
	return loop
}

// MarkBusy follows [Loop.MarkIdle].
func (l *Loop) MarkBusy() { l.transitions.Add(1) }

// MarkIdle precedes a wait that may legitimately be long.
func (l *Loop) MarkIdle() { l.transitions.Add(1) }

// Leave removes the loop from the check.
func (l *Loop) Leave() {
	l.transitions.Store(0)
	if l.loops != nil {
		l.loops.members.Delete(l)
	}
}

// Check waits for each busy loop to finish its iteration. If ctx ends first, the error
// names one that has not.
func (l *Loops) Check(ctx context.Context) error {
	startedAt := time.Now()
	observed := map[*Loop]uint64{}
	for member := range l.members.Range {
		observed[member.(*Loop)] = member.(*Loop).transitions.Load()
	}
	for loop, transitions := range observed {
		for attempt := 1; transitions%2 == 1 && loop.transitions.Load() == transitions; attempt++ {
			if ctx.Err() != nil {
				return fmt.Errorf("%s made no progress within %s", loop.name, time.Since(startedAt).Round(100*time.Millisecond))
			}
			clock.Sleep(ctx, livenessPoll.Delay(attempt))
		}
	}
	return nil
}
