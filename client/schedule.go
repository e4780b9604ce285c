package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/tick"
	"github.com/hostler-dev/hostler/job"
)

// Schedule pushes a job at each tick of a cron expression, once across all hosts.
// Its fields are those of a schedule block.
type Schedule struct {
	// Name follows the rule for a queue's.
	Name string
	// Cron has five fields, or six with leading seconds, or is such as "@daily" or
	// "@every 15s".
	Cron string
	// Timezone is an IANA name. Empty means UTC.
	Timezone string
	// Job is what each tick pushes, under the tick's own id. ID, At and Expires cannot
	// be set, ExpiresIn counts from the tick, and a MaxAttempts of 0 means 1.
	Job job.Job
	// Grace is how late a tick may still fire. 0 means a minute.
	Grace time.Duration
	// Overlap fires a tick even while an earlier one's job is unfinished.
	Overlap bool
	// Until, if set, is the last instant at which a tick can be due.
	Until time.Time
	// MaxRuns, if set, ends the schedule once its ticks have made so many jobs.
	MaxRuns int
}

// CheckSchedule returns an error if s is invalid, or asks more than its queue can
// do. A wrong field gives a [*job.FieldError].
func (c *Client) CheckSchedule(s Schedule) error {
	_, _, err := c.planSchedule(s)
	return err
}

// planSchedule also returns where the schedule's cursor lives.
func (c *Client) planSchedule(s Schedule) (*tick.Plan, adapters.State, error) {
	plan, err := tick.Schedule(s).Plan()
	if err != nil {
		return nil, nil, err
	}
	q, err := c.queue(s.Job.Queue)
	if err != nil {
		return nil, nil, err
	}
	state, _, err := c.store.State(s.Job.Queue)
	if err != nil {
		return nil, nil, err
	}
	if err := plan.Fits(q.Limits()); err != nil {
		return nil, nil, err
	}
	return plan, state, CheckJob(q.Limits(), plan.Job)
}

// AddSchedule stores a schedule in its queue's backend, and running hosts take it
// up within a second. Its first tick is the next one from now.
//
// It replaces an added schedule of the same name, which keeps its count of runs
// and stays paused if it was, so a program can add its schedules at every start.
// Hosts that have signing keys fire it only if the client has one of them.
func (c *Client) AddSchedule(ctx context.Context, s Schedule) error {
	return inSchedule(s.Name, c.addSchedule(ctx, s))
}

func (c *Client) addSchedule(ctx context.Context, s Schedule) error {
	plan, state, err := c.planSchedule(s)
	if err != nil {
		return err
	}
	if c.declaredSchedule(s.Name) != nil {
		return errDeclared
	}
	// The schedule that this replaces may have had a queue on another backend.
	_, home, err := c.store.State(s.Job.Queue)
	if err != nil {
		return err
	}
	history, err := c.historyElsewhere(ctx, s.Name, home)
	if err != nil {
		return err
	}
	if err := tick.Add(ctx, state, plan, c.options.Keys, history); err != nil {
		return err
	}
	_, err = c.removeAdded(ctx, s.Name, home)
	return err
}

// historyElsewhere returns what an added schedule has done on a backend other than home.
func (c *Client) historyElsewhere(ctx context.Context, name, home string) (tick.Cursor, error) {
	for backend, state := range c.store.States() {
		if backend == home {
			continue
		}
		if history, found, err := tick.History(ctx, state, name); err != nil {
			return history, fmt.Errorf("backend %q: %w", backend, err)
		} else if found {
			return history, nil
		}
	}
	return tick.Cursor{}, nil
}

var errDeclared = errors.New("it is declared in the configuration, and can be changed only there")

// RemoveSchedule deletes an added schedule. The jobs that it made stay. It returns
// an [*UnknownScheduleError] if there is none.
func (c *Client) RemoveSchedule(ctx context.Context, name string) error {
	removed, err := c.removeAdded(ctx, name, "")
	switch {
	case removed || err != nil:
		return inSchedule(name, err)
	case c.declaredSchedule(name) != nil:
		return inSchedule(name, errDeclared)
	}
	return c.unknownSchedule(ctx, name)
}

// removeAdded removes the schedule from every backend but the one named by except.
func (c *Client) removeAdded(ctx context.Context, name, except string) (removed bool, err error) {
	for backend, state := range c.store.States() {
		if backend == except {
			continue
		}
		found, err := tick.Find(ctx, state, name)
		if found != nil {
			removed, err = true, tick.Remove(ctx, state, name)
		}
		if err != nil {
			return false, fmt.Errorf("backend %q: %w", backend, err)
		}
	}
	return removed, nil
}

// FireSchedule pushes the schedule's job now, even if the schedule is paused or has
// ended. That is not a tick, and does not count as a run. Without Overlap, the
// result is a Duplicate while an earlier job of the schedule is unfinished.
func (c *Client) FireSchedule(ctx context.Context, name string) (Enqueued, error) {
	plan, state, err := c.findSchedule(ctx, name)
	if err != nil {
		return Enqueued{}, err
	}
	clock, err := state.Read(ctx)
	if err != nil {
		return Enqueued{}, inSchedule(name, err)
	}
	j := plan.JobAt(clock.Now)
	j.ID = name + "@manual-" + job.NewID()
	result, err := c.Enqueue(ctx, j)
	return result, inSchedule(name, err)
}

// PauseSchedule stops a schedule on every host until [Client.ResumeSchedule].
func (c *Client) PauseSchedule(ctx context.Context, name string) error {
	return c.setSchedulePaused(ctx, name, true)
}

// ResumeSchedule ends a pause. The ticks that fell within it do not fire.
func (c *Client) ResumeSchedule(ctx context.Context, name string) error {
	return c.setSchedulePaused(ctx, name, false)
}

func (c *Client) setSchedulePaused(ctx context.Context, name string, paused bool) error {
	plan, state, err := c.findSchedule(ctx, name)
	if err != nil {
		return err
	}
	return inSchedule(name, plan.Edit(ctx, state, func(cursor *tick.Cursor, now time.Time) {
		if cursor.Paused && !paused {
			cursor.Pass(now)
		}
		cursor.Paused = paused
	}))
}

func (c *Client) declaredSchedule(name string) *Schedule {
	if i := slices.IndexFunc(c.options.Schedules, func(s Schedule) bool { return s.Name == name }); i >= 0 {
		return &c.options.Schedules[i]
	}
	return nil
}

// findSchedule looks among the declared schedules, then among the added ones.
func (c *Client) findSchedule(ctx context.Context, name string) (*tick.Plan, adapters.State, error) {
	if s := c.declaredSchedule(name); s != nil {
		plan, state, err := c.planSchedule(*s)
		return plan, state, inSchedule(name, err)
	}
	for backend, state := range c.store.States() {
		found, err := tick.Find(ctx, state, name)
		if err != nil {
			return nil, nil, fmt.Errorf("backend %q: %w", backend, err)
		}
		if found != nil {
			plan, err := found.Plan(c.options.Keys)
			return plan, state, inSchedule(name, err)
		}
	}
	return nil, nil, c.unknownSchedule(ctx, name)
}

func inSchedule(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("schedule %q: %w", name, err)
}
