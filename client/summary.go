package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/errorgroup"
	"github.com/hostler-dev/hostler/job"
)

// MaxDeadGroups is the most groups in a [DeadSummary].
const MaxDeadGroups = 1000

// DeadGroup is the dead jobs whose last errors have one cause, and differ only in numbers
// and ids. Status and exit codes do not count as numbers.
type DeadGroup struct {
	// ID depends only on the cause and the error. See [DeadFilter.ErrorGroup].
	ID    string    `json:"error_group"`
	Count int       `json:"count"`
	Cause job.Cause `json:"cause"`
	// Error is the jobs' message. If they have more than one, a "*" stands for each
	// number and id.
	Error string `json:"error"`
	// Headline is the line of Error that identifies it, such as a traceback's exception. Where
	// that does not distinguish it from another group, the part at which they differ follows.
	Headline string `json:"headline"`
	// First and Last are when the oldest and the newest died.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// ExampleID and Example are the newest job's id and message.
	ExampleID string `json:"example_id"`
	Example   string `json:"example"`
}

// DeadSummary says why a queue's jobs died.
type DeadSummary struct {
	Total int `json:"total"`
	// Groups has the largest first.
	Groups []DeadGroup `json:"groups"`
	// Ungrouped counts the jobs in no group. It is 0 unless there are more than
	// [MaxDeadGroups] kinds of error, and then a group's count may be short too.
	Ungrouped int `json:"ungrouped"`
}

// SummarizeDead groups the selected dead jobs by their last error, in bounded
// memory. progress may be nil; it is told how many jobs have been read.
func (c *Client) SummarizeDead(ctx context.Context, queue string, filter DeadFilter, progress func(jobs int)) (DeadSummary, error) {
	walk, err := c.walkDead(ctx, queue, filter)
	if err != nil {
		return DeadSummary{}, err
	}
	var summary DeadSummary
	groups := deadGroups{}
	for records, err := range walk.batches(ctx) {
		if err != nil {
			return DeadSummary{}, err
		}
		for i := range records {
			groups.add(&records[i])
		}
		// Trimming only at twice the limit lets a group that starts late grow into a place.
		if len(groups) > 2*MaxDeadGroups {
			groups.trim()
		}
		if summary.Total += len(records); progress != nil {
			progress(summary.Total)
		}
	}
	summary.Ungrouped = summary.Total
	keys := groups.trim()
	descriptions := make([]errorgroup.Group, len(keys))
	for i, key := range keys {
		descriptions[i] = errorgroup.Group{Cause: string(key.cause), Pattern: key.pattern, Message: groups[key].Error}
	}
	for i, headline := range errorgroup.ComputeHeadlines(descriptions) {
		g := groups[keys[i]]
		g.ID, g.Headline = errorgroup.ComputeID(string(g.Cause), keys[i].pattern), headline
		summary.Groups = append(summary.Groups, *g)
		summary.Ungrouped -= g.Count
	}
	return summary, walk.notFound()
}

type groupKey struct {
	cause   job.Cause
	pattern string
}

type deadGroups map[groupKey]*DeadGroup

func (groups deadGroups) add(r *adapters.Record) {
	failure, died := lastError(r), r.At.UTC()
	key := groupKey{failure.Cause, errorgroup.ComputePattern(failure.Message, r.ID)}
	g := groups[key]
	if g == nil {
		g = &DeadGroup{Cause: failure.Cause, Error: failure.Message, First: died, Last: died}
		groups[key] = g
	}
	g.Count++
	if g.Error != failure.Message {
		g.Error = key.pattern
	}
	if died.Before(g.First) {
		g.First = died
	}
	if !died.Before(g.Last) {
		g.Last, g.ExampleID, g.Example = died, r.ID, failure.Message
	}
}

// trim drops all but the largest groups, and returns their keys in order.
func (groups deadGroups) trim() []groupKey {
	keys := slices.SortedFunc(maps.Keys(groups), func(a, b groupKey) int {
		return cmp.Or(groups[b].Count-groups[a].Count, strings.Compare(a.pattern, b.pattern), cmp.Compare(a.cause, b.cause))
	})
	kept := min(len(keys), MaxDeadGroups)
	for _, key := range keys[kept:] {
		delete(groups, key)
	}
	return keys[:kept]
}
