package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/reply"
	"github.com/hostler-dev/hostler/job"
)

// enqueueOptions is the flags of enqueue that are not fields of a job.
type enqueueOptions struct {
	file  string
	wait  bool
	lines linesOptions
}

func (a *app) enqueueCommand() *cobra.Command {
	var options enqueueOptions
	cmd := &cobra.Command{
		Use:   "enqueue QUEUE [PAYLOAD | -- COMMAND ARG...]",
		Short: "Add a job, or many, to a queue",
		Long: `Add a job to a queue and print its id. The payload is stored byte for byte.

With --jsonl, each line of the file is a job, and the flags fill in what a line leaves
out. QUEUE is optional if the lines name theirs. The command stops at the first bad
line, and always says which lines are stored.`,
		Example: `  hostler enqueue images '{"size": 200}' --delay 5m
  hostler enqueue default --wait -- uname -a
  hostler enqueue images --file photo.jpg
  hostler enqueue images --jsonl jobs.jsonl`,
		ValidArgsFunction: a.completeQueue,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.enqueue(cmd, args, options) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Func("file", "read the payload from `FILE`, or from stdin with -", setPathOnce(&options.file))
	flags.BoolVar(&options.wait, "wait", false, "wait for the job and print its result; exit 1 if it dies")
	addJobFlags(cmd)
	flags.Func("jsonl", "read one JSON job per line from `FILE`, or from stdin with -", setPathOnce(&options.lines.path))
	flags.IntVar(&options.lines.from, "from-line", 1, "with --jsonl, start at line `N`")
	flags.BoolVar(&options.lines.keepGoing, "keep-going", false, "with --jsonl, name each bad line and go on")
	flags.BoolVar(&options.lines.forceQueue, "force-queue", false, "with --jsonl, use QUEUE even for lines that name another")
	return cmd
}

// setPathOnce rejects a repeated flag, whose earlier files would silently not be read.
func setPathOnce(target *string) func(string) error {
	return func(path string) error {
		if *target != "" && *target != path {
			return errors.New("only one file can be given; run the command once for each")
		}
		*target = path
		return nil
	}
}

func (a *app) enqueue(cmd *cobra.Command, args []string, options enqueueOptions) error {
	j, err := jobFromFlags(cmd)
	if err != nil {
		return err
	}
	if err := checkEnqueueUsage(cmd, args); err != nil {
		return err
	}
	cmd.SetContext(withInheritedSpan(cmd.Context()))
	if len(args) > 0 {
		j.Queue = args[0]
	}
	switch {
	case cmd.Flags().Changed("jsonl"):
		return a.enqueueLines(cmd, j, options.lines)
	case cmd.Flags().Changed("file"):
		j.Payload, err = a.readPayload(options.file)
	case cmd.ArgsLenAtDash() >= 0:
		if j.Payload, err = (client.Command{Args: args[1:]}).Payload(); err != nil {
			return usageError{err}
		}
	case len(args) > 1:
		j.Payload = []byte(args[1])
	}
	if err != nil {
		return err
	}
	return a.withQueue(cmd, j.Queue, func(ctx context.Context, c *connection) error {
		if options.wait {
			return a.enqueueAndWait(ctx, c, j)
		}
		result, err := a.enqueueOne(ctx, c, j)
		if err != nil {
			return err
		}
		return a.printResult(reply.Receipt{Queue: j.Queue, ID: result.ID, Duplicate: result.Duplicate}, "%s", result.ID)
	})
}

func checkEnqueueUsage(cmd *cobra.Command, args []string) error {
	given, dash := cmd.Flags().Changed, cmd.ArgsLenAtDash()
	if given("jsonl") {
		for _, name := range []string{"file", "wait", "id", "unique"} {
			if given(name) {
				return usagef("--%s is for one job, and cannot be used with --jsonl", name)
			}
		}
	} else {
		for _, name := range []string{"from-line", "keep-going", "force-queue"} {
			if given(name) {
				return usagef("--%s needs --jsonl", name)
			}
		}
	}
	switch {
	case dash == 0, len(args) == 0 && (!given("jsonl") || given("force-queue")), len(args) > 0 && args[0] == "":
		return usagef("QUEUE is missing")
	case dash == len(args):
		return usagef("the command after -- is missing")
	case dash > 1, len(args) > 1 && (given("file") || given("jsonl")):
		return usagef("give only one of PAYLOAD, -- COMMAND, --file and --jsonl")
	case dash < 0 && len(args) > 2:
		return usagef("unexpected argument %q; quote a payload that has spaces, and put -- before a command", args[2])
	}
	return nil
}

// openInput opens a file, or stdin for "-".
func (a *app) openInput(path string) (*os.File, error) {
	if path == "-" {
		return a.stdin, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, usageError{err}
	}
	return f, nil
}

func (a *app) readPayload(path string) ([]byte, error) {
	f, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	payload, err := io.ReadAll(io.LimitReader(f, job.MaxPayload+1))
	if len(payload) > job.MaxPayload {
		return nil, &job.FieldError{Field: "payload", Problem: fmt.Sprintf("is larger than the limit of %d bytes (8 MiB)", job.MaxPayload)}
	}
	return payload, err
}

func (a *app) enqueueOne(ctx context.Context, c *connection, j job.Job) (client.Enqueued, error) {
	if err := c.readyFor(ctx, j.Queue); err != nil {
		return client.Enqueued{}, err
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	result, err := c.Enqueue(ctx, j)
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return result, fmt.Errorf("job %q: %w", result.ID, err)
	case result.Duplicate && (j.ID == "" || result.ID != j.ID):
		a.notef("Nothing was added: an unfinished job has the unique key %q.", j.Unique)
	case result.Duplicate:
		a.notef("Nothing was added: a job with this id is already stored.")
	}
	return result, err
}

// withGrace outlasts ctx for a moment, so that an interrupted push still learns its outcome.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return clock.WithGracePeriod(ctx, interruptGrace/2)
}
