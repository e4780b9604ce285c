package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func TestErrorGroupSelectsExactlyItsJobs(t *testing.T) {
	c := openHooked(t, hooks{})
	const traceback = "Traceback (most recent call last):\n  File \"w.py\", line 3, in main\n"
	formats := []string{
		traceback + "KeyError: %d", traceback + "ValueError: %d", traceback + "ValueError: %d is negative",
		"order %d: exited with code 1", "order %d: exited with code 127", "order %d: status 503", "order %d: status 404",
	}
	bury(t, c, manyFailing(3*len(formats), func(i int) string { return fmt.Sprintf(formats[i%len(formats)], i) })...)
	summary, err := c.SummarizeDead(t.Context(), "q", client.DeadFilter{}, nil)
	noError(t, err)
	headlines := map[string]bool{}
	for _, g := range summary.Groups {
		headlines[g.Headline] = true
		result, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{ErrorGroup: g.ID}, client.DeleteOptions{})
		if _, lookupErr := c.Job(t.Context(), "q", g.ExampleID); err != nil || g.Count != 3 || result.Changed != 3 || !errors.Is(lookupErr, client.ErrNotFound) {
			t.Errorf("group %+v: deleted %+v, %v", g, result, err)
		}
	}
	if len(headlines) != len(formats) || !headlines["KeyError: *"] || !headlines["order *: status 503"] {
		t.Errorf("headlines = %v, expected one per format", headlines)
	}
}

func TestErrorFilterWildcardMatchesAnyCode(t *testing.T) {
	c := openHooked(t, hooks{})
	bury(t, c, failing("a", "order 1: status 503"), failing("b", "order 2: status 404"))
	for part, expected := range map[string]int{"order *: status *": 2, "order *: status 503": 1} {
		if result, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{Error: part}, client.DeleteOptions{DryRun: true}); err != nil || result.Selected != expected {
			t.Errorf("%q selected %+v, %v; expected %d", part, result, err, expected)
		}
	}
}

func TestConfirmedChangeReachesOnlyCountedJobs(t *testing.T) {
	for _, filter := range []client.DeadFilter{{}, {Limit: 3}, {NewerThan: time.Hour}} {
		for _, retry := range []bool{false, true} {
			// The clock is frozen, so times of death cannot distinguish the jobs.
			synctest.Test(t, func(t *testing.T) {
				c := openHooked(t, hooks{})
				bury(t, c, failing("a", ""), failing("b", ""), failing("c", ""))
				options := client.BulkOptions{Confirm: func(jobs int) error {
					if jobs != 3 {
						t.Errorf("counted %d jobs, expected 3", jobs)
					}
					_, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{IDs: []string{"a", "b"}}, client.DeleteOptions{})
					bury(t, c, failing("d", ""))
					time.Sleep(2 * time.Hour)
					bury(t, c, failing("a", ""))
					return err
				}}
				var result client.Tally
				var err error
				if retry {
					result, err = c.RetryDead(t.Context(), "q", filter, client.RetryOptions{BulkOptions: options})
				} else {
					result, err = c.DeleteDead(t.Context(), "q", filter, client.DeleteOptions{BulkOptions: options})
				}
				dead := listIDs(t, c, "q", job.Dead)
				if err != nil || result != (client.Tally{Selected: 3, Changed: 1, Moved: 2}) || !slices.Equal(dead, []string{"d", "a"}) {
					t.Errorf("filter %+v, retry %t: %+v, %v; dead jobs %v", filter, retry, result, err, dead)
				}
			})
		}
	}
}

func TestConfirmedDeleteReportsMissingIDs(t *testing.T) {
	c := openHooked(t, hooks{})
	bury(t, c, failing("a", ""))
	result, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{IDs: []string{"a", "absent"}}, client.DeleteOptions{Confirm: func(int) error { return nil }})
	if result.Changed != 1 || !errors.Is(err, client.ErrNotFound) {
		t.Errorf("result = %+v, %v; expected 1 deletion and ErrNotFound", result, err)
	}
}

func TestSelectionsPartitionTheJobsAndSurviveEncoding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openHooked(t, hooks{})
		bury(t, c, manyFailing(4400, func(i int) string { return []string{"even", "odd"}[i%2] })...)
		var sizes []int
		for selection, err := range c.SelectDead(t.Context(), "q", client.DeadFilter{Error: "odd"}, nil) {
			noError(t, err)
			encoded, err := selection.MarshalText()
			noError(t, err)
			var decoded client.Selection
			noError(t, decoded.UnmarshalText(encoded))
			result, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{Selection: &decoded}, client.DeleteOptions{})
			noError(t, err)
			sizes = append(sizes, result.Changed)
		}
		summary, err := c.SummarizeDead(t.Context(), "q", client.DeadFilter{}, nil)
		if err != nil || !slices.Equal(sizes, []int{1000, 1000, 200}) || summary.Total != 2200 || summary.Groups[0].Count != 2200 {
			t.Errorf("deleted %v; remaining %+v, %v", sizes, summary, err)
		}
	})
}

func FuzzSelectionText(f *testing.F) {
	f.Add("AAAAAAAAAAEAAAAAAAAAAgAAAAAAAAAD")
	f.Add("AAAA")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second client.Selection
		if err := first.UnmarshalText([]byte(text)); err != nil {
			if !client.Refused(err) {
				t.Errorf("error %v is not a rejection", err)
			}
			return
		}
		encoded, err := first.MarshalText()
		if err != nil || second.UnmarshalText(encoded) != nil || second.Len() != first.Len() {
			t.Errorf("%q does not survive encoding", text)
		}
	})
}

func TestCancelledRetryReportsTheExactCount(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := openHooked(t, hooks{afterSettle: cancel, honourCancel: true})
	bury(t, c, manyFailing(2500, strconv.Itoa)...)
	result, err := c.RetryDead(ctx, "q", client.DeadFilter{}, client.RetryOptions{})
	if ready := len(listIDs(t, c, "q", job.Ready)); !errors.Is(err, context.Canceled) || ready != 1000 || result.Changed != ready {
		t.Errorf("result = %+v, %v; %d jobs are ready", result, err, ready)
	}
}

func TestConfirmedClearReachesOnlyCountedJobs(t *testing.T) {
	for _, browse := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			c := openHooked(t, hooks{limits: func(l *adapters.Limits) { l.Browse = browse }})
			enqueueAll(t, c, job.Job{Queue: "q", ID: "a"}, job.Job{Queue: "q", ID: "b"})
			queue, _, err := c.Store().Queue("q")
			noError(t, err)
			result, err := c.Clear(t.Context(), "q", client.BulkOptions{Confirm: func(jobs int) error {
				if jobs != 2 {
					t.Errorf("counted %d jobs, expected 2", jobs)
				}
				time.Sleep(time.Second)
				enqueueAll(t, c, job.Job{Queue: "q", ID: "new"})
				_, err := queue.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour})
				return err
			}})
			noError(t, err)
			page, err := queue.List(t.Context(), adapters.Query{State: job.Ready, Limit: 10})
			if err != nil || result.Changed != 1 || len(page.Records) != 1 || page.Records[0].ID != "new" {
				t.Errorf("browse %t: %+v, %v; ready jobs %+v", browse, result, err, page.Records)
			}
		})
	}
}
