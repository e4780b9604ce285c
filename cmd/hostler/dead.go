package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/errorgroup"
	"github.com/hostler-dev/hostler/job"
)

func (a *app) deadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead",
		Short: "Look at, retry and delete the jobs that failed for good",
		Example: `  hostler dead summary images
  hostler dead retry images --error-group 3f9a1c0e72bd --spread 10m`,
	}
	cmd.AddCommand(a.deadSummaryCommand(), a.deadListCommand(), a.deadRetryCommand(), a.deadDeleteCommand())
	return cmd
}

// selecting gives cmd the arguments and flags that select dead jobs. A command that
// changes them must be told which, if only by --all.
func (a *app) selecting(cmd *cobra.Command, changes bool, run func(context.Context, *connection, string, client.DeadFilter) error) *cobra.Command {
	var (
		filter client.DeadFilter
		all    bool
	)
	flags := cmd.Flags()
	flags.BoolVar(&all, "all", false, "every dead job that the filters leave")
	flags.StringVar(&filter.Error, "error", "", "only jobs whose last error holds this `TEXT`, which may be from the summary")
	flags.StringVar(&filter.ErrorGroup, "error-group", "", "exactly the jobs of the summary's error group with this `ID`")
	flags.StringVar(&filter.Kind, "kind", "", "only jobs of this `KIND`")
	flags.Var((*durationFlag)(&filter.OlderThan), "older-than", "only jobs that died longer ago than this, such as 7d")
	flags.Var((*durationFlag)(&filter.NewerThan), "newer-than", "only jobs that died within this time")
	flags.IntVar(&filter.Limit, "limit", 0, "at most `N` jobs, from the one that died first")
	cmd.Args, cmd.ValidArgsFunction = needs("QUEUE", "[ID...]"), a.completeQueue
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter.IDs = args[1:]
		for _, name := range []string{"error", "error-group", "kind", "older-than", "newer-than", "limit"} {
			// An empty shell variable must not widen a change to every job.
			if value := flags.Lookup(name); value.Changed && value.Value.String() == value.DefValue && changes {
				return usagef("--%s is empty or 0; to select every dead job, use --all", name)
			}
		}
		switch {
		case filter.Limit < 0:
			return usagef("--limit cannot be negative")
		case all && len(filter.IDs) > 0:
			return usagef("give ids or --all, not both")
		case changes && !all && filter.IsEmpty():
			return usagef("say which jobs: give ids, a filter or --all")
		}
		return a.withQueue(cmd, args[0], func(ctx context.Context, c *connection) error { return run(ctx, c, args[0], filter) })
	}
	return cmd
}

// durationFlag is a duration that may count days.
type durationFlag time.Duration

func (*durationFlag) Type() string { return "DURATION" }

func (d *durationFlag) String() string { return unlessZero(time.Duration(*d)) }

func (d *durationFlag) Set(s string) error {
	parsed, err := job.ParseDuration(s)
	if parsed < 0 {
		return errors.New("it cannot be negative")
	}
	*d = durationFlag(parsed)
	return err
}

func (a *app) deadSummaryCommand() *cobra.Command {
	return a.selecting(&cobra.Command{
		Use:     "summary QUEUE [ID...]",
		Short:   "Group dead jobs by their last error",
		Long:    "Group dead jobs by their last error. A \"*\" stands for the numbers and ids in a\ngroup whose messages differ. Pass a group's id to --error-group to select its jobs.",
		Example: "  hostler dead summary images --newer-than 1d",
	}, false, func(ctx context.Context, c *connection, queue string, filter client.DeadFilter) error {
		summary, err := c.SummarizeDead(ctx, queue, filter, func(jobs int) { a.status.showf("Read %s so far", counted(jobs, "dead job")) })
		a.status.clear()
		columns := []string{"COUNT", "ERROR GROUP", "LAST DIED", "CAUSE", "EXAMPLE", "ERROR"}
		printErr := printTable(a, summary.Groups, columns, func(g client.DeadGroup) []string {
			return []string{strconv.Itoa(g.Count), g.ID, formatWhen(g.Last), string(g.Cause), g.ExampleID, g.Headline}
		})
		if summary.Ungrouped > 0 {
			a.notef("Not shown: %s with rarer errors.", counted(summary.Ungrouped, "job"))
		} else if summary.Total == 0 && err == nil && !a.json {
			a.notef("No jobs.")
		}
		return errors.Join(err, printErr)
	})
}

func (a *app) deadListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list QUEUE [ID...]",
		Short: "List dead jobs, from the one that died first",
		Example: `  hostler dead list images --error timeout
  hostler dead list images --json > dead.jsonl`,
	}
	a.selecting(cmd, false, func(ctx context.Context, c *connection, queue string, filter client.DeadFilter) error {
		shown := a.listLimit(cmd, filter.Limit)
		if shown > 0 {
			filter.Limit = shown + 1
		}
		return printJobs(newTable(a, []string{"ID", "KIND", "ATTEMPTS", "DIED", "CAUSE", "ERROR"}, func(info job.Info) []string {
			last := info.Status.LastError()
			return []string{
				info.ID, info.Kind, strconv.Itoa(info.Status.Attempts), formatWhen(info.When), string(last.Cause), errorgroup.ComputeHeadline(last.Message),
			}
		}), c.DeadJobs(ctx, queue, filter), shown)
	})
	cmd.Flags().Lookup("limit").Usage = limitUsage
	return cmd
}

const dryRunUsage = "count the jobs, and change nothing"

func (a *app) deadRetryCommand() *cobra.Command {
	var spread, delay time.Duration
	change := bulkChange{app: a, verb: "retry", past: "Retried", noun: "dead job"}
	cmd := a.selecting(&cobra.Command{
		Use:   "retry QUEUE [ID...]",
		Short: "Run dead jobs again, from attempt 1",
		Example: `  hostler dead retry images invoice-42
  hostler dead retry images --all --spread 10m`,
	}, true, func(ctx context.Context, c *connection, queue string, filter client.DeadFilter) error {
		change.queue = queue
		return change.report(c.RetryDead(ctx, queue, filter, client.RetryOptions{BulkOptions: change.options(), Spread: spread, Delay: delay}))
	})
	cmd.Flags().BoolVar(&change.dryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().Var((*durationFlag)(&spread), "spread", "make the jobs due evenly over this time, not all at once")
	cmd.Flags().Var((*durationFlag)(&delay), "delay", "make the first job due after this time")
	return cmd
}

func (a *app) deadDeleteCommand() *cobra.Command {
	change := bulkChange{app: a, verb: "delete", past: "Deleted", noun: "dead job"}
	cmd := a.selecting(&cobra.Command{
		Use:   "delete QUEUE [ID...]",
		Short: "Delete dead jobs",
		Example: `  hostler dead delete images invoice-42
  hostler dead delete images --older-than 30d --yes`,
	}, true, func(ctx context.Context, c *connection, queue string, filter client.DeadFilter) error {
		change.queue = queue
		options, err := change.buildDeleteOptions(ctx, change.noun)
		if err != nil {
			return err
		}
		return change.report(c.DeleteDead(ctx, queue, filter, client.DeleteOptions{BulkOptions: options}))
	})
	cmd.Flags().BoolVar(&change.dryRun, "dry-run", false, dryRunUsage)
	return cmd
}
