package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/internal/reply"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pausing(true, "Paused", &cobra.Command{
		Use:     "pause QUEUE",
		Short:   "Stop every host from taking a queue's jobs",
		Long:    "Stop every host from taking a queue's jobs, until it is resumed.\nRunning jobs finish, and enqueueing goes on.",
		Example: "  hostler queues pause images",
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pausing(false, "Resumed", &cobra.Command{
		Use:     "resume QUEUE",
		Short:   "Let hosts take a paused queue's jobs again",
		Example: "  hostler queues resume images",
	})
}

func (a *app) pausing(pause bool, past string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = needs("QUEUE"), a.completeQueue
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withQueue(cmd, args[0], func(ctx context.Context, c *connection) error {
			change := c.Resume
			if pause {
				change = c.Pause
			}
			if err := change(ctx, args[0]); err != nil {
				return err
			}
			return a.printResult(reply.Paused{Name: args[0], Paused: pause}, "%s queue %q.", past, args[0])
		})
	}
	return cmd
}
