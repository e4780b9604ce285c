package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/reply"
)

func (a *app) workersCommand() *cobra.Command {
	var filter reply.HostFilter
	cmd := &cobra.Command{
		Use:   "workers",
		Short: "Show the fleet's hosts, their plugin processes and their current jobs",
		Example: `  hostler workers --queue images
  hostler workers --stale --stuck`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withRegistry(cmd, func(ctx context.Context, c *connection) error {
				if _, err := c.queue(filter.Queue); filter.Queue != "" && err != nil {
					return err
				}
				hosts, err := c.Hosts(ctx)
				if err != nil {
					return err
				}
				return a.printHosts(slices.DeleteFunc(hosts, filter.Rejects), filter)
			})
		},
	}
	cmd.Flags().StringVar(&filter.Queue, "queue", "", "only the hosts that work this `QUEUE`")
	cmd.Flags().BoolVar(&filter.Stale, "stale", false, "only the hosts that have been silent for 15 seconds")
	cmd.Flags().BoolVar(&filter.Stuck, "stuck", false, "only the hosts that hold a job past its timeout")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("queue", a.completeQueue)
	cmd.AddCommand(&cobra.Command{
		Use:     "prune",
		Short:   "Remove stale hosts from the registry",
		Long:    "Remove stale hosts from the registry. They go by themselves after ten minutes.",
		Example: "  hostler workers prune",
		Args:    needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withRegistry(cmd, func(ctx context.Context, c *connection) error {
				pruned, err := c.PruneHosts(ctx)
				if err != nil {
					return err
				}
				return a.printResult(reply.Pruned{Pruned: pruned}, "Removed %s.", counted(pruned, "stale host"))
			})
		},
	})
	return cmd
}

func (a *app) withRegistry(cmd *cobra.Command, use func(context.Context, *connection) error) error {
	return a.withClient(cmd, config.Options{NoSchedules: true}, func(ctx context.Context, c *connection) error {
		if err := c.reach(ctx, c.BackendNames()...); err != nil {
			return err
		}
		return use(ctx, c)
	})
}

// printHosts prints a JSON line for each host, or a row for each worker.
func (a *app) printHosts(hosts []client.Host, filter reply.HostFilter) error {
	if a.json {
		return printTable(a, hosts, nil, nil)
	}
	if len(hosts) == 0 {
		a.notef("No hosts.")
	}
	var rows [][]string
	for _, h := range hosts {
		state := string(h.State)
		if h.Stale {
			state = "stale"
		}
		hostCells := []string{h.Name, strconv.Itoa(h.PID), state, formatWhen(h.Seen)}
		before := len(rows)
		for _, executor := range h.Executors {
			if filter.Queue != "" && !slices.Contains(executor.Queues, filter.Queue) {
				continue
			}
			if executor.Fault != "" {
				rows = append(rows, slices.Concat(hostCells, []string{executor.Name, "", "", "", "", "cannot start workers: " + executor.Fault}))
			}
			for _, w := range executor.Workers {
				rows = append(rows, slices.Concat(hostCells, []string{
					executor.Name, strconv.Itoa(w.PID), humanize.IBytes(uint64(w.Memory)),
					formatAge(h.Seen.Sub(w.Started)), strconv.Itoa(w.JobsDone), currentJobs(w),
				}))
			}
		}
		if len(rows) == before {
			rows = append(rows, append(hostCells, make([]string, 6)...))
		}
	}
	columns := []string{"HOST", "PID", "STATE", "SEEN", "EXECUTOR", "WORKER", "MEMORY", "AGE", "DONE", "JOB"}
	return printTable(a, rows, columns, func(cells []string) []string { return cells })
}

// currentJobs describes a worker's stuck job if it has one, and else its oldest.
func currentJobs(w client.Worker) string {
	if len(w.Jobs) == 0 {
		return ""
	}
	j := w.Jobs[max(slices.IndexFunc(w.Jobs, func(j client.WorkerJob) bool { return j.Stuck }), 0)]
	parts := []string{j.Queue + " " + j.ID, "started " + formatWhen(j.Started)}
	if j.Stuck {
		parts = append(parts, "stuck")
	}
	if w.Running > 1 {
		parts = append(parts, fmt.Sprintf("and %d more", w.Running-1))
	}
	return strings.Join(parts, ", ")
}
