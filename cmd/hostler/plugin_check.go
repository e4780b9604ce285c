package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/plugintool"
	"github.com/hostler-dev/hostler/job"
)

func (a *app) pluginCheckCommand() *cobra.Command {
	var (
		executor executorFlags
		options  plugintool.CheckOptions
		slowJob  string
	)
	cmd := &cobra.Command{
		Use:   "check PLUGIN",
		Short: "Test a plugin against the protocol",
		Long: `Test a plugin against the protocol, and say what is wrong. The exit code is 1 if anything is.

The plugin is really started and is sent real jobs, one of them of 8 MiB. They have the
kind "` + plugintool.CheckKind + `" and a payload that is not JSON, and it may simply fail them. A plugin
that acts on any payload, as one with a fixed command or url does, will act on these, so
do not check it with the settings of production. Follow-up jobs are dropped.

Only with --slow-job can the checks see that Cancel stops a job, that the journal is
written before a job starts, and that jobs really overlap.

` + pluginArgumentHelp,
		Example: `  hostler plugin check ./resize --set folder=/tmp
  hostler plugin check resize --slow-job '{"kind": "sleep", "payload": {"seconds": 600}}'`,
		Args: needs("PLUGIN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Patience <= 0 {
				return usagef("--timeout must be more than 0")
			}
			if cmd.Flags().Changed("slow-job") {
				slow, err := job.ParseJSON([]byte(slowJob))
				if err != nil {
					return usagef("--slow-job: %w", err)
				}
				options.SlowJob = &slow
			}
			e, err := a.executorWith(args[0], executor)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.checkPlugin(ctx, e, options)
		},
	}
	executor.add(cmd)
	cmd.Flags().DurationVar(&options.Patience, "timeout", 10*time.Second, "wait this `DURATION` for each answer to a job")
	cmd.Flags().StringVar(&slowJob, "slow-job", "", "a job, as `JSON`, that this plugin runs until it is cancelled")
	return cmd
}

func (a *app) checkPlugin(ctx context.Context, e config.Executor, options plugintool.CheckOptions) error {
	counts := map[plugintool.Verdict]int{}
	for finding := range plugintool.Check(ctx, e, options) {
		counts[finding.Verdict]++
		detail := strings.ReplaceAll(finding.Detail, "\n", "\n"+strings.Repeat(" ", 21))
		if err := cmp.Or(a.printResult(finding, "%-7s  %-10s  %s", finding.Verdict, finding.Check, detail), a.flush()); err != nil {
			return err
		}
	}
	if failed := counts[plugintool.Broken]; failed > 0 {
		return errors.Join(context.Cause(ctx), fmt.Errorf("the plugin failed %s", counted(failed, "check")))
	}
	return context.Cause(ctx)
}
