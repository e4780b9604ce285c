package pool

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// minExitTimeout is how long a plugin has to clean up, unless kill_grace is longer.
const minExitTimeout = 5 * time.Second

// runner tracks the jobs inside one process. Its methods run on the worker's goroutine.
type runner interface {
	// trackWindow is called when tasks have been sent.
	trackWindow(window *protocol.Window, tasks []*Task, now int64)
	// receiveResults acts on a message whose notes have been handled.
	receiveResults(message *protocol.PluginMessage, now int64)
	// hasWindow reports whether the plugin has yet to end a window.
	hasWindow() bool
	// checkDeadlines enforces the runner's own deadlines, and sets the timer for the next.
	checkDeadlines(now int64)
	// confirmRunning reports whether t is known to be running, so that a kill would hit it.
	confirmRunning(t *Task, now int64) bool
	// getKillTime returns when to kill the process for t, which has outlasted its grace.
	getKillTime(t *Task) int64
	// recoverResults finishes the tasks whose results outlived the process. It returns
	// a function that tells how far each of the others had come.
	recoverResults(exit launch.Exit, now int64) func(*Task) progress
}

// worker supervises one plugin process. Apart from assignment, its fields belong to the
// goroutine that runs supervise. Times are on protocol.Now's clock, and 0 means never.
type worker struct {
	pool       *Pool
	process    *launch.Process
	runner     runner
	concurrent bool
	startedAt  int64
	assignment assignment
	wakeup     notify.Signal
	update     workerUpdate

	// mu is held to change open, jobsDone or a task's startedAt, since describe reads them.
	mu sync.Mutex
	// open holds the tasks that have been sent and have not finished, by ticket.
	open      map[uint64]*Task
	openBytes int
	jobsDone  int

	lastTicket, lastWindow uint64
	deadlines
	shutdownNotified, nearMaxAge bool
	// retireReason is why the worker takes no more tasks, and killReason why the host killed it.
	retireReason, killReason reason
	// violation describes what the plugin did wrong, if anything.
	violation string
	exited    bool
}

func newWorker(p *Pool, process *launch.Process) *worker {
	w := &worker{
		pool: p, process: process, concurrent: process.JobsPerProcess > 1, startedAt: protocol.Now(),
		wakeup: notify.NewSignal(), open: map[uint64]*Task{}, timer: time.NewTimer(time.Hour),
	}
	if w.runner = (&serialRunner{worker: w}); w.concurrent {
		w.runner = concurrentRunner{w}
	}
	w.assignment.remainingJobs = cmp.Or(LowerRandomly(p.executor.Rotate.MaxJobs, rand.Float64()), unlimited)
	w.timer.Stop()
	return w
}

// supervise returns when the process is gone and all its tasks have left it.
func (w *worker) supervise() {
	defer w.timer.Stop()
	messages := w.process.Messages()
	loop := w.pool.loops.Join(fmt.Sprintf("a worker of executor %q", w.pool.executor.Name))
	defer loop.Leave()
	for !w.exited {
		w.flushUpdates()
		loop.MarkIdle()
		select {
		case message, alive := <-messages:
			loop.MarkBusy()
			if alive {
				w.receive(message, protocol.Now())
			} else {
				w.handleExit()
			}
		case <-w.wakeup:
			loop.MarkBusy()
		case <-w.timer.C:
			loop.MarkBusy()
			w.handleTimer(protocol.Now())
		}
	}
	w.flushUpdates()
}

// flushUpdates synchronizes with the pool until applying its commands changes nothing more.
func (w *worker) flushUpdates() {
	for {
		now, retireReason := protocol.Now(), w.retireReason
		commands := w.pool.synchronize(w, now)
		update := w.update
		w.update = workerUpdate{}
		// The next window is sent first, so that the plugin works while the owners do.
		if !w.exited {
			w.applyCommands(commands, now)
		}
		for _, f := range update.finished {
			f.task.Owner.Finished(f.outcome)
		}
		if len(update.finished)+len(update.requeued)+len(commands.tasks) > 0 || update.capacityFreed {
			w.pool.onCapacity()
		}
		if len(w.update.finished)+len(w.update.requeued) == 0 && w.retireReason == retireReason {
			clear(update.finished)
			w.update.finished = update.finished[:0]
			return
		}
	}
}

func (w *worker) applyCommands(commands workerCommands, now int64) {
	if commands.shutdownAt != 0 && !w.shutdownNotified && w.exitBy == 0 {
		w.shutdownNotified = true
		w.sendControl(&protocol.HostMessage{Message: &protocol.HostMessage_Drain{Drain: &protocol.Drain{}}})
		if w.process.Description.GetCancelBeforeShutdown() {
			w.interruptAt = max(commands.shutdownAt-int64(w.pool.executor.KillGrace), now)
			w.wakeBy(w.interruptAt)
		}
	}
	w.sendTasks(commands.tasks, now)
	if commands.hasAborts {
		w.wakeBy(now)
	}
	switch {
	case commands.kill:
		w.kill(reasonDrain, "")
	case w.isBusy():
	case w.retireReason == "":
		w.startIdleTimer(now)
	case w.exitBy == 0 && w.killReason == "":
		w.process.Stop()
		w.setShimDeadline(0, now)
		w.exitBy = now + int64(max(w.pool.executor.KillGrace, minExitTimeout))
		w.wakeBy(w.exitBy)
	}
}

func (w *worker) isBusy() bool { return len(w.open) > 0 || w.runner.hasWindow() }

// retire lets the running tasks finish and then stops the process.
func (w *worker) retire(why reason) { w.retireReason = cmp.Or(w.retireReason, why) }

// kill ends the whole process tree. Its tasks finish once that is gone.
func (w *worker) kill(why reason, violation string) {
	if w.killReason == "" {
		w.retire(why)
		w.killReason, w.violation = why, cmp.Or(violation, w.violation)
		w.process.Kill()
	}
}

// markStarted records that t has been seen running, which starts its timeout.
func (w *worker) markStarted(t *Task, now int64) {
	if t.run.startedAt != 0 {
		return
	}
	w.mu.Lock()
	t.run.startedAt = now
	w.mu.Unlock()
	if timeout := w.getTimeout(t); timeout > 0 {
		t.run.timeoutAt = now + int64(timeout)
		w.wakeBy(t.run.timeoutAt)
	}
	t.reportStart()
}

func (w *worker) getTimeout(t *Task) time.Duration {
	return cmp.Or(time.Duration(t.Job.Timeout), w.pool.executor.Timeout)
}

func (t *Task) reportStart() {
	if !t.startReported {
		t.startReported = true
		t.Owner.Started()
	}
}

// finish ends an open task that has run.
func (w *worker) finish(t *Task, outcome Outcome) {
	t.reportStart()
	w.removeTask(t, 1)
	w.update.finished = append(w.update.finished, finishedTask{t, outcome})
}

// requeue sends an open task back to wait for a worker.
func (w *worker) requeue(t *Task) {
	w.removeTask(t, 0)
	w.update.requeued = append(w.update.requeued, t)
}

// reject ends a task that is not open and has not run.
func (w *worker) reject(t *Task, outcome Outcome) {
	w.update.finished = append(w.update.finished, finishedTask{t, outcome})
	w.update.unstartedCount++
}

func (w *worker) removeTask(t *Task, doneCount int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.open, t.Job.Ticket)
	w.openBytes -= len(t.Job.Payload)
	w.jobsDone += doneCount
}
