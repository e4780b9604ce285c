package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/internal/reply"
)

func (a *app) jobsCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel QUEUE ID",
		Short:             "Stop a job, killing it wherever it runs",
		Long:              "Stop a job, killing it wherever it runs. It becomes a dead job, which \"hostler dead retry\" brings back.",
		Example:           "  hostler jobs cancel images invoice-42",
		Args:              needs("QUEUE", "ID"),
		ValidArgsFunction: a.completeQueue,
		RunE: func(cmd *cobra.Command, args []string) error {
			queue, id := args[0], args[1]
			return a.withQueue(cmd, queue, func(ctx context.Context, c *connection) error {
				pending, err := c.Cancel(ctx, queue, id)
				if err != nil {
					return err
				}
				result := reply.Cancelled{Queue: queue, ID: id, Pending: pending}
				if pending {
					return a.printResult(result, "This backend cannot look up job %q. It will be cancelled when a host claims it.", id)
				}
				return a.printResult(result, "Cancelled job %q.", id)
			})
		},
	}
}
