package scheduler

import (
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/tick"
)

// step is what one pass does about one schedule.
type step struct {
	plan *tick.Plan
	// now is the store's time when the cursor was read.
	now time.Time
	// origin is where to start if there is no cursor. A store that has lost its data
	// thus does not also cost the tick that the host was waiting for.
	origin time.Time
	// adopt is set when a host first sees the cursor. Were it set on every pass, hosts
	// with an old and a new timetable would reset each other's ticks through a deploy.
	adopt bool
	// rewind is set if the cursor was written before the store's clock went back.
	rewind bool
	// missed, if set, is the instant up to which ticks are past their grace.
	missed time.Time
	// due, if set, is the tick to push, and result what became of its job.
	due    time.Time
	result client.Enqueued
	stored bool
}

func decide(e *entry, c tick.Cursor, now time.Time) step {
	plan := e.plan
	s := step{plan: plan, now: now, origin: now, adopt: !e.seen, rewind: c.Through.Sub(now) > clockReset}
	if e.seen {
		s.origin = e.due.Add(-time.Nanosecond)
	}
	if c = s.start(c); c.Paused {
		return s
	}
	next := plan.Next(c.Through, c.Runs)
	if oldest := now.Add(-plan.Grace); !next.IsZero() && next.Before(oldest) {
		s.missed = oldest.Add(-time.Nanosecond)
		next = plan.Next(s.missed, c.Runs)
	}
	if !next.After(now) {
		s.due = next
	}
	return s
}

// start returns the cursor that ticks count from.
func (s *step) start(c tick.Cursor) tick.Cursor {
	if s.rewind && c.Through.Sub(s.now) > clockReset {
		c.Through, c.Last = s.now, time.Time{}
	}
	if s.adopt {
		c.Adopt(s.plan, s.now)
	}
	if c.Through.IsZero() {
		c.Pass(s.origin)
	}
	return c
}

// apply records the step in a cursor, which other hosts may have moved since
// decide saw it. Applying the same tick twice changes nothing.
func (s *step) apply(before tick.Cursor) tick.Cursor {
	c := s.start(before)
	// While pushes fail the missed ticks are left to add up, and are logged together.
	if s.result.Err == nil {
		c.Pass(s.missed)
		c.Pass(s.due)
	}
	if s.stored && s.due.After(c.Last) {
		c.Last = s.due
		c.Runs++
	}
	if c == before {
		return c
	}
	c.Timetable = s.plan.Timetable()
	if s.plan.Next(c.Through, c.Runs).IsZero() {
		c.Timetable = ""
	}
	return c
}
