package e2e_test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// deadQueue has no executor, so retried jobs stay ready.
const deadQueue = "parked"

const (
	traceback  = "command exited with code 1: Traceback (most recent call last):\n  File \"/app/worker.py\", line 40, in main\n    charge(order)\n"
	keyError   = traceback + "KeyError: 'customer'"
	valueError = traceback + "ValueError: the amount is negative"
	exit1      = "command exited with code 1"
	exit127    = "command exited with code 127"
)

func listDeadJobBackends() []harness.Backend {
	return append(harness.Every(), harness.BeanstalkdWithState, harness.SQSWithState)
}

type deadFleet struct {
	*harness.Fleet
	t *testing.T
}

func newDeadFleet(t *testing.T, b harness.Backend) deadFleet {
	const host = "host {\nlisten = \"127.0.0.1:0\"\ntoken = \"" + dashboardToken + "\"\n}\n"
	return deadFleet{harness.NewFleet(t, b, harness.Setup{More: host + queueOn(deadQueue, "", "")}), t}
}

// addDeadJobs enqueues a job for each of messages, and makes it dead with that error.
func (f deadFleet) addDeadJobs(messages ...string) {
	f.t.Helper()
	jobs := make([]job.Job, len(messages))
	for i, message := range messages {
		jobs[i] = job.Job{Queue: deadQueue, Payload: []byte(message)}
	}
	f.Add(jobs...)
	queue, err := f.Store(deadQueue)
	f.Must(err)
	remaining := len(jobs)
	poll.Until(f.t, "the jobs are claimed", func() bool {
		batch, err := queue.Claim(f.t.Context(), adapters.Claim{Max: min(remaining, adapters.MaxBatch), Lease: time.Minute})
		f.Must(err)
		var changes []adapters.Change
		for _, d := range batch.Deliveries {
			body, err := job.DecodeBody(d.Body)
			f.Must(err)
			status := job.Status{Attempts: 1, Errors: []job.Failure{{Attempt: 1, Cause: job.CauseError, Message: string(body.Payload)}}}
			changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Dead, Status: status.Encode()})
		}
		errs, err := queue.Settle(f.t.Context(), changes)
		if err != nil || errs != nil {
			f.t.Fatal(err, errs)
		}
		remaining -= len(changes)
		return remaining == 0
	})
}

// addErrorGroups adds four groups, of which keyError and exit1 have 3 and 2 jobs.
func (f deadFleet) addErrorGroups() {
	f.addDeadJobs(keyError, valueError, keyError, exit1, exit127, keyError, exit1)
}

// replaceCountedJob deletes one dead job that has message, and adds two more.
func (f deadFleet) replaceCountedJob(message string) {
	f.t.Helper()
	filter := client.DeadFilter{ErrorGroup: f.findGroupID(message), Limit: 1}
	_, err := f.DeleteDead(f.t.Context(), deadQueue, filter, client.DeleteOptions{})
	f.Must(err)
	f.addDeadJobs(message, message)
}

func (f deadFleet) findGroupID(message string) string {
	f.t.Helper()
	summary, err := f.SummarizeDead(f.t.Context(), deadQueue, client.DeadFilter{}, nil)
	f.Must(err)
	i := slices.IndexFunc(summary.Groups, func(g client.DeadGroup) bool { return g.Error == message })
	if i < 0 {
		f.t.Fatalf("no group has the error %q: %+v", message, summary)
	}
	return summary.Groups[i].ID
}

func (f deadFleet) assertJobs(expectedReady int, expectedErrors ...string) {
	f.t.Helper()
	var messages []string
	for info, err := range f.DeadJobs(f.t.Context(), deadQueue, client.DeadFilter{}) {
		f.Must(err)
		messages = append(messages, info.Status.LastError().Message)
	}
	slices.Sort(messages)
	slices.Sort(expectedErrors)
	if ready := int(f.Counts(deadQueue).Ready); ready != expectedReady || !slices.Equal(messages, expectedErrors) {
		f.t.Errorf("%d ready, dead with %q; expected %d and %q", ready, messages, expectedReady, expectedErrors)
	}
}

func TestDeadJobsThroughTheAPI(t *testing.T) {
	harness.On(t, listDeadJobBackends(), func(t *testing.T, b harness.Backend) {
		f := newDeadFleet(t, b)
		f.addErrorGroups()
		baseURL := dashboardOf(f.Start()) + "v1/queues/" + deadQueue + "/dead"
		sendRequest := func(method, path, body string) string {
			request, err := http.NewRequestWithContext(t.Context(), method, baseURL+path, strings.NewReader(body))
			f.Must(err)
			request.Header.Set("Authorization", "Bearer "+dashboardToken)
			response, err := http.DefaultClient.Do(request)
			f.Must(err)
			defer response.Body.Close()
			data, err := io.ReadAll(response.Body)
			f.Must(err)
			return string(data)
		}
		var summary client.DeadSummary
		f.Must(json.Unmarshal([]byte(sendRequest("GET", "/summary", "")), &summary))
		want(t, "the first headline", summary.Groups[0].Headline, exit1+": KeyError: 'customer'")

		selection, _, _ := strings.Cut(sendRequest("GET", "/selections?error_group="+summary.Groups[1].ID, ""), "\n")
		f.replaceCountedJob(exit1)
		wantContains(t, sendRequest("POST", "/delete", selection), `"selected":2,"changed":1,"moved":1`)
		wantContains(t, sendRequest("POST", "/retry?error_group="+summary.Groups[0].ID, ""), `"selected":3,"changed":3`)
		f.assertJobs(3, valueError, exit1, exit1, exit127)
	})
}

func TestDashboardBulkActions(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	for _, backend := range listDeadJobBackends() {
		t.Run(backend.Name, func(t *testing.T) {
			b := &browser{t: t, tab: b.tab, console: b.console}
			f := newDeadFleet(t, backend)
			f.addErrorGroups()
			b.openDeadJobs(f)
			b.see("#groups", "KeyError: 'customer'", "ValueError: the amount is negative", exit127)
			b.click("#groups tbody tr:nth-child(2) a")
			b.see("#dead-jobs", "2 jobs shown")
			b.see("#groups h2", "2 jobs")
			b.press("main", "Delete all matching")
			b.see("dialog", "Delete 2 jobs in parked from the error group “"+exit1+"”")
			f.replaceCountedJob(exit1)
			b.press("dialog", "Delete 2 jobs")
			b.see(".toasts", "Deleted 1 job. Skipped 1 job")

			b.open("dead?queue=" + deadQueue)
			b.see("#groups h2", "7 jobs")
			b.click("#groups tbody tr:first-child a")
			b.see("#groups h2", "3 jobs")
			b.press("main", "Retry all matching")
			b.see("dialog", "Retry 3 jobs")
			f.replaceCountedJob(keyError)
			b.press("dialog", "Retry 3 jobs")
			b.see(".toasts", "Retried 2 jobs. Skipped 1 job")
			b.see("#groups h2", "2 jobs")
			f.assertJobs(2, keyError, keyError, valueError, exit1, exit1, exit127)
			b.do(chromedp.Navigate("about:blank"))
		})
	}
}

func TestDashboardReportsTheExactCountOfAStoppedRetry(t *testing.T) {
	t.Parallel()
	f := newDeadFleet(t, harness.Redis)
	f.addDeadJobs(slices.Repeat([]string{exit1}, 2500)...)
	b := newBrowser(t)
	b.openDeadJobs(f)
	b.see("#dead-jobs", "50 jobs shown")
	b.press("main", "Retry all")
	b.see("dialog", "Retry 2,500 jobs")
	b.await(`(document.querySelector("dialog select").value = "3600", document.querySelector("dialog select").dispatchEvent(new Event("change")))`)
	// Stop is pressed while the second request is in flight.
	b.await(`(() => {
		const send = fetch;
		let requestCount = 0;
		return window.fetch = (url, options) => {
			const response = send(url, options);
			if (options.method === "POST" && ++requestCount === 2) document.querySelector("dialog button").click();
			return response;
		};
	})()`)
	b.press("dialog", "Retry 2,500 jobs")
	b.see(".toasts", "Stopped. Retried 2,000 jobs of 2,500.")
	want(t, "dead jobs", f.Counts(deadQueue).Dead, 500)

	// 2,000 of 2,500 jobs take 48 minutes of the hour.
	page, err := f.List(t.Context(), client.Query{Queue: deadQueue, State: job.Delayed, Reverse: true, Limit: 1})
	f.Must(err)
	if last := page.Jobs[0]; last.When.Sub(last.Status.Revived).Round(4*time.Minute) != 48*time.Minute {
		t.Errorf("the last job was retried at %s and is due at %s", last.Status.Revived, last.When)
	}
}

// openDeadJobs starts a host, and signs in to its page of dead jobs.
func (b *browser) openDeadJobs(f deadFleet) {
	b.t.Helper()
	b.do(chromedp.Navigate(fmt.Sprintf("%s#/dead?queue=%s", dashboardOf(f.Start()), deadQueue)))
	b.signIn(dashboardToken)
}
