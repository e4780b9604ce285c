package main

import "github.com/spf13/cobra"

// helpCommand replaces cobra's, which takes a mistyped command for its parent.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND...]",
		Short:   "Show a command's flags and an example",
		Example: "  hostler help dead retry",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil {
				err = refuseUnknownCommand(topic, rest)
			}
			if err != nil {
				return err
			}
			return topic.Help()
		},
	}
}
