package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/reply"
)

// bulkChange tells the user about a change to many jobs.
type bulkChange struct {
	app              *app
	queue            string
	verb, past, noun string
	dryRun           bool
}

func (b bulkChange) options() client.BulkOptions {
	return client.BulkOptions{DryRun: b.dryRun, Progress: func(tally client.Tally) { b.app.status.showf("%s so far", b.sentence(tally)) }}
}

// buildDeleteOptions is [bulkChange.options] with a prompt, unless --yes or --dry-run is set.
// noun names the jobs in the prompt.
func (b bulkChange) buildDeleteOptions(ctx context.Context, noun string) (client.BulkOptions, error) {
	options := b.options()
	if b.dryRun || b.app.yes {
		return options, nil
	}
	b.app.status.showf("Counting the jobs")
	options.Confirm = func(jobs int) error {
		return b.app.confirm(ctx, "Delete %s of queue %q?", counted(jobs, noun), b.queue)
	}
	return options, b.app.canConfirm()
}

func (b bulkChange) sentence(tally client.Tally) string {
	if b.dryRun {
		return fmt.Sprintf("Would %s %s", b.verb, counted(tally.Selected, b.noun))
	}
	return b.past + " " + counted(tally.Changed, b.noun)
}

// report prints what was done, also if the change then failed.
func (b bulkChange) report(tally client.Tally, err error) error {
	if err != nil && tally.Selected == 0 {
		return err
	}
	sentence := b.sentence(tally) + "."
	if tally.Moved > 0 {
		sentence += fmt.Sprintf(" Skipped %s that another process modified concurrently.", counted(tally.Moved, "job"))
	}
	if err == nil && tally.Blocked > 0 {
		err = fmt.Errorf("%s stayed dead, because an unfinished job has the same unique key", counted(tally.Blocked, "job"))
	}
	return cmp.Or(err, b.app.printResult(reply.Change{Queue: b.queue, DryRun: b.dryRun, Tally: tally}, "%s", sentence))
}
