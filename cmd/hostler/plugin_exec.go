package main

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/plugintool"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

type execOptions struct {
	executor    executorFlags
	file, queue string
	attempt     int
	// fields holds all of enqueue's flags for a job, of which exec shows those that need no queue.
	fields cobra.Command
}

func (a *app) pluginExecCommand() *cobra.Command {
	var options execOptions
	cmd := &cobra.Command{
		Use:   "exec PLUGIN [PAYLOAD | -- COMMAND ARG...]",
		Short: "Run one job on a plugin, with no queue",
		Long: `Run one job on a plugin, once, under the executor's limits. The result goes to stdout. The
job's log and its follow-up jobs go to stderr, and nothing is stored. The exit code is 1
unless the job is done.

` + pluginArgumentHelp,
		Example: `  hostler plugin exec ./resize '{"width": 200}' --kind upload --set quality=90
  hostler plugin exec resize --file photo.jpg --timeout 5s
  hostler plugin exec process --set any_command=true -- uname -a`,
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.jobToExec(cmd, args, &options)
			if err != nil {
				return err
			}
			e, err := a.executorWith(args[0], options.executor)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.execJob(ctx, e, j, options.attempt)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.file, "file", "", "read the payload from `FILE`, or from stdin with -")
	options.executor.add(cmd)
	addJobFlags(&options.fields)
	for _, name := range []string{"kind", "meta", "timeout"} {
		flags.AddFlag(options.fields.Flag(name))
	}
	flags.StringVar(&options.queue, "queue", "default", "the `QUEUE` that the job says it is from")
	flags.IntVar(&options.attempt, "attempt", 1, "the attempt that the job says it is, as `N`")
	return cmd
}

func (a *app) jobToExec(cmd *cobra.Command, args []string, options *execOptions) (job.Job, error) {
	j, err := jobFromFlags(&options.fields)
	j.Queue = options.queue
	switch dash, fromFile := cmd.ArgsLenAtDash(), cmd.Flags().Changed("file"); {
	case err != nil:
	case len(args) == 0 || dash == 0:
		err = usagef("PLUGIN is missing")
	case options.attempt < 1:
		err = usagef("--attempt must be 1 or more")
	case dash > 1, fromFile && len(args) > 1:
		err = usagef("give only one of PAYLOAD, -- COMMAND and --file")
	case fromFile:
		j.Payload, err = a.readPayload(options.file)
	case dash == 1:
		if j.Payload, err = (client.Command{Args: args[1:]}).Payload(); err != nil {
			err = usageError{err}
		}
	case len(args) > 2:
		err = usagef("unexpected argument %q; quote a payload that has spaces", args[2])
	case len(args) == 2:
		j.Payload = []byte(args[1])
	}
	if err != nil {
		return j, err
	}
	return j, j.Validate()
}

func (a *app) execJob(ctx context.Context, e config.Executor, j job.Job, number int) error {
	logger := hclog.New(&hclog.LoggerOptions{Output: a.stderr, JSONFormat: a.json, DisableTime: !a.json})
	attempt, err := plugintool.Exec(ctx, e, j, plugintool.ExecOptions{
		Attempt: number, Logger: logger, OnNote: func(note *protocol.Note) { logNote(logger, note) },
	})
	if err != nil {
		return err
	}
	if err := a.printAttempt(attempt); err != nil {
		return err
	}
	switch {
	case attempt.Outcome == plugintool.Done:
		return nil
	case attempt.Outcome == plugintool.Snoozed:
		return fmt.Errorf("the job is not done: it asked to run again in %s", attempt.Delay)
	case attempt.Outcome == plugintool.Permanent:
		return fmt.Errorf("the job failed for good: %s", attempt.Error)
	case attempt.Delay > 0:
		return fmt.Errorf("the job failed, and asked for a retry in %s: %s", attempt.Delay, attempt.Error)
	}
	return fmt.Errorf("the job failed: %s", attempt.Error)
}

func logNote(logger hclog.Logger, note *protocol.Note) {
	switch note := note.GetNote().(type) {
	case *protocol.Note_Log:
		logger.Info("job log", "text", hclog.Quote(note.Log))
	case *protocol.Note_Progress:
		logger.Info("job progress", "fraction", fmt.Sprint(note.Progress.GetFraction()), "text", hclog.Quote(note.Progress.GetMessage()))
	case *protocol.Note_StopHost:
		logger.Info("job asked its host to stop", "text", hclog.Quote(note.StopHost))
	}
}

func (a *app) printAttempt(attempt plugintool.Attempt) (err error) {
	switch output := attempt.Output; {
	case a.json:
		return a.printJSON(attemptJSON(attempt))
	case a.stdoutIsTerminal && len(output) > 0:
		a.printf("%s", bytes.TrimSuffix(output, []byte("\n")))
	default:
		_, err = a.stdout.Write(output)
	}
	if attempt.OutputTruncated {
		a.notef("The result was truncated to its first %d bytes.", len(attempt.Output))
	}
	for _, next := range attempt.FollowUps {
		a.notef("Follow-up job, not stored: %s", next.AppendJSON(nil))
	}
	return err
}

// printedAttempt is what --json prints. The result takes the form that a stored job's does.
type printedAttempt struct {
	Outcome      plugintool.Outcome `json:"outcome"`
	Result       jsontext.Value     `json:"result,omitempty"`
	ResultText   jsontext.Value     `json:"result_text,omitempty"`
	ResultBase64 jsontext.Value     `json:"result_base64,omitempty"`
	Truncated    bool               `json:"result_truncated,omitempty"`
	Cause        job.Cause          `json:"cause,omitempty"`
	Error        string             `json:"error,omitempty"`
	Delay        string             `json:"delay,omitempty"`
	FollowUps    []job.Job          `json:"follow_ups,omitempty"`
	Took         string             `json:"took"`
}

func attemptJSON(attempt plugintool.Attempt) printedAttempt {
	printed := printedAttempt{
		Outcome: attempt.Outcome, Cause: attempt.Cause, Error: attempt.Error,
		FollowUps: attempt.FollowUps, Took: attempt.Ran.Round(time.Microsecond).String(),
	}
	if attempt.Delay > 0 {
		printed.Delay = attempt.Delay.String()
	}
	// Neither call can fail: Info always encodes, and a raw message takes any value.
	stored, _ := job.Info{Status: job.Status{Result: attempt.Output, ResultTruncated: attempt.OutputTruncated}}.MarshalJSON()
	_ = json.Unmarshal(stored, &printed, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return printed
}
