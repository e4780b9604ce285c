package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func (a *app) jobsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "Look at a queue's jobs, or cancel one",
		Example: `  hostler jobs list images --state delayed
  hostler jobs show images invoice-42`,
	}
	cmd.AddCommand(
		a.jobsListCommand(),
		a.jobsShowCommand(),
		a.jobsCancelCommand(),
	)
	return cmd
}

const limitUsage = "show at most `N` jobs, or all with 0 (default 100, and all with --json)"

func (a *app) jobsListCommand() *cobra.Command {
	var (
		query client.Query
		limit int
	)
	cmd := &cobra.Command{
		Use:   "list QUEUE",
		Short: "List a queue's jobs",
		Example: `  hostler jobs list images
  hostler jobs list images --state ready --json > backup.jsonl`,
		Args:              needs("QUEUE"),
		ValidArgsFunction: a.completeQueue,
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Queue = args[0]
			if cmd.Flags().Changed("state") {
				if err := client.CheckState(query.State); err != nil {
					return usagef("--%v", err)
				}
			}
			if limit < 0 {
				return usagef("--limit cannot be negative")
			}
			shown := a.listLimit(cmd, limit)
			if query.Limit = adapters.MaxBatch; shown > 0 {
				query.Limit = shown + 1
			}
			return a.withQueue(cmd, query.Queue, func(ctx context.Context, c *connection) error {
				jobs := c.Jobs(ctx, query)
				if query.State == "" {
					jobs = a.jobsInAnyState(ctx, c, query)
				}
				return printJobs(newTable(a, []string{"ID", "STATE", "KIND", "ATTEMPTS", "WHEN", "PAYLOAD"}, jobCells), jobs, shown)
			})
		},
	}
	cmd.Flags().StringVar((*string)(&query.State), "state", "", "only the jobs in this `STATE`: delayed, ready, running, done or dead")
	cmd.Flags().BoolVar(&query.Reverse, "reverse", false, "start from the other end")
	cmd.Flags().IntVar(&limit, "limit", 0, limitUsage)
	var states []cobra.Completion
	for _, state := range job.States() {
		states = append(states, string(state))
	}
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// listLimit keeps a table short unless more is asked for. JSON is for programs,
// which would not see a remark that it was cut.
func (a *app) listLimit(cmd *cobra.Command, limit int) int {
	const tableLimit = 100
	if a.json || cmd.Flags().Changed("limit") {
		return limit
	}
	return tableLimit
}

// jobsInAnyState passes over the ids that are kept without their jobs, and remarks
// on the states that the backend cannot list.
func (a *app) jobsInAnyState(ctx context.Context, c *connection, query client.Query) iter.Seq2[job.Info, error] {
	return func(yield func(job.Info, error) bool) {
		for _, query.State = range []job.State{job.Running, job.Ready, job.Delayed, job.Dead, job.Done} {
			for info, err := range c.Jobs(ctx, query) {
				switch {
				case errors.Is(err, errors.ErrUnsupported):
					if query.State == job.Ready {
						a.notef("The backend of queue %q cannot list unfinished jobs; \"hostler queues\" counts them.", query.Queue)
					}
				case !info.BodyDropped && !yield(info, err):
					return
				}
			}
		}
	}
}

// printJobs prints at most limit jobs, or all if that is 0.
func printJobs(t *table[job.Info], jobs iter.Seq2[job.Info, error], limit int) error {
	more := false
	for info, err := range jobs {
		if more = limit > 0 && t.rows == limit && err == nil; more {
			break
		}
		if err == nil {
			err = t.add(info)
		}
		if err != nil {
			return errors.Join(err, t.flush())
		}
	}
	err := t.flush()
	switch {
	case t.app.json:
	case more:
		t.app.notef("There are more than these %d; --limit 0 shows all.", limit)
	case t.rows == 0:
		t.app.notef("No jobs.")
	}
	return err
}

func jobCells(info job.Info) []string {
	const payloadWidth = 50
	payload := brief(string(info.Payload[:min(len(info.Payload), 1<<10)]), payloadWidth)
	if info.RawBody != nil {
		payload = "(unreadable)"
	}
	when := formatWhen(info.When)
	if when != "" {
		when = fmt.Sprint(whenLabels[info.State], " ", when)
	}
	return []string{info.ID, string(info.State), info.Kind, strconv.Itoa(info.Status.Attempts), when, payload}
}

// whenLabels says what [job.Info.When] is in each state.
var whenLabels = map[job.State]string{job.Delayed: "due", job.Ready: "due", job.Running: "lease ends", job.Done: "removed", job.Dead: "died"}
