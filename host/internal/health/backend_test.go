package health

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
)

type fixture struct {
	*Backend
	link fakelink.Link
	call func(context.Context) error

	eventsMu sync.Mutex
	events   []event.Kind
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{}
	f.Backend = (&Monitor{Emit: func(e event.Event) {
		f.eventsMu.Lock()
		defer f.eventsMu.Unlock()
		f.events = append(f.events, e.Kind)
	}}).Backend("main")
	queue := f.link.Wrap(fakelink.NewQueue(t, 0))
	f.call = func(ctx context.Context) error {
		_, err := queue.Count(ctx)
		return err
	}
	return f
}

func (f *fixture) expectEvents(t *testing.T, expected ...event.Kind) {
	t.Helper()
	synctest.Wait()
	f.eventsMu.Lock()
	events := slices.Clone(f.events)
	f.eventsMu.Unlock()
	if up, _ := f.GetStatus(); !slices.Equal(events, expected) || up != (len(expected)%2 == 0) {
		t.Fatalf("up: %t, events: %v, expected %v", up, events, expected)
	}
}

func TestHealthFollowsAnIdleBackendWithinFiveSeconds(t *testing.T) {
	for _, mode := range []fakelink.Mode{fakelink.Refusing, fakelink.Silent} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			fakelink.RunInBackground(t, func(ctx context.Context) { f.Probe(ctx, true, f.call) })
			time.Sleep(time.Minute + 501*time.Millisecond)
			f.link.SetMode(mode)
			time.Sleep(5 * time.Second)
			f.expectEvents(t, event.BackendDown)
			time.Sleep(time.Minute)
			f.link.SetMode(fakelink.Up)
			time.Sleep(5 * time.Second)
			f.expectEvents(t, event.BackendDown, event.BackendUp)
		})
	}
}

func TestABackendIsUpAgainOnlyAfterACallHasSucceeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		fakelink.RunInBackground(t, func(ctx context.Context) { f.Probe(ctx, false, f.call) })
		f.link.SetMode(fakelink.Refusing)
		_ = f.Call(t.Context(), time.Second, f.call) // the loop that made it never calls again
		time.Sleep(time.Minute)
		f.expectEvents(t, event.BackendDown)
		f.link.SetMode(fakelink.Up)
		time.Sleep(5 * time.Second)
		f.expectEvents(t, event.BackendDown, event.BackendUp)
	})
}

func TestOneKindOfCallThatKeepsFailingKeepsTheBackendDownButIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for _, call := range []func(context.Context) error{f.call, func(context.Context) error { return errors.New("read only") }} {
			fakelink.RunInBackground(t, func(ctx context.Context) {
				Repeat(ctx, func() (time.Duration, error) { return 500 * time.Millisecond, f.Call(ctx, time.Second, call) })
			})
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		f.expectEvents(t, event.BackendDown)
		if history := f.GetHistory(); history.IsInLongOutage(time.Second, time.Now()) || !history.GetClaimsResumeTime(time.Second).IsZero() {
			t.Errorf("claims are held: %+v", history)
		}
	})
}

func TestCancelledCallsAndLongPollsAreNotFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.link.SetMode(fakelink.Silent)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(19*time.Second, cancel)
		_ = f.CallBlocking(ctx, 20*time.Second, time.Second, f.call)
		f.expectEvents(t)
	})
}

func TestAFormatErrorIsFatal(t *testing.T) {
	var fatal error
	monitor := Monitor{OnFatal: func(err error) { fatal = err }}
	_ = monitor.Backend("main").Call(t.Context(), time.Hour, func(context.Context) error { return adapters.ErrFormat })
	if !errors.Is(fatal, adapters.ErrFormat) {
		t.Errorf("the fatal error is %v", fatal)
	}
}

func TestOnlyALongOutageHoldsClaimsAndExplainsLostLeases(t *testing.T) {
	const lease = 30 * time.Second
	start := time.Now()
	for length, isLong := range map[time.Duration]bool{5 * time.Second: false, 21 * time.Second: true} {
		var history History
		end := start.Add(length)
		history.recordFailure(start, start.Add(-time.Hour), start)
		wasLong := history.IsInLongOutage(lease, end)
		history.recordSuccess(end)
		// A stale connection fails once more.
		history.recordFailure(end, end, end)
		history.recordSuccess(end.Add(time.Millisecond))

		holdsClaims := history.GetClaimsResumeTime(lease).Equal(end.Add(SettleGrace))
		explains := history.ExplainsLostLease(lease, false, end.Add(2*time.Second))
		if wasLong != isLong || holdsClaims != isLong || explains != isLong {
			t.Errorf("%s: long: %t, holds claims: %t, explains: %t", length, wasLong, holdsClaims, explains)
		}
		if !history.ExplainsLostLease(lease, true, end) || history.ExplainsLostLease(lease, true, end.Add(2*lease)) {
			t.Errorf("%s: a dropped connection is explained for the wrong time", length)
		}
	}
}
