package completer

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// fixture completes the jobs of queue "work". Queue "near" shares its backend, and "far" has another.
type fixture struct {
	*Completer
	t         *testing.T
	main, far fakelink.Link
	client    *client.Client
	leases    *lease.Renewer

	mu      sync.Mutex
	reports []Report
}

type owner struct {
	*fixture
	lease *lease.Lease
}

func (o owner) Completed(report *Report, _ time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reports = append(o.reports, *report)
	o.lease.Close()
}

func runFixture(t *testing.T, queue config.Queue, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		c, s, err := client.NewWithStore(client.Options{
			Drivers:  []adapters.Driver{f.main.Driver("main"), f.far.Driver("far")},
			Backends: []client.Backend{{Name: "main", URL: "main:"}, {Name: "far", URL: "far:"}},
			Queues:   []client.Queue{{Name: "work", Backend: "main"}, {Name: "near", Backend: "main"}, {Name: "far", Backend: "far"}},
		}, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		queue.Name, queue.Lease, queue.MaxAttempts = "work", 10*time.Second, 2
		monitor := &health.Monitor{Emit: func(event.Event) {}}
		adapter, _, _ := s.Queue("work")
		publisher := NewPublisher(c, s, monitor, hclog.NewNullLogger())
		t.Cleanup(publisher.Close)
		f.client, f.leases = c, lease.NewRenewer(adapter, monitor.Backend("main"), queue.Lease)
		f.Completer = New(Options{
			Queue: &queue, Store: adapter, Backend: monitor.Backend("main"), Targets: []string{"near", "far"}, Publisher: publisher,
			Logger: hclog.NewNullLogger(), ExpectsMore: func(int) bool { return false }, OnUnblocked: func() {},
		})
		fakelink.RunInBackground(t, f.leases.Run)
		fakelink.RunInBackground(t, f.Run)
		test(t, f)
	})
}

func (f *fixture) claimJob() Job {
	f.t.Helper()
	batch, err := f.options.Store.Claim(f.t.Context(), adapters.Claim{Max: 1, Lease: f.options.Queue.Lease})
	if err != nil || len(batch.Deliveries) != 1 {
		f.t.Fatalf("claimed %+v: %v", batch, err)
	}
	body, bodyErr := job.DecodeBody(batch.Deliveries[0].Body)
	status, statusErr := job.DecodeStatus(batch.Deliveries[0].Status)
	if err := errors.Join(bodyErr, statusErr); err != nil {
		f.t.Fatal(err)
	}
	l := &f.leases.Track(f.t.Context(), batch.Deliveries, protocol.Now())[0]
	return Job{Lease: l, Body: &body, Status: status, Owner: owner{f, l}}
}

func (f *fixture) addAndClaimJob(payload string) Job {
	f.t.Helper()
	if _, err := f.client.Enqueue(f.t.Context(), job.Job{Queue: "work", Payload: []byte(payload)}); err != nil {
		f.t.Fatal(err)
	}
	return f.claimJob()
}

func (f *fixture) expectReports(expected ...event.Kind) []Report {
	f.t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	reports := f.reports
	if f.reports = nil; !slices.EqualFunc(reports, expected, func(r Report, kind event.Kind) bool { return r.Kind == kind }) {
		f.t.Fatalf("got %+v, expected %v", reports, expected)
	}
	return reports
}

func (f *fixture) listPayloads(queue string) (payloads []string) {
	f.t.Helper()
	synctest.Wait()
	for info, err := range f.client.Jobs(f.t.Context(), client.Query{Queue: queue, State: job.Ready}) {
		if err != nil {
			f.t.Fatal(err)
		}
		payloads = append(payloads, string(info.Payload))
	}
	return payloads
}

func newSuccess(queue string, followUpPayloads ...string) pool.Outcome {
	outcome := newAnswer(protocol.Outcome_OUTCOME_DONE, nil)
	for _, payload := range followUpPayloads {
		outcome.Result.FollowUps = append(outcome.Result.FollowUps, &protocol.FollowUp{Job: job.Job{Queue: queue}.AppendJSON(nil), Payload: []byte(payload)})
	}
	return outcome
}

func rejectLargerThan(limit int) func(adapters.Push) error {
	return func(push adapters.Push) error {
		if len(push.Body) > limit {
			return &job.FieldError{Field: "payload", Problem: "is too large"}
		}
		return nil
	}
}

func TestAnotherRunAddsOnlyTheFollowUpsThatDiffer(t *testing.T) {
	runFixture(t, config.Queue{}, func(t *testing.T, f *fixture) {
		var lostSettles atomic.Int32
		f.main.CheckChange = func(adapters.Change) error {
			if lostSettles.Add(1) <= 2 {
				return adapters.ErrStale
			}
			return nil
		}
		j := f.addAndClaimJob("")
		for _, payloads := range [][]string{{"A", "B", "B"}, {"C", "D"}} {
			f.Complete(j, newSuccess("near", payloads...))
			f.expectReports(event.JobLost)
			time.Sleep(2 * f.options.Queue.Lease)
			j = f.claimJob()
		}
		f.Complete(j, newSuccess("near", "B", "D", "A", "B"))
		f.expectReports(event.JobDone)
		if payloads := f.listPayloads("near"); !slices.Equal(payloads, []string{"A", "B", "B", "C", "D"}) {
			t.Errorf("the follow-ups are %q", payloads)
		}
	})
}

func TestNoFollowUpIsStoredIfTheServerRejectsOne(t *testing.T) {
	runFixture(t, config.Queue{}, func(t *testing.T, f *fixture) {
		f.far.CheckPush = rejectLargerThan(65_000)
		outcome := newSuccess("far", "small", strings.Repeat("x", 100_000), "also small")
		outcome.Result.FollowUps = append(outcome.Result.FollowUps, newSuccess("near", "elsewhere").Result.FollowUps...)
		f.Complete(f.addAndClaimJob(""), outcome)
		report := f.expectReports(event.JobDead)[0]
		if stored := slices.Concat(f.listPayloads("far"), f.listPayloads("near")); len(stored) > 0 || !strings.Contains(report.Error, "is too large") {
			t.Errorf("stored %q, and reported %+v", stored, report)
		}
	})
}

func TestAJobThatCannotBeSettledDelaysNoOther(t *testing.T) {
	runFixture(t, config.Queue{}, func(t *testing.T, f *fixture) {
		var draining atomic.Bool
		draining.Store(true)
		f.main.CheckChange = func(change adapters.Change) error {
			if change.Action == adapters.Retry && draining.Load() {
				return errors.New("draining")
			}
			return nil
		}
		f.Complete(f.addAndClaimJob(""), newAnswer(protocol.Outcome_OUTCOME_FAILED, nil))
		for range 200 {
			f.Complete(f.addAndClaimJob(""), newSuccess(""))
			if f.expectReports(event.JobDone); f.IsBackedUp() {
				t.Fatal("claims are stopped")
			}
		}
		time.Sleep(time.Minute)
		draining.Store(false)
		time.Sleep(2 * time.Second)
		f.expectReports(event.JobFailed)
	})
}

func TestASilentTargetDelaysNoOther(t *testing.T) {
	runFixture(t, config.Queue{OnDead: "far"}, func(t *testing.T, f *fixture) {
		f.far.SetMode(fakelink.Silent)
		f.Complete(f.addAndClaimJob(""), newAnswer(protocol.Outcome_OUTCOME_PERMANENT, nil))
		f.expectReports()
		f.Complete(f.addAndClaimJob(""), newSuccess("near", "A"))
		f.expectReports(event.JobDone)

		time.Sleep(5 * time.Minute)
		f.far.SetMode(fakelink.Up)
		time.Sleep(time.Second)
		if f.expectReports(event.JobDead); len(f.listPayloads("far")) != 1 {
			t.Error("the hook was not stored once")
		}
	})
}

func TestResultsOutlastAnOutageAndStopClaimsMeanwhile(t *testing.T) {
	runFixture(t, config.Queue{OnDone: "near"}, func(t *testing.T, f *fixture) {
		hooked, plain := f.addAndClaimJob(""), f.addAndClaimJob("")
		f.main.SetMode(fakelink.Refusing)
		f.Complete(hooked, newSuccess(""))
		f.Complete(plain, newAnswer(protocol.Outcome_OUTCOME_FAILED, nil))
		time.Sleep(time.Hour)
		wasBackedUp := f.IsBackedUp()
		f.main.SetMode(fakelink.Up)
		time.Sleep(health.SettleGrace)
		synctest.Wait()
		if f.leases.Count() != 0 || !wasBackedUp || f.IsBackedUp() || len(f.listPayloads("near")) != 1 {
			t.Errorf("reports: %+v, backed up in the outage: %t", f.reports, wasBackedUp)
		}
	})
}

func TestAJobWhoseHookIsAbandonedIsReleasedAsItWasClaimed(t *testing.T) {
	runFixture(t, config.Queue{OnFailure: "far"}, func(t *testing.T, f *fixture) {
		f.far.SetMode(fakelink.Silent)
		f.Complete(f.addAndClaimJob(""), newAnswer(protocol.Outcome_OUTCOME_FAILED, nil))
		time.Sleep(time.Second)
		f.options.Publisher.Abandon()
		time.Sleep(time.Second)
		f.expectReports(event.JobReleased)
		if status := f.claimJob().Status; status.Attempts != 0 || len(status.Errors) != 0 {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestALateResultPublishesNothing(t *testing.T) {
	runFixture(t, config.Queue{}, func(t *testing.T, f *fixture) {
		late := f.addAndClaimJob("")
		f.main.SetMode(fakelink.Refusing)
		time.Sleep(time.Minute)
		f.Complete(late, newSuccess("far", "A"))
		synctest.Wait()
		f.main.SetMode(fakelink.Up)
		f.claimJob()
		time.Sleep(time.Second)
		if f.expectReports(event.JobLost); len(f.listPayloads("far")) != 0 {
			t.Error("the follow-up was stored")
		}
	})
}

func TestARejectedHookIsSentWithoutItsPayload(t *testing.T) {
	runFixture(t, config.Queue{OnFailure: "near", OnDead: "far"}, func(t *testing.T, f *fixture) {
		f.far.CheckPush = rejectLargerThan(1000)
		f.Complete(f.addAndClaimJob(strings.Repeat("x", 2000)), newAnswer(protocol.Outcome_OUTCOME_PERMANENT, nil))
		f.expectReports(event.JobDead)
		near, far := f.listPayloads("near"), f.listPayloads("far")
		if len(near) != 1 || len(near[0]) < 2000 || len(far) != 1 || !strings.Contains(far[0], `"body_dropped":true`) {
			t.Errorf("the hooks are %q and %q", near, far)
		}
	})
}
