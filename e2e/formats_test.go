package e2e_test

import (
	"bytes"
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// testdata/format1 holds a store of each backend as the first format wrote it. These
// are never regenerated or edited: a later format gets a folder beside them, and must
// go on passing this test.

var (
	oldTime = time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC)
	// farOff keeps the delay, the lease and the expiry in the stores from running out.
	farOff = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
)

// oldJobs is what a store of format 1 holds, which is all that its backend could.
// They are signed, but for the one of kind "plain", and are told apart by kind.
func oldJobs(limits adapters.Limits) []job.Info {
	failed := job.Status{
		Attempts: 2, Lost: 1, Started: oldTime, Finished: oldTime.Add(time.Second), Host: "billing-01",
		Errors: []job.Failure{{Attempt: 2, At: oldTime, Cause: job.CauseCrash, Message: "signal: killed é"}},
		Logs:   []job.LogLine{{At: oldTime, Text: "a line"}},
	}
	var all []job.Info
	add := func(state job.State, status job.Status, j job.Job) {
		j.Queue = "mail"
		if limits.IDs {
			j.ID = j.Kind + "-é"
		}
		if client.CheckJob(limits, j) == nil && (limits.Browse || state != job.Running && state != job.Done) {
			all = append(all, job.Info{Job: j, State: state, Status: status})
		}
	}
	add(job.Running, job.Status{Progress: &job.Progress{Fraction: 0.5, Message: "half"}}, job.Job{Kind: "running"})
	add(job.Done, job.Status{Attempts: 1, Result: []byte("\x00result")}, job.Job{Kind: "done", Keep: time.Hour})
	add(job.Dead, failed, job.Job{Kind: "dead", Payload: []byte(`{"n": 9007199254740993}`)})
	add(job.Ready, failed, job.Job{Kind: "retried", Payload: []byte("\x00\xff'\\\r\n")})
	add(job.Ready, job.Status{}, job.Job{Kind: "plain"})
	add(job.Ready, job.Status{}, job.Job{Kind: "unique", Unique: "report/7"})
	add(job.Ready, job.Status{}, job.Job{Kind: "large", Payload: bytes.Repeat([]byte("stands apart "), 640)})
	add(job.Ready, job.Status{}, job.Job{Kind: "urgent", Priority: 5})
	add(job.Ready, job.Status{}, job.Job{
		Kind: "options", Meta: map[string]string{"tenant": "é"}, Expires: farOff, Timeout: time.Minute, MaxAttempts: 7,
		Backoff: &job.Backoff{Delays: []time.Duration{time.Second, time.Hour}, Jitter: 0.1},
	})
	add(job.Delayed, job.Status{}, job.Job{Kind: "delayed", At: farOff})
	return all
}

// oldStore is a client of a store of format 1.
type oldStore struct {
	*client.Client
	t     *testing.T
	queue adapters.Queue
	jobs  []job.Info
	store *store.Store
	keys  *job.Keys
}

func openOldStore(t *testing.T, backend client.Backend) oldStore {
	keys, err := job.NewKeys([]byte(signingKey))
	must(t, err)
	backend.Name = "main"
	c, s, err := client.NewWithStore(client.Options{
		Drivers: harness.Drivers(), Backends: []client.Backend{backend}, Queues: []client.Queue{{Name: "mail"}}, Keys: keys,
	}, nil)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	queue, _, err := s.Queue("mail")
	must(t, err)
	return oldStore{c, t, queue, oldJobs(queue.Limits()), s, keys}
}

func TestStoresOfFormatOneAreWhole(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		s := openOldStore(t, restore(t, b, "testdata/format1"))
		s.wantListed()
		if state, _, err := s.store.State("mail"); s.queue.Limits().Browse {
			must(t, err)
			s.wantState(state)
			s.wantTaken()
		}
		s.wantClaimed(job.Ready)
		poll.Until(t, "the delayed job counts as such", func() bool {
			// SQS shows one that is past its longest delay, for a claim to send it on.
			want(t, "jobs claimed early", len(s.claim()), 0)
			counts, err := s.queue.Count(t.Context())
			return err == nil && counts.Delayed == 1 && counts.Ready == 0 && counts.Dead == 1
		})
		_, err := s.RetryDead(t.Context(), "mail", client.DeadFilter{}, client.RetryOptions{})
		must(t, err)
		s.wantClaimed(job.Dead)

		added, err := s.Enqueue(t.Context(), job.Job{Queue: "mail"})
		must(t, err)
		want(t, "the new job", s.await(1)[0].ID, added.ID)
	})
}

func (s oldStore) inState(state job.State) []job.Info {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j job.Info) bool { return j.State != state })
}

// wantSame compares all but what was left to the clock or to chance.
func (s oldStore) wantSame(got, wanted []job.Info) {
	s.t.Helper()
	describe := func(jobs []job.Info) (lines []string) {
		for _, j := range jobs {
			if j.When, j.Enqueued, j.At = (time.Time{}), (time.Time{}), (time.Time{}); !s.queue.Limits().IDs {
				j.ID = ""
			}
			lines = append(lines, string(j.AppendJSON(nil))+"\n")
		}
		return slices.Sorted(slices.Values(lines))
	}
	if got, wanted := describe(got), describe(wanted); !slices.Equal(got, wanted) {
		s.t.Fatalf("the store has\n%.700s\nwant\n%.700s", got, wanted)
	}
}

func (s oldStore) wantListed() {
	for _, state := range job.States() {
		if !s.queue.Limits().Browse && state != job.Dead {
			continue
		}
		var listed []job.Info
		for info, err := range s.Jobs(s.t.Context(), client.Query{Queue: "mail", State: state}) {
			must(s.t, err)
			listed = append(listed, info)
		}
		s.wantSame(listed, s.inState(state))
		if state == job.Delayed {
			want(s.t, "when the delayed job is due", listed[0].When.UTC(), farOff)
		}
	}
}

func (s oldStore) wantState(state adapters.State) {
	ctx := s.t.Context()
	stats, err := s.Stats(ctx, "mail")
	must(s.t, err)
	want(s.t, "paused", stats.Paused, true)
	want(s.t, "counts", [...]client.Count{stats.Ready, stats.Delayed, stats.Running, stats.Done, stats.Dead}, [...]client.Count{6, 1, 1, 1, 1})
	schedules, err := s.Schedules(ctx)
	must(s.t, err)
	want(s.t, "schedules", len(schedules), 1)
	want(s.t, "the schedule", schedules[0].Name+" "+schedules[0].Cron, "nightly 30 2 * * *")
	// Only a schedule whose signature holds can be fired.
	fired, err := s.FireSchedule(ctx, "nightly")
	must(s.t, err)
	info, err := s.Job(ctx, "mail", fired.ID)
	must(s.t, err)
	want(s.t, "the schedule's payload", string(info.Payload), "digest")
	page, err := s.queue.List(ctx, adapters.Query{ID: fired.ID, Limit: 1})
	must(s.t, err)
	errs, err := s.queue.Settle(ctx, []adapters.Change{{Receipt: page.Records[0].Receipt, Action: adapters.Delete}})
	must(s.t, cmp.Or(err, errs.At(0)))

	found, err := state.Read(ctx, "expiring", "lasting")
	must(s.t, err)
	want(s.t, "entries", len(found.Entries), 2)
	for _, entry := range found.Entries {
		want(s.t, "an entry", string(entry.Value), "\x00\xff"+entry.Key)
		versions, err := state.Swap(ctx, adapters.Swap{Key: entry.Key, Version: entry.Version, Value: []byte("new")})
		must(s.t, err)
		want(s.t, "the swap gave a new version", versions[0] != "" && versions[0] != entry.Version, true)
	}
}

// wantTaken checks that the stored ids and the unique key still refuse others.
func (s oldStore) wantTaken() {
	again := []job.Job{{Queue: "mail", Unique: "report/7"}}
	holders := []string{"unique-é"}
	for _, j := range s.jobs {
		again, holders = append(again, job.Job{Queue: "mail", ID: j.ID}), append(holders, j.ID)
	}
	for i, result := range s.EnqueueBatch(s.t.Context(), again) {
		want(s.t, "a repeat", result, client.Enqueued{ID: holders[i], Duplicate: true})
	}
}

func (s oldStore) claim() []adapters.Delivery {
	batch, err := s.queue.Claim(s.t.Context(), adapters.Claim{Max: 10, Lease: time.Hour})
	must(s.t, err)
	for _, d := range batch.Deliveries {
		errs, err := s.queue.Settle(s.t.Context(), []adapters.Change{{Receipt: d.Receipt, Action: adapters.Delete}})
		must(s.t, cmp.Or(err, errs.At(0)))
	}
	return batch.Deliveries
}

func (s oldStore) await(n int) (got []adapters.Delivery) {
	poll.Until(s.t, "the jobs are claimed", func() bool {
		got = append(got, s.claim()...)
		return len(got) >= n
	})
	return got
}

// wantClaimed takes the jobs that were stored in a state, and checks their signatures.
func (s oldStore) wantClaimed(state job.State) {
	wanted := s.inState(state)
	var got []job.Info
	for _, d := range s.await(len(wanted)) {
		body, err := job.DecodeBody(d.Body)
		must(s.t, err)
		status, err := job.DecodeStatus(d.Status)
		must(s.t, err)
		want(s.t, "the id in the body", body.ID, d.ID)
		if err := s.keys.Verify(d.Body); (err == nil) == (body.Kind == "plain") {
			s.t.Errorf("verifying the job of kind %s gave %v", body.Kind, err)
		}
		if state == job.Dead {
			status = wanted[0].Status // which reviving has reset
		}
		got = append(got, job.Info{Body: body, State: state, Status: status})
	}
	s.wantSame(got, wanted)
	if state == job.Ready && s.queue.Limits().Priority {
		want(s.t, "the first job", got[0].Kind, "urgent")
	}
}
