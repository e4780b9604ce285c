package web

import (
	"encoding/json/v2"
	"errors"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/reply"
	"github.com/hostler-dev/hostler/job"
)

func (c *call) deadFilter() client.DeadFilter {
	p := c.params
	return client.DeadFilter{
		IDs: p["id"], Error: p.text("error"), ErrorGroup: p.text("error_group"), Kind: p.text("kind"),
		OlderThan: p.duration("older_than"), NewerThan: p.duration("newer_than"), Limit: p.number("limit"), Reverse: p.flag("reverse"),
	}
}

func (c *call) summarizeDead() error {
	report := progress[map[string]int](c)
	summary, err := c.SummarizeDead(c.ctx, c.queue, c.deadFilter(), func(jobs int) { report(map[string]int{"total": jobs}) })
	if summary.Groups == nil {
		summary.Groups = []client.DeadGroup{}
	}
	if err != nil && summary.Total == 0 {
		// A summary that failed is not one of no jobs.
		return finish[client.DeadSummary](c, nil, err)
	}
	return finish(c, &summary, err)
}

// selectionLine is a line of the response of selectDead, and the body of a change.
type selectionLine struct {
	Selection *client.Selection `json:"selection"`
	Count     int               `json:"count"`
}

// selectDead streams its selections, so its memory does not grow with the number of jobs.
func (c *call) selectDead() error {
	type result struct {
		Selected int `json:"selected"`
	}
	var total result
	report := progress[result](c)
	for selection, err := range c.SelectDead(c.ctx, c.queue, c.deadFilter(), func(jobs int) { report(result{jobs}) }) {
		if err != nil {
			return finish[result](c, nil, err)
		}
		total.Selected += selection.Len()
		c.stream(selectionLine{selection, selection.Len()})
	}
	c.stream(longAnswer[result]{Result: &total})
	return nil
}

// readSelection returns nil if the request has no body. It is strict, since a filter in the
// body that was ignored would widen the change.
func (c *call) readSelection() (*client.Selection, error) {
	if c.r.ContentLength == 0 {
		return nil, nil
	}
	body, release, err := c.readBody()
	defer release()
	if err != nil {
		return nil, err
	}
	var line selectionLine
	err = json.Unmarshal(body, &line, json.RejectUnknownMembers(true))
	if malformed, ok := errors.AsType[*job.FieldError](err); ok {
		return nil, malformed
	} else if err != nil || line.Selection == nil {
		return nil, invalidf(`the body must be {"selection": "..."}; give other arguments in the query string`)
	}
	return line.Selection, nil
}

func (c *call) retryDead() error {
	return c.changeDead(func(filter client.DeadFilter, options client.BulkOptions) (client.Tally, error) {
		return c.RetryDead(c.ctx, c.queue, filter, client.RetryOptions{
			BulkOptions: options, Spread: c.params.duration("spread"), Delay: c.params.duration("delay"),
		})
	})
}

func (c *call) deleteDead() error {
	return c.changeDead(func(filter client.DeadFilter, options client.BulkOptions) (client.Tally, error) {
		return c.DeleteDead(c.ctx, c.queue, filter, client.DeleteOptions{BulkOptions: options})
	})
}

func (c *call) changeDead(change func(client.DeadFilter, client.BulkOptions) (client.Tally, error)) error {
	f, all := c.deadFilter(), c.params.flag("all")
	var err error
	switch f.Selection, err = c.readSelection(); {
	case err != nil:
		return err
	case all && len(f.IDs) > 0:
		return invalidf("give id or all=true, not both")
	case !all && f.IsEmpty():
		return invalidf("say which jobs: give id, a filter, a selection or all=true")
	}
	return c.finishChange(change(f, c.bulkOptions()))
}

func (c *call) bulkOptions() client.BulkOptions {
	return client.BulkOptions{DryRun: c.params.flag("dry_run"), Progress: progress[client.Tally](c)}
}

func (c *call) finishChange(tally client.Tally, err error) error {
	return finish(c, &reply.Change{Queue: c.queue, DryRun: c.params.flag("dry_run"), Tally: tally}, err)
}
