package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/job"
)

// The recovery trial injects one fault at a time, so that no fault overlaps the recovery from
// another. Its jobs sleep, and its loaded queues have a backlog and no limits, so that throughput
// depends on how many workers are busy and not on the machine or the producer.

const (
	// recoveryTimeout is how long after the end of a fault the fleet must have recovered.
	recoveryTimeout = lease + 5*time.Second
	// readinessTimeout is how long /readyz may lag behind the start or the end of a fault.
	readinessTimeout    = 5 * time.Second
	observationDuration = 4 * time.Second
	pollInterval        = 200 * time.Millisecond

	// hostKillerTimeout allows 30 seconds for each of the five runs that the default max_lost permits.
	hostKillerTimeout = 150 * time.Second
	hostKillerID      = "host-killer"
)

func (s store) listRecoveryFaultKinds() []faultKind {
	kinds := append(s.faultKinds(), killFleet, breakPlugin)
	if s.server != nil {
		kinds = append(kinds, outage)
	}
	// hostKiller is last, because it leaves max_lost at its default.
	return append(kinds, hostKiller)
}

// makesUnready reports whether the hosts that a fault of this kind hits must fail /readyz.
func (k faultKind) makesUnready() bool {
	return k == outage || k == cutReplies || k == dropReplies || k == breakPlugin
}

// recoveryTrial is the state of [arena.injectSequentialFaults].
type recoveryTrial struct {
	*arena
	history    *history
	lastSerial atomic.Int64
	// longJobsFile names the file whose creation ends the current long jobs.
	longJobsFile string
}

// injectSequentialFaults injects each kind of fault once, and adds the jobs, the faults
// and the observations to h.
func (a *arena) injectSequentialFaults(random *rand.Rand, h *history) {
	r := &recoveryTrial{arena: a, history: h}
	a.waitForFaultsToEnd()

	ctx, cancel := context.WithCancel(a.t.Context())
	var background errgroup.Group
	defer func() {
		cancel()
		_ = background.Wait() // checked below, unless the test has already failed
	}()
	var samples [seats][]readinessSample
	for i := range a.seats {
		background.Go(func() error {
			samples[i] = sampleReadiness(ctx, i, a.seats[i].address)
			return nil
		})
	}
	var steadyOrders [2][]*order
	for i, queue := range []string{harness.Queue, sharedQueue} {
		background.Go(func() (err error) {
			steadyOrders[i], err = r.maintainBacklog(ctx, queue)
			return err
		})
	}

	r.startLongJobs(0)
	r.observe(nil, time.Now().Add(recoveryTimeout))
	for _, kind := range a.kinds {
		f := r.prepareFault(kind, random.IntN(seats))
		s := &a.seats[f.seat]
		s.fault, s.over = f, a.inject(f, s)
		a.waitForFaultsToEnd()
		h.faults = append(h.faults, f)
		r.observe(f, f.to.Add(recoveryTimeout))
	}

	cancel()
	a.fleet.Must(background.Wait())
	for _, name := range scheduleNames {
		a.fleet.Must(a.client.PauseSchedule(a.t.Context(), name))
	}
	r.finishLongJobs()
	h.orders = append(h.orders, slices.Concat(steadyOrders[:]...)...)
	h.readiness = slices.Concat(samples[:]...)
}

// prepareFault replaces the long jobs, so that each of them meets one fault, and plans that fault.
func (r *recoveryTrial) prepareFault(kind faultKind, seatIndex int) *fault {
	// A choice of 1 hits the target, changes the executors in a reload, and kills the server in a restart.
	f := &fault{kind: kind, seat: seatIndex, choice: 1, length: lease * 5 / 4}
	if kind.makesUnready() {
		f.length = readinessTimeout + 2*time.Second
	}
	r.finishLongJobs()
	if kind == hostKiller {
		r.defaultMaxLost = true
		r.fleet.Configure(r.setup())
		for i := range r.seats {
			r.seats[i].host.Signal(syscall.SIGHUP)
		}
		r.waitUntilTime(time.Now().Add(lease))
	}
	switch kind {
	case drain: // It would wait for the long jobs.
	case hostKiller: // Its last run waits until a host has no other isolated job.
		r.startLongJobs(3 * lease)
	default:
		r.startLongJobs(0)
	}
	switch kind {
	case killPlugin, freezePlugin:
		f.target = r.findWorker(&r.seats[seatIndex], sharedQueue)
	case killShim, freezeShim:
		f.target = r.findWorker(&r.seats[seatIndex], longQueue)
	case hostKiller:
		killer := r.newOrder(hostKillerQueue, script.Script{KillOwnHost: true})
		killer.job.ID, killer.doomed = hostKillerID, true
		r.push(killer)
	}
	return f
}

// findWorker returns the worker of the latest run of queue on a seat, or zero if there is none.
func (r *recoveryTrial) findWorker(s *seat, queue string) worker {
	for _, run := range slices.Backward(r.fleet.Runs()) {
		if run.Host == s.name && run.Queue == queue && harness.Alive(run.PID) {
			return worker{run.PID, run.Shim}
		}
	}
	return worker{}
}

// observe lets the fleet work undisturbed until observationDuration after from.
func (r *recoveryTrial) observe(f *fault, from time.Time) {
	o := observation{fault: f, from: from, to: from.Add(observationDuration)}
	r.waitUntilTime(o.to)
	for i := range r.seats {
		o.hosts = append(o.hosts, r.seats[i].name)
		o.livePIDs = append(o.livePIDs, r.seats[i].host.Descendants()...)
	}
	r.history.observations = append(r.history.observations, o)
}

func (r *recoveryTrial) waitUntilTime(deadline time.Time) {
	r.await(deadline.String(), func() bool { return time.Now().After(deadline) })
}

func (r *recoveryTrial) newOrder(queue string, s script.Script) *order {
	s.Serial = int(r.lastSerial.Add(1))
	return &order{script: s, job: job.Job{Queue: queue, ID: fmt.Sprint("job-", s.Serial), Keep: keep, Payload: s.Payload()}}
}

func (r *recoveryTrial) push(orders ...*order) {
	r.fleet.Must(produce(r.t.Context(), r.client, orders))
	r.history.orders = append(r.history.orders, orders...)
}

// startLongJobs gives a job to every worker of longQueue. They run for duration or, if
// that is 0, until finishLongJobs.
func (r *recoveryTrial) startLongJobs(duration time.Duration) {
	r.longJobsFile = fmt.Sprint("finish-", len(r.history.observations))
	s := script.Script{Sleep: duration}
	if duration == 0 {
		s.Await = r.fleet.Path(r.longJobsFile)
	}
	orders := make([]*order, seats*longWorkers)
	for i := range orders {
		orders[i] = r.newOrder(longQueue, s)
	}
	r.push(orders...)
	r.waitForLongQueue("the long jobs are running", func(stats client.Stats) bool { return int(stats.Running) == len(orders) })
}

func (r *recoveryTrial) finishLongJobs() {
	r.fleet.Write(r.longJobsFile, "")
	r.waitForLongQueue("the long jobs have finished", func(stats client.Stats) bool { return stats.Ready+stats.Delayed+stats.Running == 0 })
}

// waitForLongQueue returns when condition holds, or after recoveryTimeout: a fleet that has
// not recovered from the previous fault is for the checker to report.
func (r *recoveryTrial) waitForLongQueue(description string, condition func(client.Stats) bool) {
	deadline := time.Now().Add(recoveryTimeout)
	r.await(description, func() bool {
		time.Sleep(pollInterval)
		stats, err := r.client.Stats(r.t.Context(), longQueue)
		return err == nil && condition(stats) || time.Now().After(deadline)
	})
}

// maintainBacklog keeps two ready jobs in queue for each of the fleet's slots until ctx
// ends, and returns the jobs that it pushed.
func (r *recoveryTrial) maintainBacklog(ctx context.Context, queue string) (orders []*order, err error) {
	backlog, duration := 2*seats*r.store.getSlotCounts()[queue], 4*time.Second
	for clock.Sleep(ctx, pollInterval) {
		stats, err := r.client.Stats(ctx, queue)
		if err != nil {
			continue // the server is restarting, or a frozen host holds its lock
		}
		first := len(orders)
		for range backlog - int(stats.Ready) {
			// Unequal durations keep the jobs from all ending at once.
			s := script.Script{Sleep: duration - time.Duration(len(orders)%10)*duration/50}
			if len(orders)%4 == 0 {
				s.EnqueueStamp = stampQueue
			}
			orders = append(orders, r.newOrder(queue, s))
		}
		if err := produce(r.t.Context(), r.client, orders[first:]); err != nil {
			return nil, err
		}
	}
	return orders, nil
}

// sampleReadiness requests /readyz at address until ctx ends.
func sampleReadiness(ctx context.Context, seatIndex int, address string) (samples []readinessSample) {
	httpClient := &http.Client{Timeout: readinessTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	for clock.Sleep(ctx, pollInterval) {
		sample := readinessSample{seat: seatIndex, from: time.Now()}
		if response, err := httpClient.Get("http://" + address + "/readyz"); err == nil {
			sample.status = response.StatusCode
			response.Body.Close()
		}
		sample.to = time.Now()
		samples = append(samples, sample)
	}
	return samples
}
