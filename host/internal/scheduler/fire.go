package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/tick"
	"github.com/hostler-dev/hostler/job"
)

// fire takes one step for each entry, with one read, one push for each queue and
// one swap.
func (w *watcher) fire(ctx context.Context, entries []*entry) error {
	// What the cursors say goes stale. A host that stalls after reading them must not
	// push a tick so late that the queue has forgotten another host's job for it.
	started := time.Now()
	fresh, cancel := context.WithTimeout(ctx, tick.PushTimeout)
	defer cancel()

	keys := make([]string, len(entries))
	for i, e := range entries {
		keys[i] = e.plan.CursorKey()
	}
	records, now, err := tick.Read(fresh, w.state, keys...)
	if err != nil {
		return err
	}
	steps := make([]step, len(entries))
	existed := make([]bool, len(entries))
	for i, e := range entries {
		if records[i].Damaged {
			w.Logger.Warn("schedule starts afresh, because its stored state is unreadable", "schedule", e.plan.Name)
		}
		steps[i], existed[i] = decide(e, records[i].Cursor, now), records[i].Version != ""
	}
	w.push(fresh, steps, started)

	recording, stop := lingering(ctx)
	defer stop()
	err = tick.Update(recording, w.state, records, func(i int, r tick.Record) tick.Cursor {
		if existed[i] && r.Version == "" {
			return r.Cursor // the schedule has been removed meanwhile
		}
		return steps[i].apply(r.Cursor)
	}, func(i int, before, after tick.Cursor) { w.announce(entries[i], &steps[i], before, after) })
	if err != nil {
		return err
	}
	// A push that hung has held up the other queues, which now get as long to catch up.
	took := time.Since(started)
	retry := now.Add(took + min(max(poll, took), tick.PushTimeout))
	for i, e := range entries {
		c := records[i].Cursor
		if c.Paused || c.Through.IsZero() {
			c.Pass(now)
		}
		e.seen, e.due = true, e.plan.Next(c.Through, c.Runs)
		e.ended = e.due.IsZero()
		if steps[i].result.Err != nil {
			e.due = retry
		}
	}
	return nil
}

// lingering returns a context that outlasts ctx by a moment, so that a host which
// stops in good order still counts the ticks that it has pushed.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithTimeout(context.WithoutCancel(ctx), tick.PushTimeout)
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-longer.Done():
		case <-time.After(poll):
			cancel()
		}
	})
	return longer, func() {
		stop()
		cancel()
	}
}

var errStalled = errors.New("this host stalled after it read the schedule")

// push stores the jobs of the ticks that are due. Each queue is on its own, since
// its server may be down while the others' are up.
func (w *watcher) push(ctx context.Context, steps []step, started time.Time) {
	byQueue := map[string][]*step{}
	for i := range steps {
		if s := &steps[i]; !s.due.IsZero() {
			byQueue[s.plan.Job.Queue] = append(byQueue[s.plan.Job.Queue], s)
		}
	}
	var pushing sync.WaitGroup
	for _, steps := range byQueue {
		pushing.Go(func() { w.pushQueue(ctx, steps, started) })
	}
	pushing.Wait()
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	for queue, steps := range byQueue {
		failed := slices.IndexFunc(steps, func(s *step) bool { return s.result.Err != nil })
		if failed >= 0 && !w.failing[queue] {
			w.Logger.Warn("cannot push a tick; trying again within its grace",
				"schedule", steps[failed].plan.Name, "queue", queue, "error", steps[failed].result.Err)
		}
		w.failing[queue] = failed >= 0
	}
}

func (w *watcher) pushQueue(ctx context.Context, steps []*step, started time.Time) {
	jobs := make([]job.Job, len(steps))
	for i, s := range steps {
		jobs[i] = s.plan.JobAt(s.due)
	}
	// ctx alone would not do: its timer may not have run yet in a process that has just
	// woken, and does not count the time for which a machine was suspended.
	if max(time.Since(started), time.Since(started.Round(0))) > tick.PushTimeout {
		for _, s := range steps {
			s.result.Err = errStalled
		}
		return
	}
	for i, result := range w.Client.EnqueueBatch(ctx, jobs) {
		// Another id is that of the unfinished job which holds the unique key.
		steps[i].result, steps[i].stored = result, result.Err == nil && result.ID == jobs[i].ID
	}
}

// announce tells of the part of a step that this host was the first to record.
func (w *watcher) announce(e *entry, s *step, before, after tick.Cursor) {
	if !s.missed.IsZero() && s.result.Err == nil {
		w.announceMissed(s, before)
	}
	switch {
	case after.Runs > before.Runs:
		e.skipping = false
		w.Logger.Debug("schedule fired", "schedule", s.plan.Name, "queue", s.plan.Job.Queue, "job", s.result.ID)
		w.emit(event.ScheduleFired, s, s.due, s.result.ID)
	case s.result.Duplicate && !s.stored && s.due.After(before.Through):
		if !e.skipping {
			w.Logger.Warn("schedule skips ticks while its last job is unfinished",
				"schedule", s.plan.Name, "tick", s.due.Format(time.RFC3339), "job", s.result.ID)
		}
		e.skipping = true
		w.emit(event.ScheduleSkipped, s, s.due, s.result.ID)
	}
}

func (w *watcher) announceMissed(s *step, before tick.Cursor) {
	// A long outage of a frequent schedule has more ticks than are worth listing.
	const maxListed = 100
	first := s.plan.Next(before.Through, before.Runs)
	count, more := 0, ""
	for t := first; !t.IsZero() && !t.After(s.missed); t = s.plan.Next(t, before.Runs) {
		if count == maxListed {
			more = "+"
			break
		}
		count++
		w.emit(event.ScheduleMissed, s, t, "")
	}
	if count > 0 {
		w.Logger.Warn("schedule missed ticks, which are past their grace", "schedule", s.plan.Name,
			"missed", fmt.Sprint(count, more), "first", first.Format(time.RFC3339), "grace", s.plan.Grace)
	}
}

func (w *watcher) emit(kind event.Kind, s *step, instant time.Time, jobID string) {
	w.OnEvent(event.Event{
		Kind: kind, Time: time.Now(), Backend: w.backend, Schedule: s.plan.Name, Tick: instant,
		Queue: s.plan.Job.Queue, JobID: jobID, JobKind: s.plan.Job.Kind,
	})
}
