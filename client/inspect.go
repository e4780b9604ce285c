package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// ErrNotFound says that a queue does not hold a job. One that succeeded is gone
// unless it was to be kept.
var ErrNotFound = errors.New("no such job")

// unsupportedError is errors.ErrUnsupported in the words of one operation.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

func (q *queue) cannot(what string) error {
	return unsupportedError(fmt.Sprintf("queue %q: its backend cannot %s", q.name, what))
}

// Job returns one job in any state, or [ErrNotFound]. Where unfinished jobs cannot
// be listed, one that is not among the finished gives errors.ErrUnsupported.
func (c *Client) Job(ctx context.Context, queue, id string) (job.Info, error) {
	q, err := c.queue(queue)
	if err != nil {
		return job.Info{}, err
	}
	record, err := c.find(ctx, q, "", id)
	if err != nil {
		return job.Info{}, err
	}
	return q.describe(record), nil
}

// find returns the record of a job in the given state, or in any if that is empty.
func (c *Client) find(ctx context.Context, q *queue, state job.State, id string) (*adapters.Record, error) {
	if id != "" {
		for page, err := range c.pages(ctx, q, adapters.Query{State: state, ID: id, Limit: 1}) {
			if errors.Is(err, errors.ErrUnsupported) {
				return nil, q.cannot(fmt.Sprintf("look up unfinished jobs, and no finished one has the id %q", id))
			} else if err != nil {
				return nil, err
			}
			if len(page.Records) > 0 {
				return &page.Records[0], nil
			}
		}
	}
	return nil, fmt.Errorf("queue %q: %w: %q", q.name, ErrNotFound, id)
}

// describe decodes as much of a record as can be read.
func (q *queue) describe(r *adapters.Record) job.Info {
	info := job.Info{State: r.State, When: r.At, BodyDropped: r.State == job.Done && len(r.Body) == 0}
	var bodyErr, statusErr error
	if !info.BodyDropped {
		if info.Body, bodyErr = job.DecodeBody(r.Body); bodyErr != nil {
			info.RawBody = append([]byte{}, r.Body...)
		}
	}
	info.Status, statusErr = job.DecodeStatus(r.Status)
	if err := cmp.Or(bodyErr, statusErr); err != nil {
		info.Unreadable = err.Error()
	}
	// These are what finds the job again, whatever its body claims.
	info.Queue, info.ID = q.name, r.ID
	return info
}

// Query selects a queue's jobs in one state. Ready jobs come in the order of a
// FIFO claim and the rest by [job.Info.When], where the backend can order them.
type Query struct {
	Queue string
	State job.State
	// Reverse turns the order round.
	Reverse bool
	// Cursor is that of the page before.
	Cursor string
	// Limit is the most jobs in a page: 100 unless set, and never above 1,000.
	Limit int
}

// Page is part of a listing.
type Page struct {
	Jobs []job.Info
	// Cursor is empty on the last page.
	Cursor string
}

const defaultPageSize = 100

// List returns one page of jobs. A state that the backend cannot list gives
// errors.ErrUnsupported.
func (c *Client) List(ctx context.Context, query Query) (Page, error) {
	q, err := c.queue(query.Queue)
	if err != nil {
		return Page{}, err
	}
	if err := q.checkListable(query.State); err != nil {
		return Page{}, err
	}
	if query.Limit <= 0 {
		query.Limit = defaultPageSize
	}
	var result Page
	for page, err := range c.pages(ctx, q, adapters.Query{
		State: query.State, Reverse: query.Reverse, Cursor: query.Cursor, Limit: min(query.Limit, adapters.MaxBatch),
	}) {
		if err != nil {
			return Page{}, err
		}
		result = Page{Jobs: make([]job.Info, len(page.Records)), Cursor: page.Cursor}
		for i := range page.Records {
			result.Jobs[i] = q.describe(&page.Records[i])
		}
		if len(result.Jobs) > 0 {
			break
		}
	}
	return result, nil
}

// Jobs yields the jobs of every page of a query, and ends after an error. It shows
// once each job that stays unchanged meanwhile.
func (c *Client) Jobs(ctx context.Context, query Query) iter.Seq2[job.Info, error] {
	query.Limit = cmp.Or(query.Limit, adapters.MaxBatch)
	return func(yield func(job.Info, error) bool) {
		for query := query; ; {
			page, err := c.List(ctx, query)
			if err != nil {
				yield(job.Info{}, err)
				return
			}
			for _, info := range page.Jobs {
				if !yield(info, nil) {
					return
				}
			}
			if query.Cursor = page.Cursor; query.Cursor == "" {
				return
			}
		}
	}
}

// CheckState accepts the name of a state, and suggests one for any other.
func CheckState(state job.State) error {
	if slices.Contains(job.States(), state) {
		return nil
	}
	var names []string
	for _, s := range job.States() {
		names = append(names, string(s))
	}
	return &job.FieldError{Field: "state", Problem: fmt.Sprintf("%q is not one of %v%s", state, names, text.Suggest(string(state), names))}
}

func (q *queue) checkListable(state job.State) error {
	if err := CheckState(state); err != nil {
		return err
	}
	if limits := q.Limits(); !state.Final() && !limits.Browse || state == job.Done && !limits.Keep {
		return q.cannot(fmt.Sprintf("list %s jobs", state))
	}
	return nil
}

// pages walks a listing. It asks for a page only when the caller is done with the
// one before, whose receipts may not outlast that.
func (c *Client) pages(ctx context.Context, q *queue, query adapters.Query) iter.Seq2[adapters.Page, error] {
	return func(yield func(adapters.Page, error) bool) {
		for query := query; ; {
			page, err := request(ctx, c, q.List, query)
			if err != nil {
				yield(adapters.Page{}, fmt.Errorf("queue %q: %w", q.name, err))
				return
			}
			if query.Cursor = page.Cursor; !yield(page, nil) || page.Cursor == "" {
				return
			}
		}
	}
}
