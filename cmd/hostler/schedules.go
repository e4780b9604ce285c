package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/cron"
	"github.com/hostler-dev/hostler/internal/reply"
)

func (a *app) schedulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schedules",
		Short:   "Show schedules with their next and last ticks",
		Example: "  hostler schedules\n  hostler schedules --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd, config.Options{NeedSchedule: func(string) bool { return true }}, a.listSchedules)
		},
	}
	cmd.AddCommand(
		a.onSchedule(a.fireSchedule, &cobra.Command{
			Use:     "fire NAME",
			Short:   "Push a schedule's job now, and print its id",
			Long:    "Push a schedule's job now, and print its id.\nIt does not count as a run, and fails if it would overlap an unfinished job.",
			Example: "  hostler schedules fire nightly",
		}),
		a.onSchedule(a.setSchedulePaused(true, "Paused"), &cobra.Command{
			Use:     "pause NAME",
			Short:   "Stop a schedule on every host",
			Example: "  hostler schedules pause nightly",
		}),
		a.onSchedule(a.setSchedulePaused(false, "Resumed"), &cobra.Command{
			Use:     "resume NAME",
			Short:   "Start a paused schedule again with its next tick",
			Example: "  hostler schedules resume nightly",
		}),
	)
	return cmd
}

type scheduleAction func(ctx context.Context, c *connection, name string) error

// onSchedule makes cmd act on the one schedule that its argument names.
func (a *app) onSchedule(act scheduleAction, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = needs("NAME"), a.completeSchedule
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options := config.Options{NeedSchedule: func(name string) bool { return name == args[0] }}
		return a.withClient(cmd, options, func(ctx context.Context, c *connection) (err error) {
			if i := slices.IndexFunc(c.config.Schedules, func(s config.Schedule) bool { return s.Name == args[0] }); i >= 0 {
				err = c.reachQueue(ctx, c.config.Schedules[i].Job.Queue)
			} else {
				err = c.reach(ctx, c.BackendNames()...)
			}
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			err = act(ctx, c, args[0])
			if _, unknown := errors.AsType[*client.UnknownScheduleError](err); unknown {
				return usageError{err}
			}
			return err
		})
	}
	return cmd
}

func (a *app) completeSchedule(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if loaded, err := a.loadConfig(config.Options{}); err == nil && len(args) == 0 {
		for _, s := range loaded.Schedules {
			if strings.HasPrefix(s.Name, typed) {
				names = append(names, s.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) fireSchedule(ctx context.Context, c *connection, name string) error {
	result, err := c.FireSchedule(ctx, name)
	switch {
	case err != nil:
		return err
	case result.Duplicate:
		return fmt.Errorf("schedule %q was not fired: it would overlap job %q, which is unfinished", name, result.ID)
	}
	return a.printResult(reply.Fired{Name: name, ID: result.ID}, "%s", result.ID)
}

func (a *app) setSchedulePaused(paused bool, past string) scheduleAction {
	return func(ctx context.Context, c *connection, name string) error {
		change := c.ResumeSchedule
		if paused {
			change = c.PauseSchedule
		}
		if err := change(ctx, name); err != nil {
			return err
		}
		return a.printResult(reply.Paused{Name: name, Paused: paused}, "%s schedule %q.", past, name)
	}
}

// scheduleCells shows the next tick in the schedule's own zone, to compare with its cron.
func scheduleCells(r reply.Schedule) []string {
	runs, next := strconv.Itoa(r.Runs), ""
	if r.MaxRuns > 0 {
		runs += "/" + strconv.Itoa(r.MaxRuns)
	}
	if zone, err := cron.Zone(r.Timezone); err == nil && !r.Next.IsZero() {
		next = r.Next.In(zone).Format(time.DateTime + " MST")
	}
	return []string{r.Name, r.Queue, r.Cron, r.State, next, formatWhen(r.Last), runs}
}

func (a *app) listSchedules(ctx context.Context, c *connection) error {
	if err := c.reach(ctx, c.BackendNames()...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	infos, err := c.Schedules(ctx)
	if err != nil {
		return err
	}
	rows := make([]reply.Schedule, len(infos))
	for i, info := range infos {
		rows[i] = reply.NewSchedule(info)
		if info.Err != nil && !a.json {
			a.notef("Hosts refuse the added schedule %q: %v.", info.Name, info.Err)
		}
	}
	if len(rows) == 0 && !a.json {
		a.notef("No schedules.")
	}
	return printTable(a, rows, []string{"NAME", "QUEUE", "CRON", "STATE", "NEXT", "LAST", "RUNS"}, scheduleCells)
}
