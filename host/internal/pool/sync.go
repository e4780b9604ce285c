package pool

import (
	"slices"
	"time"
)

// workerUpdate is what a worker reports to the pool.
type workerUpdate struct {
	finished []finishedTask
	// requeued holds the tasks that go back to wait for a worker.
	requeued []*Task
	// unstartedCount is how many assigned tasks do not count toward max_jobs.
	unstartedCount int
	// perTask and windowTask are samples for the pool's timings, or 0.
	perTask, windowTask time.Duration
	// capacityFreed says that the worker may take more although no task has finished.
	capacityFreed bool
	// fault is a fault of the machine that the worker met.
	fault error
}

// workerCommands is what the pool tells a worker.
type workerCommands struct {
	tasks           []*Task
	shutdownAt      int64
	hasAborts, kill bool
}

// synchronize applies a worker's update to the pool and returns its commands. It runs
// on the worker's goroutine.
func (p *Pool) synchronize(w *worker, now int64) workerCommands {
	p.mu.Lock()
	defer p.mu.Unlock()
	a, update := &w.assignment, &w.update
	a.remainingJobs += update.unstartedCount
	if update.perTask > 0 {
		p.timings.perTask = updateEWMA(p.timings.perTask, update.perTask, 4)
		a.activeAt = now
	}
	if update.windowTask > 0 {
		p.timings.observeWindowTask(update.windowTask)
	}
	if update.fault != nil {
		p.recordFault(update.fault)
	}
	p.updateLifecycle(w)

	a.taskCount, a.taskBytes = len(w.open)+len(a.inbox), w.openBytes
	for _, t := range a.inbox {
		a.taskBytes += len(t.Job.Payload)
	}
	a.busy = a.taskCount > 0 || w.isBusy()
	for _, f := range update.finished {
		f.task.position.worker = nil
	}
	// In reverse, so that each goes straight to the front of its list.
	for _, t := range slices.Backward(update.requeued) {
		t.position.worker = nil
		if p.enqueue(t); t.abortAt.Load() != 0 {
			p.finishWaiting(t, Aborted)
		}
	}
	p.schedule(now)

	commands := workerCommands{tasks: a.inbox, shutdownAt: p.shutdownAt, hasAborts: a.hasAborts, kill: p.killing}
	a.inbox, a.hasAborts = nil, false
	w.wakeup.Clear()
	return commands
}

// updateLifecycle retires, replaces and removes w as its state calls for.
func (p *Pool) updateLifecycle(w *worker) {
	a := &w.assignment
	if p.draining {
		w.retire(reasonDrain)
	} else if a.remainingJobs == 0 && len(a.inbox) == 0 && !w.isBusy() {
		w.retire(reasonMaxJobs)
	}
	if w.retireReason != "" {
		a.closed = true
		w.update.requeued, a.inbox = append(w.update.requeued, a.inbox...), nil
	}
	if w.retireReason == reasonMaxIdle {
		a.replaced = true
	} else if w.retireReason != "" || w.nearMaxAge {
		p.replaceWorker(w)
	}
	if w.exited {
		p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
		if w.retireReason != reasonDrain {
			p.lastReplaced = w.retireReason
		}
	}
}
