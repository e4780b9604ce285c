package client

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// One call of [Client.Search] reads no further page past this many jobs or this time.
const (
	maxSearched   = 5000
	maxSearchTime = 75 * time.Millisecond
)

// Search is [Client.List] of the jobs that meet a filter, whose IDs, Limit, Reverse
// and Selection it ignores. The ages in the filter need the dead state. It reads a bounded
// number of jobs, so any page but the last may be short or empty.
func (c *Client) Search(ctx context.Context, query Query, filter DeadFilter) (Page, error) {
	q, err := c.queue(query.Queue)
	if err != nil {
		return Page{}, err
	}
	if err := cmp.Or(q.checkListable(query.State), filter.check()); err != nil {
		return Page{}, err
	}
	ask := adapters.Query{State: query.State, Reverse: query.Reverse, Cursor: query.Cursor}
	if err := c.boundAges(ctx, q, &ask, filter); err != nil {
		return Page{}, err
	}
	room := min(cmp.Or(max(query.Limit, 0), defaultPageSize), adapters.MaxBatch)
	var result Page
	for began, searched, bytes := time.Now(), 0, 0; ; {
		page, matches, err := c.searchPage(ctx, q, ask, &filter, room)
		if err != nil {
			return Page{}, fmt.Errorf("queue %q: %w", q.name, err)
		}
		for _, i := range matches {
			result.Jobs = append(result.Jobs, q.describe(&page.Records[i]))
			bytes += len(page.Records[i].Body) + len(page.Records[i].Status)
		}
		room, searched = room-len(matches), searched+len(page.Records)
		ask.Cursor, result.Cursor = page.Cursor, page.Cursor
		if page.Cursor == "" || room == 0 || bytes >= adapters.MaxBatchBytes || searched >= maxSearched || time.Since(began) >= maxSearchTime {
			return result, nil
		}
	}
}

func (c *Client) boundAges(ctx context.Context, q *queue, ask *adapters.Query, filter DeadFilter) error {
	if filter.OlderThan == 0 && filter.NewerThan == 0 {
		return nil
	}
	if ask.State != job.Dead {
		return &job.FieldError{Field: "state", Problem: "must be dead to select jobs by when they died"}
	}
	now, err := c.storeTime(ctx, q)
	if ask.Before = now.Add(-filter.OlderThan); filter.NewerThan > 0 {
		ask.After = now.Add(-filter.NewerThan)
	}
	return err
}

// searchPage returns a page with at most room matches, and their places in it.
func (c *Client) searchPage(ctx context.Context, q *queue, ask adapters.Query, filter *DeadFilter, room int) (adapters.Page, []int, error) {
	// Reading ahead needs a cursor that can be used twice.
	if ask.Limit = room; filter.readsJobs() && q.Limits().Browse {
		ask.Limit = adapters.MaxBatch
	}
	for {
		page, err := request(ctx, c, q.List, ask)
		var matches []int
		for i := range page.Records {
			if filter.matches(&page.Records[i]) {
				matches = append(matches, i)
			}
		}
		if err != nil || len(matches) <= room {
			return page, matches, err
		}
		// Only the backend can make the cursor that follows the last match to fit.
		ask.Limit = matches[room-1] + 1
	}
}
