package main

import (
	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host/config"
)

func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a script that completes commands, flags and queue names in a shell"
	completion.Example = "  source <(hostler completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  hostler completion " + shell.Name()
	}
}

// completeQueue completes a command's first argument.
func (a *app) completeQueue(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeQueueFlag(cmd, args, typed)
}

// completeQueueFlag offers the declared queues. It reaches no server.
func (a *app) completeQueueFlag(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if loaded, err := a.loadConfig(config.Options{NoSchedules: true}); err == nil {
		for _, q := range loaded.Queues {
			names = append(names, q.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
