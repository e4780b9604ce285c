package main

import (
	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/config"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		Short:   "Check the configuration, without reaching any server",
		Long:    "Check the configuration, without reaching any server.\nEach plugin is started, to check its own settings, and is sent no job.",
		Example: "  hostler validate -c /etc/hostler --var region=eu",
		Args:    needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			loaded, err := a.loadConfig(config.Options{Work: true})
			if err == nil {
				err = host.Check(cmd.Context(), loaded)
			}
			if err != nil {
				return err
			}
			blocks := struct {
				Backends  int `json:"backends"`
				Executors int `json:"executors"`
				Queues    int `json:"queues"`
				Schedules int `json:"schedules"`
			}{len(loaded.Backends), len(loaded.Executors), len(loaded.Queues), len(loaded.Schedules)}
			return a.printResult(blocks, "%s is valid: %s, %s, %s, %s", a.formatConfigPaths(), counted(blocks.Backends, "backend"),
				counted(blocks.Executors, "executor"), counted(blocks.Queues, "queue"), counted(blocks.Schedules, "schedule"))
		},
	}
}
