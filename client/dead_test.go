package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

// die makes a job dead, with its payload as the error.
func die(d adapters.Delivery) adapters.Change {
	body, _ := job.DecodeBody(d.Body)
	status, _ := job.DecodeStatus(d.Status)
	status.Attempts, status.Lost, status.ConsecutiveLost = 3, 1, 1
	status.AddError(job.Failure{Attempt: 3, Cause: job.CauseError, Message: string(body.Payload)})
	return adapters.Change{Action: adapters.Dead, Status: status.Encode()}
}

func bury(t *testing.T, c *client.Client, jobs ...job.Job) {
	t.Helper()
	enqueueAll(t, c, jobs...)
	work(t, c, die)
}

func failing(id, message string) job.Job {
	return job.Job{Queue: "q", ID: id, Payload: []byte(message)}
}

func manyFailing(n int, message func(i int) string) []job.Job {
	jobs := make([]job.Job, n)
	for i := range jobs {
		jobs[i] = failing(fmt.Sprintf("job-%05d", i), message(i))
	}
	return jobs
}

func TestDeadFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openHooked(t, hooks{})
		mail := failing("b", "user 8 not found")
		mail.Kind = "mail"
		for _, j := range []job.Job{failing("a", "user 7 not found"), mail, failing("c", "disk full")} {
			bury(t, c, j)
			time.Sleep(time.Hour)
		}
		for _, test := range []struct {
			filter client.DeadFilter
			want   string
		}{
			{client.DeadFilter{}, "abc"},
			{client.DeadFilter{IDs: []string{"c", "a", "c"}}, "ca"},
			{client.DeadFilter{IDs: []string{"c", "a"}, OlderThan: 2 * time.Hour}, "a"},
			{client.DeadFilter{Error: "user 7"}, "a"},
			{client.DeadFilter{Error: "user * not found"}, "ab"},
			{client.DeadFilter{Kind: "mail"}, "b"},
			{client.DeadFilter{OlderThan: 90 * time.Minute}, "ab"},
			{client.DeadFilter{NewerThan: 150 * time.Minute}, "bc"},
			{client.DeadFilter{Limit: 2}, "ab"},
			{client.DeadFilter{Limit: 1, Error: "disk"}, "c"},
		} {
			got := ""
			for info, err := range c.DeadJobs(t.Context(), "q", test.filter) {
				noError(t, err)
				got += info.ID
			}
			tally, err := c.DeleteDead(t.Context(), "q", test.filter, client.DeleteOptions{DryRun: true})
			if got != test.want || err != nil || tally != (client.Tally{Selected: len(test.want)}) {
				t.Errorf("%+v: got %q, %+v, %v; want %q", test.filter, got, tally, err, test.want)
			}
		}
	})
}

func TestRetryStartsAgainAndKeepsHistoryAndBody(t *testing.T) {
	c := openHooked(t, hooks{})
	enqueueAll(t, c, failing("a", "boom"))
	var stored []byte
	work(t, c, func(d adapters.Delivery) adapters.Change { stored = bytes.Clone(d.Body); return die(d) })

	tally, err := c.RetryDead(t.Context(), "q", client.DeadFilter{IDs: []string{"nope", "a"}}, client.RetryOptions{})
	if tally != (client.Tally{Selected: 1, Changed: 1}) || !errors.Is(err, client.ErrNotFound) || !strings.Contains(err.Error(), "nope") {
		t.Fatalf("got %+v, %v", tally, err)
	}
	info, err := c.Job(t.Context(), "q", "a")
	noError(t, err)
	if s := info.Status; info.State != job.Ready || s.Attempts != 0 || s.Lost != 0 || s.ConsecutiveLost != 0 || s.Revived.IsZero() || s.LastError().Message != "boom" {
		t.Errorf("got %+v", info)
	}
	work(t, c, func(d adapters.Delivery) adapters.Change {
		if !bytes.Equal(d.Body, stored) {
			t.Error("the body changed")
		}
		return die(d)
	})
}

func TestJobThatDiesAgainMeanwhileIsRetriedOnce(t *testing.T) {
	// The clock stands still, so the second death has the time of the first.
	synctest.Test(t, func(t *testing.T) {
		var c *client.Client
		c = openHooked(t, hooks{afterSettle: func() { work(t, c, die) }})
		bury(t, c, manyFailing(2500, strconv.Itoa)...)
		var reports []int
		options := client.RetryOptions{Progress: func(t client.Tally) { reports = append(reports, t.Changed) }}
		tally, err := c.RetryDead(t.Context(), "q", client.DeadFilter{}, options)
		if tally != (client.Tally{Selected: 2500, Changed: 2500}) || err != nil || !slices.Contains(reports, 1000) {
			t.Errorf("got %+v, %v, with reports %v", tally, err, reports)
		}
	})
}

func TestRetryLeavesAJobWhoseUniqueKeyIsTaken(t *testing.T) {
	c := openHooked(t, hooks{})
	bury(t, c, job.Job{Queue: "q", Unique: "key"})
	enqueueAll(t, c, job.Job{Queue: "q", Unique: "key"})
	if tally, err := c.RetryDead(t.Context(), "q", client.DeadFilter{}, client.RetryOptions{}); tally != (client.Tally{Selected: 1, Blocked: 1}) || err != nil {
		t.Errorf("got %+v, %v", tally, err)
	}
}

func TestRetrySpreadsJobsEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openHooked(t, hooks{})
		bury(t, c, manyFailing(4, strconv.Itoa)...)
		_, err := c.RetryDead(t.Context(), "q", client.DeadFilter{}, client.RetryOptions{Spread: time.Hour})
		noError(t, err)
		for ready := 1; ready <= 4; ready++ {
			if got := listIDs(t, c, "q", job.Ready); len(got) != ready {
				t.Errorf("want %d ready, got %v", ready, got)
			}
			time.Sleep(15 * time.Minute)
		}
	})
}

func TestDeleteDeadAcrossPages(t *testing.T) {
	c := openHooked(t, hooks{})
	bury(t, c, manyFailing(3000, func(i int) string { return []string{"even", "odd"}[i%2] })...)
	tally, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{Error: "odd", Limit: 1200}, client.DeleteOptions{})
	if left := len(listIDs(t, c, "q", job.Dead)); tally.Changed != 1200 || err != nil || left != 1800 {
		t.Errorf("got %+v, %v, and %d are left", tally, err, left)
	}
}

func TestDeleteSparesJobsThatDieWhileItIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openHooked(t, hooks{})
		bury(t, c, failing("old", ""))
		tally, err := c.DeleteDead(t.Context(), "q", client.DeadFilter{}, client.DeleteOptions{Confirm: func(int) error {
			time.Sleep(time.Second)
			bury(t, c, failing("new", ""))
			return nil
		}})
		if left := listIDs(t, c, "q", job.Dead); err != nil || tally.Changed != 1 || !slices.Equal(left, []string{"new"}) {
			t.Errorf("got %+v, %v, and %v are left", tally, err, left)
		}
	})
}

func TestSummaryGroupsErrorsThatDifferInNumbersAndIDs(t *testing.T) {
	c := openHooked(t, hooks{})
	bury(t, c,
		failing("a", "order 550e8400-e29b-41d4-a716-446655440000 of x@example.com took 1.5s."),
		failing("b", "order 17 of y@example.org took 20ms."),
		failing("c", "order c of z@example.org took -3s."),
		failing("d", "exit status 3"), failing("e", "exit status 3"),
		failing("f", "disk «full»"),
	)
	got, err := c.SummarizeDead(t.Context(), "q", client.DeadFilter{}, nil)
	want := client.DeadSummary{Total: 6, Groups: []client.DeadGroup{
		{Count: 3, Error: "order * of * took *.", ExampleID: "c"},
		{Count: 2, Error: "exit status 3", ExampleID: "e"},
		{Count: 1, Error: "disk «full»", ExampleID: "f"},
	}}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(client.DeadGroup{}, "ID", "Headline", "Cause", "First", "Last", "Example")); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestSummaryFindsALateGroupAmongCountlessErrors(t *testing.T) {
	c := openHooked(t, hooks{})
	bury(t, c, manyFailing(6000, func(i int) string {
		if i >= 5000 {
			return "late"
		}
		return strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(i))
	})...)
	got, err := c.SummarizeDead(t.Context(), "q", client.DeadFilter{}, nil)
	noError(t, err)
	if top := got.Groups[0]; len(got.Groups) != client.MaxDeadGroups || top.Error != "late" || top.Count != 1000 || got.Ungrouped != 4001 {
		t.Errorf("%d groups, %d ungrouped, the first %+v", len(got.Groups), got.Ungrouped, top)
	}
}
