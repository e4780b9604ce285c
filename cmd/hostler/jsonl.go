package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/jsonl"
	"github.com/hostler-dev/hostler/internal/reply"
	"github.com/hostler-dev/hostler/job"
)

// linesOptions is the flags that go with --jsonl.
type linesOptions struct {
	path                  string
	from                  int
	keepGoing, forceQueue bool
}

// enqueueLines streams a file of jobs into their queues. defaults is the job that
// the command line describes.
func (a *app) enqueueLines(cmd *cobra.Command, defaults job.Job, options linesOptions) error {
	if options.from < 1 {
		return usagef("--from-line must be at least 1")
	}
	input, err := a.openInput(options.path)
	if err != nil {
		return err
	}
	defer input.Close()
	// A closed stdout must end in an account of the lines, not in a silent death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	needed := config.Options{NoSchedules: true}
	if defaults.Queue != "" {
		needed.Queues = []string{defaults.Queue}
	}
	return a.withClient(cmd, needed, func(ctx context.Context, c *connection) error {
		load := &lineLoad{
			app: a, connection: c, linesOptions: options, defaults: defaults,
			reached: map[string]bool{},
		}
		return load.finish(load.run(ctx, input))
	})
}

// lineLoad is one run of enqueue --jsonl.
type lineLoad struct {
	linesOptions
	app        *app
	connection *connection
	defaults   job.Job
	// reached holds the queues that have been checked.
	reached map[string]bool

	ledger                     ledger
	added, duplicates, skipped int
}

// run parses the next chunk while the last is being stored.
func (l *lineLoad) run(ctx context.Context, input *os.File) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks := make(chan jsonl.Chunk)
	reader := jsonl.Reader{Source: input, From: l.from, KeepGoing: l.keepGoing, Defaults: l.defaults, Complete: l.complete}
	reader.Emit = func(c jsonl.Chunk) bool {
		select {
		case chunks <- c:
			return true
		case <-ctx.Done():
			return false
		}
	}
	// A read of stdin cannot be cancelled. If it is given up, the process is about to end.
	go func() {
		defer close(chunks)
		reader.Run()
	}()
	for ctx.Err() == nil {
		select {
		case c, more := <-chunks:
			if !more {
				// Ctrl-C also ends the program that feeds a pipe, which looks like its end.
				return context.Cause(ctx)
			}
			if err := l.store(ctx, c); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// complete checks a line's job before any later one is sent.
func (l *lineLoad) complete(j *job.Job) error {
	if named := l.defaults.Queue; l.forceQueue {
		j.Queue = named
	} else if named != "" && j.Queue != named {
		return fmt.Errorf("the line's queue is %q, not %q; leave QUEUE out of the command, or add --force-queue", j.Queue, named)
	}
	limits, err := l.connection.Limits(j.Queue)
	if err != nil {
		return err
	}
	return client.CheckJob(limits, *j)
}

// at names the line in err. That does not wrap it: a bad line is a failure, not bad usage.
func (l *lineLoad) at(line int, err error) error {
	name := l.path
	if name == "-" {
		name = "stdin"
	}
	return fmt.Errorf("%s: line %d: %s", name, line, err.Error())
}

func (l *lineLoad) skip(line int, err error) {
	l.skipped++
	l.app.notef("hostler: %v", l.at(line, err))
}

func (l *lineLoad) store(ctx context.Context, c jsonl.Chunk) error {
	for _, bad := range c.Skipped {
		l.skip(bad.Line, bad.Err)
	}
	for i := range c.Jobs {
		if queue := c.Jobs[i].Queue; !l.reached[queue] {
			if err := l.connection.readyFor(ctx, queue); err != nil {
				return err
			}
			l.reached[queue] = true
		}
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	var failure error
	for i, result := range l.connection.EnqueueBatch(ctx, c.Jobs) {
		if err := l.record(c.Lines[i], c.Jobs[i].Queue, result); failure == nil {
			failure = err
		}
	}
	if c.Stop != nil {
		failure = cmp.Or(failure, l.at(c.Stop.Line, c.Stop.Err))
	}
	failure = cmp.Or(failure, l.app.flush())
	l.app.status.showf("Stored %s so far", counted(l.added, "job"))
	return failure
}

func (l *lineLoad) record(line int, queue string, result client.Enqueued) error {
	switch {
	case result.Err == nil:
	case l.keepGoing && client.Refused(result.Err):
		l.skip(line, result.Err)
		return nil
	case errors.Is(result.Err, client.ErrOutcomeUnknown):
		l.ledger.record(line, lineUnknown)
		return l.at(line, result.Err)
	default:
		l.ledger.record(line, lineNotStored)
		return l.at(line, result.Err)
	}
	l.ledger.record(line, lineStored)
	if result.Duplicate {
		l.duplicates++
	} else {
		l.added++
	}
	switch {
	case l.app.json:
		return l.app.printJSON(reply.Receipt{Line: line, Queue: queue, ID: result.ID, Duplicate: result.Duplicate})
	case !l.app.stdoutIsTerminal:
		fmt.Fprintln(l.app.stdout, result.ID)
	}
	return nil
}

// finish gives the account of the run.
func (l *lineLoad) finish(err error) error {
	summary := "Stored " + counted(l.added, "job") + "."
	if l.duplicates > 0 {
		summary += fmt.Sprintf(" %s added nothing, since the id or unique key was taken.", counted(l.duplicates, "line"))
	}
	skipped := fmt.Sprintf("skipped the %s named above", counted(l.skipped, "bad line"))
	if err == nil || l.added+l.duplicates > 0 {
		l.app.notef("%s", summary)
	}
	switch {
	case err != nil && l.skipped > 0:
		return fmt.Errorf("%w\n  It %s. Of the others:\n%s", err, skipped, l.ledger.describe())
	case err != nil:
		return fmt.Errorf("%w\n%s", err, l.ledger.describe())
	case l.skipped > 0:
		return errors.New(skipped + "; every other line is stored")
	}
	return nil
}
