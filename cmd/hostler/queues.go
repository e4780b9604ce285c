package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
)

func (a *app) queuesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queues",
		Short: "Show how many jobs each queue holds",
		Long:  "Show how many jobs each queue holds, and how long its oldest ready job has waited.\nA \"?\" (null in JSON) stands for what the backend cannot tell.",
		Example: `  hostler queues
  hostler queues --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd, config.Options{NoSchedules: true}, a.showQueues)
		},
	}
	cmd.AddCommand(
		a.pauseCommand(),
		a.resumeCommand(),
		a.clearCommand(),
	)
	return cmd
}

func (a *app) showQueues(ctx context.Context, c *connection) error {
	for _, q := range c.config.Queues {
		if err := c.reach(ctx, q.Backend); err != nil {
			return err
		}
	}
	all, err := c.AllStats(ctx)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		a.notef("No queue is declared in %s.", a.formatConfigPaths())
	}
	for i, s := range all {
		if !c.shared(s.Name) {
			const u = adapters.Unknown
			all[i] = client.Stats{Name: s.Name, Backend: s.Backend, Ready: u, Delayed: u, Running: u, Done: u, Dead: u, OldestWait: u, Workers: u}
		}
	}
	columns := []string{"NAME", "READY", "DELAYED", "RUNNING", "DEAD", "OLDEST WAIT", "WORKERS", "PAUSED"}
	return printTable(a, all, columns, func(s client.Stats) []string {
		paused := ""
		if s.Paused {
			paused = "yes"
		}
		return []string{
			s.Name, formatCount(s.Ready), formatCount(s.Delayed), formatCount(s.Running), formatCount(s.Dead),
			oldestWait(s), formatCount(s.Workers), paused,
		}
	})
}

func oldestWait(s client.Stats) string {
	switch {
	case s.Ready == 0:
		return ""
	case !s.OldestWait.Known():
		return unknown
	}
	return formatAge(time.Duration(s.OldestWait))
}

func (a *app) clearCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:               "clear QUEUE",
		Short:             "Delete a queue's ready and delayed jobs",
		Long:              "Delete a queue's ready and delayed jobs. Running, done and dead jobs stay.",
		Example:           "  hostler queues clear images --yes",
		Args:              needs("QUEUE"),
		ValidArgsFunction: a.completeQueue,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withQueue(cmd, args[0], func(ctx context.Context, c *connection) error {
				return a.clear(ctx, c, args[0], dryRun)
			})
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, dryRunUsage)
	return cmd
}

func (a *app) clear(ctx context.Context, c *connection, queue string, dryRun bool) error {
	limits, err := c.Limits(queue)
	if err != nil {
		return err
	}
	noun := "ready job"
	if limits.Browse {
		noun = "ready or delayed job"
	}
	change := bulkChange{app: a, queue: queue, verb: "delete", past: "Deleted", noun: "job", dryRun: dryRun}
	options, err := change.buildDeleteOptions(ctx, noun)
	if err == nil {
		err = change.report(c.Clear(ctx, queue, options))
	}
	if err != nil || limits.Browse {
		return err
	}
	stats, err := c.Stats(ctx, queue)
	if err == nil && stats.Delayed != 0 {
		err = fmt.Errorf("%s delayed jobs are left, since this backend cannot reach them until they are due", formatCount(stats.Delayed))
	}
	return err
}
