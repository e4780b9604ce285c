package pool

import (
	"slices"
	"time"
)

// Everything in this file needs the pool's lock.

// The payloads of running tasks may take up this much for each worker, or the minimum.
const runningBytesPerWorker, minRunningBytes = 16 << 20, 64 << 20

// assignment is the pool's view of a worker.
type assignment struct {
	// inbox holds the tasks that the worker has yet to send. taskCount and taskBytes
	// cover those, and the ones that it has sent.
	inbox                []*Task
	taskCount, taskBytes int
	// busy stays set after the last task, until the plugin has ended its window.
	busy bool
	// activeAt is when it last got tasks while idle, or finished some; 0 if it has had none.
	activeAt      int64
	remainingJobs int
	// isolated says which kind of tasks a busy worker has.
	isolated bool
	// A replaced worker no longer counts against the limit. A closed one takes no more tasks.
	replaced, closed bool
	hasAborts        bool
}

type workerCounts struct {
	workerLimit, slotLimit   int
	usedSlots, usedBytes     int
	accepting, active        int
	busyIsolated, busyNormal int
}

func (p *Pool) countWorkers() workerCounts {
	counts := workerCounts{workerLimit: p.getWorkerLimit()}
	counts.slotLimit = counts.workerLimit * max(1, p.jobsPerProcess)
	for _, w := range p.workers {
		counts.add(w, 1)
	}
	return counts
}

// add counts w with a delta of 1, and removes it with -1.
func (c *workerCounts) add(w *worker, delta int) {
	a := &w.assignment
	c.usedSlots += delta * w.countUsedSlots()
	c.usedBytes += delta * a.taskBytes
	if !a.closed {
		c.accepting += delta
	}
	if !a.replaced {
		c.active += delta
	}
	if a.busy && a.isolated {
		c.busyIsolated += delta
	} else if a.busy && !a.replaced {
		c.busyNormal += delta
	}
}

func (p *Pool) countFreeSlots(counts *workerCounts) int {
	if counts.usedBytes >= max(p.executor.Workers*runningBytesPerWorker, minRunningBytes) {
		return 0
	}
	return max(0, counts.slotLimit-counts.usedSlots)
}

func (w *worker) countUsedSlots() int {
	if !w.concurrent && w.assignment.busy {
		return 1
	}
	return w.assignment.taskCount
}

// getWindowSize returns how many tasks a free slot takes at once.
func (p *Pool) getWindowSize() int {
	if !p.hasWindows {
		return 1
	}
	return p.timings.getWindowSize()
}

// schedule assigns waiting tasks to workers, and starts workers for the rest.
func (p *Pool) schedule(now int64) {
	if p.isolated.count+p.waiting.count+p.starts.replacements == 0 && p.starts.fault == nil {
		return
	}
	counts := p.countWorkers()
	for _, list := range []*taskList{&p.isolated, &p.waiting} {
		for list.count > 0 {
			if p.draining || p.starts.fault != nil && counts.accepting == 0 {
				p.finishWaiting(list.first, Released)
			} else if !p.assignTasks(list, &counts, now) {
				break
			}
		}
	}
	if p.draining {
		return
	}
	p.scaleUp(&counts, now)
	if p.starts.fault != nil && now < p.starts.retryAt {
		p.scheduleAfter(time.Duration(p.starts.retryAt - now))
	}
}

// assignTasks gives one worker tasks from the front of list, and reports whether it could.
func (p *Pool) assignTasks(list *taskList, counts *workerCounts, now int64) bool {
	freeSlots, isolated := p.countFreeSlots(counts), list == &p.isolated
	if freeSlots == 0 {
		return false
	}
	w := p.selectWorker(isolated, counts)
	if w == nil {
		return false
	}
	a := &w.assignment
	count := p.getWindowSize()
	if w.concurrent {
		count = min(w.process.JobsPerProcess-a.taskCount, freeSlots)
	} else if isolated {
		count = 1
	}
	count = min(count, list.count, a.remainingJobs)

	counts.add(w, -1)
	a.inbox = slices.Grow(a.inbox, count)
	for byteLimit := a.taskBytes + maxWindowBytes; count > 0 && a.taskBytes < byteLimit; count-- {
		t := list.first
		list.remove(t)
		t.position.worker = w
		a.inbox = append(a.inbox, t)
		a.taskCount++
		a.taskBytes += len(t.Job.Payload)
		a.remainingJobs--
	}
	if !a.busy {
		a.activeAt = now
	}
	a.busy, a.isolated = true, isolated
	if p.timings.isReplacementDue(a.remainingJobs, w.process.JobsPerProcess) {
		p.replaceWorker(w)
	}
	counts.add(w, 1)
	w.wakeup.Notify()
	return true
}

// selectWorker prefers the fullest worker, and then the most recently active, so that
// the others can reach max_idle and a replacement stays unused until it is needed.
func (p *Pool) selectWorker(isolated bool, counts *workerCounts) (best *worker) {
	busyCount := counts.busyNormal
	if isolated {
		busyCount = counts.busyIsolated
	}
	for _, w := range p.workers {
		a := &w.assignment
		switch {
		case a.closed || a.remainingJobs == 0:
		case a.busy && (!w.concurrent || a.isolated != isolated || a.taskCount >= w.process.JobsPerProcess):
		case !a.busy && busyCount >= counts.workerLimit: // the remaining process is for the other kind
		case best == nil, a.taskCount > best.assignment.taskCount,
			a.taskCount == best.assignment.taskCount && a.activeAt > best.assignment.activeAt:
			best = w
		}
	}
	return best
}

// replaceWorker lets another worker start in place of w. A worker that never had a task
// is not replaced until a task needs one, so that it cannot crash in a loop.
func (p *Pool) replaceWorker(w *worker) {
	if !w.assignment.replaced && w.assignment.activeAt != 0 {
		p.starts.replacements++
	}
	w.assignment.replaced = true
}
