package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/internal/tick"
)

// ScheduleInfo is a schedule and how far it has come.
type ScheduleInfo struct {
	Schedule
	// Added is set if a program added it, and not if the configuration declares it.
	Added  bool
	Paused bool
	// Next is the next tick, and is zero if the schedule is paused or has ended.
	Next time.Time
	// Last is the latest tick that made a job, and Runs how many have.
	Last time.Time
	Runs int
	// Err says why a host with this client's options would not fire an added schedule.
	// Only Name may be set then.
	Err error
}

// Schedules lists the declared and the added schedules, by name.
func (c *Client) Schedules(ctx context.Context) ([]ScheduleInfo, error) {
	declared := map[string][]*tick.Plan{}
	names := map[string]bool{}
	for _, s := range c.options.Schedules {
		plan, _, err := c.planSchedule(s)
		if err != nil {
			return nil, inSchedule(s.Name, err)
		}
		_, backend, _ := c.store.State(s.Job.Queue)
		declared[backend], names[s.Name] = append(declared[backend], plan), true
	}
	var all []ScheduleInfo
	for backend, state := range c.store.States() {
		definitions, err := tick.Scan(ctx, state)
		if err != nil {
			return nil, fmt.Errorf("backend %q: %w", backend, err)
		}
		plans := declared[backend]
		for _, d := range definitions {
			plan, err := d.Plan(c.options.Keys)
			if err == nil {
				err = c.CheckSchedule(Schedule(plan.Schedule))
			}
			if names[d.Name] {
				err = errors.New("the configuration declares a schedule of the same name")
			}
			if err != nil {
				all = append(all, ScheduleInfo{Name: d.Name, Added: true, Err: err})
			} else {
				plans = append(plans, plan)
			}
		}
		for batch := range slices.Chunk(plans, adapters.MaxBatch) {
			infos, err := describeSchedules(ctx, state, batch)
			if err != nil {
				return nil, fmt.Errorf("backend %q: %w", backend, err)
			}
			all = append(all, infos...)
		}
	}
	slices.SortStableFunc(all, func(a, b ScheduleInfo) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

func describeSchedules(ctx context.Context, state adapters.State, plans []*tick.Plan) ([]ScheduleInfo, error) {
	keys := make([]string, len(plans))
	for i, plan := range plans {
		keys[i] = plan.CursorKey()
	}
	records, now, err := tick.Read(ctx, state, keys...)
	infos := make([]ScheduleInfo, len(records))
	for i, r := range records {
		infos[i] = ScheduleInfo{Schedule: Schedule(plans[i].Schedule), Added: plans[i].Added, Paused: r.Paused, Last: r.Last, Runs: r.Runs}
		if !r.Paused {
			infos[i].Next = plans[i].Next(now, r.Runs)
		}
	}
	return infos, err
}

// UnknownScheduleError says that a schedule is neither declared nor added.
type UnknownScheduleError struct {
	Name  string
	Known []string
}

func (e *UnknownScheduleError) Error() string {
	return fmt.Sprintf("there is no schedule %q%s", e.Name, text.Suggest(e.Name, e.Known))
}

func (c *Client) unknownSchedule(ctx context.Context, name string) error {
	unknown := &UnknownScheduleError{Name: name}
	// The list only serves the suggestion, so a failure to get it changes nothing.
	infos, _ := c.Schedules(ctx)
	for _, info := range infos {
		unknown.Known = append(unknown.Known, info.Name)
	}
	return unknown
}
