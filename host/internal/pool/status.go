package pool

import (
	"slices"
	"time"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Load describes how much more work the pool could take.
type Load struct {
	// Slots is how many tasks can run at once, counting workers yet to be started.
	// While starts are failing it counts only live workers, so it may be 0.
	Slots int
	// Free is the number of idle slots, and 0 while the running payloads are at their limit.
	Free int
	// Waiting and WaitingBytes measure the tasks that have no worker.
	Waiting, WaitingBytes int
	// PerTask is how long a task has recently held its slot, transport included, or 0
	// if that is unknown. It rises while the running tasks outlast it.
	PerTask time.Duration
}

// Load is cheap.
func (p *Pool) Load() Load {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.computeLoad(protocol.Now())
}

func (p *Pool) computeLoad(now int64) Load {
	counts := p.countWorkers()
	load := Load{
		Slots: counts.slotLimit, PerTask: p.timings.perTask,
		Waiting: p.isolated.count + p.waiting.count, WaitingBytes: p.isolated.bytes + p.waiting.bytes,
	}
	if p.draining {
		load.Slots = 0
	} else if p.starts.fault != nil {
		load.Slots = min(load.Slots, counts.accepting*p.jobsPerProcess)
	}
	load.Free = min(max(0, load.Slots-counts.usedSlots), p.countFreeSlots(&counts))
	if load.PerTask == 0 || counts.usedSlots == 0 {
		return load
	}
	// Rates are additive, so one slot with a long task does not hide the quick ones.
	rate := float64(load.Free) / float64(load.PerTask)
	for _, w := range p.workers {
		elapsed := time.Duration(now - w.assignment.activeAt)
		if !w.concurrent {
			elapsed /= time.Duration(max(1, w.assignment.taskCount))
		}
		rate += float64(w.countUsedSlots()) / float64(max(load.PerTask, elapsed))
	}
	load.PerTask = time.Duration(float64(load.Free+counts.usedSlots) / rate)
	return load
}

// WorkerInfo describes one plugin process.
type WorkerInfo struct {
	PID     int
	Started time.Time
	// Memory is the bytes that its process tree uses.
	Memory   int64
	JobsDone int
	// Running is oldest first.
	Running []RunningTask
}

// RunningTask is a task that a worker is running.
type RunningTask struct {
	Task    *Task
	Started time.Time
}

// Workers describes the processes, oldest first, and gives the reason why one was
// last stopped, as in its event.
func (p *Pool) Workers() (infos []WorkerInfo, lastReplaced string) {
	p.mu.Lock()
	workers, lastReplaced := slices.Clone(p.workers), string(p.lastReplaced)
	p.mu.Unlock()
	for _, w := range workers {
		infos = append(infos, w.describe())
	}
	return infos, lastReplaced
}

func (w *worker) describe() WorkerInfo {
	wallTime, now := time.Now(), protocol.Now()
	toWallTime := func(at int64) time.Time { return wallTime.Add(time.Duration(at - now)) }
	info := WorkerInfo{PID: w.process.PID(), Memory: w.process.Memory(0), Started: toWallTime(w.startedAt)}
	w.mu.Lock()
	defer w.mu.Unlock()
	info.JobsDone = w.jobsDone
	for _, t := range w.open {
		if t.run.startedAt != 0 {
			info.Running = append(info.Running, RunningTask{Task: t, Started: toWallTime(t.run.startedAt)})
		}
	}
	slices.SortFunc(info.Running, func(a, b RunningTask) int { return a.Started.Compare(b.Started) })
	return info
}

// Fault returns why workers cannot start or run jobs, or nil if they can.
func (p *Pool) Fault() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.starts.fault
}

// PluginChanged reports whether a reload should replace the pool, although the
// executor's block is the same.
func (p *Pool) PluginChanged() bool {
	program := p.program.Load()
	return program == nil || program.Changed()
}
