package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/errorgroup"
	"github.com/hostler-dev/hostler/job"
)

// DeadFilter selects among the jobs that were dead when a call began. A job must
// meet every field that is set, so the zero value selects them all.
type DeadFilter struct {
	IDs []string
	// Error is part of the job's last error, or of its [DeadGroup.Error].
	Error string
	// ErrorGroup is a [DeadGroup.ID], and selects exactly that group's jobs.
	ErrorGroup string
	Kind       string
	// OlderThan and NewerThan bound the time since the job died.
	OlderThan, NewerThan time.Duration
	// Limit is the most jobs to select, from the one that died first.
	Limit int
	// Reverse starts from the job that died last instead.
	Reverse bool
	// Selection, from [Client.SelectDead], selects those of its jobs that are still
	// dead. It cannot be combined with another field.
	Selection *Selection
}

// IsEmpty reports whether the filter selects every dead job.
func (f *DeadFilter) IsEmpty() bool { return f.Selection == nil && !f.hasCriteria() }

func (f *DeadFilter) hasCriteria() bool {
	return len(f.IDs) > 0 || f.readsJobs() || f.OlderThan != 0 || f.NewerThan != 0 || f.Limit != 0
}

func (f *DeadFilter) check() error {
	const negative = "cannot be negative"
	switch {
	case f.OlderThan < 0:
		return &job.FieldError{Field: "older_than", Problem: negative}
	case f.NewerThan < 0:
		return &job.FieldError{Field: "newer_than", Problem: negative}
	case f.Limit < 0:
		return &job.FieldError{Field: "limit", Problem: negative}
	case f.ErrorGroup != "" && !errorgroup.IsID(f.ErrorGroup):
		problem := fmt.Sprintf("must be the %d hexadecimal digits that the summary shows for a group", errorgroup.IDLength)
		return &job.FieldError{Field: "error_group", Problem: problem}
	case f.Selection != nil && f.hasCriteria():
		return &job.FieldError{Field: "selection", Problem: "cannot be combined with ids or a filter"}
	}
	return nil
}

func (f *DeadFilter) readsJobs() bool { return f.Error != "" || f.ErrorGroup != "" || f.Kind != "" }

func (f *DeadFilter) matches(r *adapters.Record) bool {
	if f.Error != "" || f.ErrorGroup != "" {
		failure := lastError(r)
		if !errorgroup.Contains(failure.Message, r.ID, f.Error) {
			return false
		}
		if f.ErrorGroup != "" && f.ErrorGroup != errorgroup.ComputeID(string(failure.Cause), errorgroup.ComputePattern(failure.Message, r.ID)) {
			return false
		}
	}
	if f.Kind != "" {
		body, err := job.DecodeBody(r.Body)
		return err == nil && body.Kind == f.Kind
	}
	return true
}

func lastError(r *adapters.Record) job.Failure {
	status, err := job.DecodeStatus(r.Status)
	if err != nil {
		return job.Failure{Cause: job.CauseUnreadable, Message: err.Error()}
	}
	return status.LastError()
}

// deadWalk is one pass over the dead jobs that a filter selects.
type deadWalk struct {
	client *Client
	queue  *queue
	filter DeadFilter
	// began is by the store's clock.
	began time.Time
	// bare is set if only ids and receipts are needed.
	bare bool
	// skip, if set, passes over more jobs, before the limit is counted.
	skip func(*adapters.Record) bool
	// missing collects the filter's ids that are not those of dead jobs.
	missing []string
}

func (c *Client) walkDead(ctx context.Context, queue string, filter DeadFilter) (*deadWalk, error) {
	q, err := c.queue(queue)
	if err != nil {
		return nil, err
	}
	if err := filter.check(); err != nil {
		return nil, err
	}
	began, err := c.storeTime(ctx, q)
	return &deadWalk{client: c, queue: q, filter: filter, began: began}, err
}

// storeTime reads the clock that dates q's jobs. A server that is browsed by
// claiming has none, and asking would hide a job from the listing that follows.
func (c *Client) storeTime(ctx context.Context, q *queue) (time.Time, error) {
	if q.Limits().Browse {
		for page, err := range c.pages(ctx, q, adapters.Query{State: job.Dead, Bare: true, Limit: 1}) {
			return page.Now, err
		}
	}
	return time.Now(), nil
}

// scansDeadJobs reports whether every query of the dead jobs, even by id, reads through them.
func (q *queue) scansDeadJobs() bool {
	limits := q.Limits()
	return !limits.Browse && !limits.Keep
}

// batches yields the selected records of each page, which may be none. Their
// receipts hold at least until the next is asked for.
func (w *deadWalk) batches(ctx context.Context) iter.Seq2[[]adapters.Record, error] {
	query := adapters.Query{
		State: job.Dead, Before: w.began.Add(-w.filter.OlderThan), Bare: w.bare && !w.filter.readsJobs(), Limit: adapters.MaxBatch,
		Reverse: w.filter.Reverse,
	}
	if w.filter.NewerThan > 0 {
		query.After = w.began.Add(-w.filter.NewerThan)
	}
	limit, selection := w.filter.Limit, w.filter.Selection
	if selection != nil {
		query.After, query.Before = selection.getTimeRange()
		// With ids, the walk continues to the last in order to report the missing ones.
		if len(w.filter.IDs) == 0 {
			limit = selection.Len()
		}
	} else if limit > 0 && !w.filter.readsJobs() {
		query.Limit = min(query.Limit, limit)
	}
	pages := w.client.pages(ctx, w.queue, query)
	if len(w.filter.IDs) > 1 && w.queue.scansDeadJobs() {
		pages = w.sift(ctx)
	} else if len(w.filter.IDs) > 0 {
		pages = w.lookUp(ctx)
	}
	return func(yield func([]adapters.Record, error) bool) {
		count := 0
		full := func() bool { return limit > 0 && count == limit }
		for page, err := range pages {
			selected := page.Records[:0]
			for i := 0; i < len(page.Records) && !full(); i++ {
				r := &page.Records[i]
				inTime := !r.At.After(query.Before) && (query.After.IsZero() || r.At.After(query.After))
				if inTime && w.filter.matches(r) && (selection == nil || selection.contains(w.queue.name, r)) && (w.skip == nil || !w.skip(r)) {
					selected = append(selected, *r)
					count++
				}
			}
			if !yield(selected, err) || full() {
				return
			}
		}
	}
}

// lookUp yields a page for each of the filter's ids that is a dead job's.
func (w *deadWalk) lookUp(ctx context.Context) iter.Seq2[adapters.Page, error] {
	return func(yield func(adapters.Page, error) bool) {
		w.missing = nil
		seen := map[string]bool{}
		for _, id := range w.filter.IDs {
			if seen[id] {
				continue
			}
			seen[id] = true
			switch record, err := w.client.find(ctx, w.queue, job.Dead, id); {
			case errors.Is(err, ErrNotFound):
				w.missing = append(w.missing, id)
			case err != nil:
				yield(adapters.Page{}, err)
				return
			case !yield(adapters.Page{Records: []adapters.Record{*record}}, nil):
				return
			}
		}
	}
}

// sift finds what lookUp does in one pass over all the dead jobs, and in their order.
func (w *deadWalk) sift(ctx context.Context) iter.Seq2[adapters.Page, error] {
	return func(yield func(adapters.Page, error) bool) {
		w.missing = nil
		wanted := map[string]bool{}
		for _, id := range w.filter.IDs {
			wanted[id] = true
		}
		query := adapters.Query{State: job.Dead, Reverse: w.filter.Reverse, Limit: adapters.MaxBatch}
		for page, err := range w.client.pages(ctx, w.queue, query) {
			page.Records = slices.DeleteFunc(page.Records, func(r adapters.Record) bool {
				unwanted := !wanted[r.ID]
				delete(wanted, r.ID)
				return unwanted
			})
			if !yield(page, err) || err != nil {
				return
			}
		}
		w.missing = slices.Sorted(maps.Keys(wanted))
	}
}

// DeadJobs yields the selected dead jobs, and ends after an error. If some of the
// filter's ids are not those of dead jobs, the last is [ErrNotFound].
func (c *Client) DeadJobs(ctx context.Context, queue string, filter DeadFilter) iter.Seq2[job.Info, error] {
	return func(yield func(job.Info, error) bool) {
		walk, err := c.walkDead(ctx, queue, filter)
		if err != nil {
			yield(job.Info{}, err)
			return
		}
		for records, err := range walk.batches(ctx) {
			if err != nil {
				yield(job.Info{}, err)
				return
			}
			for i := range records {
				if !yield(walk.queue.describe(&records[i]), nil) {
					return
				}
			}
		}
		if err := walk.notFound(); err != nil {
			yield(job.Info{}, err)
		}
	}
}

func (w *deadWalk) notFound() error {
	if len(w.missing) == 0 {
		return nil
	}
	return fmt.Errorf("queue %q: %w among the dead: %q", w.queue.name, ErrNotFound, w.missing)
}
