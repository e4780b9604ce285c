package lease

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const defaultLease = 30 * time.Second

type fixture struct {
	*Renewer
	t         *testing.T
	link      fakelink.Link
	queue     adapters.Queue
	lossCount atomic.Int32
}

func (*fixture) EncodeStatus() []byte { return []byte("progress") }
func (f *fixture) HandleLeaseLoss()   { f.lossCount.Add(1) }

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, queue: fakelink.NewQueue(t, 1)}
	f.Renewer = NewRenewer(f.link.Wrap(f.queue), (&health.Monitor{Emit: func(event.Event) {}}).Backend("main"), defaultLease)
	fakelink.RunInBackground(t, f.Run)
	return f
}

func (f *fixture) claimJobs() []adapters.Delivery {
	batch, err := f.queue.Claim(f.t.Context(), adapters.Claim{Max: 1, Lease: defaultLease})
	if err != nil {
		f.t.Fatal(err)
	}
	return batch.Deliveries
}

func (f *fixture) trackJob(deliveries []adapters.Delivery) *Lease {
	l := &f.Track(f.t.Context(), deliveries, protocol.Now())[0]
	l.SetHolder(f)
	return l
}

// sleepWhileLeased fails the test if the kill time passes within duration.
func (f *fixture) sleepWhileLeased(l *Lease, duration time.Duration) {
	f.t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if protocol.Now() >= l.KillTime() {
			f.t.Fatal("the kill time has passed")
		}
	}
}

func TestALeaseIsRenewedUntilItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		l := f.trackJob(f.claimJobs())
		f.sleepWhileLeased(l, 10*defaultLease)
		if len(f.claimJobs()) != 0 || f.Count() != 1 {
			t.Fatal("the job was claimed again")
		}
		l.Close()
		time.Sleep(defaultLease)
		if len(f.claimJobs()) != 1 || f.Count() != 0 || len(f.listClaims()) != 0 {
			t.Error("the lease is still tracked")
		}
	})
}

func TestTheDefaultLeaseOutlastsAnOutageOf22Seconds(t *testing.T) {
	for _, mode := range []fakelink.Mode{fakelink.Refusing, fakelink.Silent} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			l := f.trackJob(f.claimJobs())
			// The outages begin at every phase of the renewal cycle.
			for phase := range 20 {
				f.sleepWhileLeased(l, defaultLease+time.Duration(phase)*260*time.Millisecond)
				f.link.SetMode(mode)
				f.sleepWhileLeased(l, 22*time.Second)
				f.link.SetMode(fakelink.Up)
			}
		})
	}
}

func TestRenewalResumesAfterTheKillTimeWhileTheReceiptIsValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		l := f.trackJob(f.claimJobs())
		f.link.SetMode(fakelink.Refusing)
		time.Sleep(2 * defaultLease)
		if protocol.Now() < l.KillTime() || !l.IsRenewalFailing() {
			t.Fatal("the lease was renewed in the outage")
		}
		f.link.SetMode(fakelink.Up)
		time.Sleep(health.SettleGrace)
		if protocol.Now() >= l.KillTime() || l.IsRenewalFailing() || l.IsLost() {
			t.Error("the lease was not renewed before other hosts may claim")
		}
	})
}

func TestTheHolderIsToldOfALostLease(t *testing.T) {
	for name, loseLease := range map[string]func(*fixture, context.CancelFunc){
		"broken connection": func(_ *fixture, breakConnection context.CancelFunc) { breakConnection() },
		"stale receipt": func(f *fixture, _ context.CancelFunc) {
			f.link.SetMode(fakelink.Refusing)
			time.Sleep(2 * defaultLease)
			f.claimJobs()
			f.link.SetMode(fakelink.Up)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			connection, breakConnection := context.WithCancel(context.Background())
			defer breakConnection()
			deliveries := f.claimJobs()
			deliveries[0].Broken = connection
			l := f.trackJob(deliveries)
			loseLease(f, breakConnection)
			time.Sleep(time.Second)
			if !l.IsLost() || f.lossCount.Load() != 1 || protocol.Now() < l.KillTime() {
				t.Errorf("%s: lost: %t, notifications: %d", name, l.IsLost(), f.lossCount.Load())
			}
			l.Close()
		})
	}
}

func TestAConnectionThatClosesAfterItsJobsHaveFinishedIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		connection, closeConnection := context.WithCancel(context.Background())
		deliveries := f.claimJobs()
		deliveries[0].Broken = connection
		f.trackJob(deliveries).SetHolder(nil)
		closeConnection()
		synctest.Wait()
		if up, _ := f.backend.GetStatus(); !up {
			t.Error("the backend is down")
		}
	})
}

func TestAStatusIsStoredWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.trackJob(f.claimJobs()).StoreStatusSoon()
		time.Sleep(statusDelay)
		synctest.Wait()
		if page, err := f.queue.List(t.Context(), adapters.Query{ID: "0", Limit: 1}); err != nil || string(page.Records[0].Status) != "progress" {
			t.Errorf("got %+v, %v", page, err)
		}
	})
}

func TestALeaseFromALongPollIsRenewedBeforeItsJobStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		if l := &f.Track(t.Context(), f.claimJobs(), protocol.Now()-int64(defaultLease))[0]; protocol.Now() >= l.KillTime() {
			t.Error("the kill time has passed")
		}
	})
}
