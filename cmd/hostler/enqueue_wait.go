package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func (a *app) enqueueAndWait(ctx context.Context, c *connection, j job.Job) error {
	// The result is read within a second. The rest is for an outage at that moment.
	const keepResult = 10 * time.Minute
	if q, err := c.queue(j.Queue); err == nil && j.Keep == 0 {
		j.Keep = max(keepResult, q.KeepDone)
	}
	if limits, err := c.Limits(j.Queue); err == nil && (!limits.Keep || !limits.Options) {
		return usagef("--wait cannot be used on queue %q, which cannot keep a job's result", j.Queue)
	}
	result, err := a.enqueueOne(ctx, c, j)
	if err != nil {
		return err
	}
	a.status.showf("Waiting for a host to run job %s", result.ID)
	info, err := c.Wait(ctx, j.Queue, result.ID)
	a.status.clear()
	switch {
	case errors.Is(err, client.ErrNotFound):
		return fmt.Errorf("job %q is gone: it was deleted, or it succeeded and its result was not kept", result.ID)
	case err != nil:
		return fmt.Errorf("stopped waiting for job %q, which stays in its queue: %w", result.ID, cmp.Or(context.Cause(ctx), err))
	}
	return a.printOutcome(&info)
}

// printOutcome writes a result exactly, except to a terminal.
func (a *app) printOutcome(info *job.Info) (err error) {
	switch result := info.Status.Result; {
	case a.json:
		err = a.printJSON(info)
	case a.stdoutIsTerminal && len(result) > 0:
		a.printf("%s", bytes.TrimSuffix(result, []byte("\n")))
	default:
		_, err = a.stdout.Write(result)
	}
	if info.Status.ResultTruncated {
		a.notef("The result of job %q was truncated to its first %d bytes.", info.ID, len(info.Status.Result))
	}
	if info.State == job.Dead {
		return fmt.Errorf("job %q died: %s", info.ID, info.Status.LastError().Message)
	}
	if info.BodyDropped && len(info.Status.Result) == 0 {
		a.notef("Job %q has succeeded, but its result was not kept.", info.ID)
	}
	return err
}
