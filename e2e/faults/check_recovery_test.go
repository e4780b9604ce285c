package faults_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

const (
	throughputRecovers promise = "throughput returns to 80%"
	noIdleWorker       promise = "no ready job waits while a worker of its executor is idle"
	schedulesFire      promise = "schedules fire"
	readinessIsCorrect promise = "/readyz is correct"

	minThroughputRatio = 0.8
	// claimTimeout is how long an idle host may take to notice a new job. SQS polls last this long.
	claimTimeout = 2 * time.Second
)

// observation is a period without faults, by whose start the fleet must have recovered.
type observation struct {
	// fault is nil for the observation that gives the reference throughput.
	fault    *fault
	from, to time.Time
	// hosts and livePIDs are the hosts' names and their processes at the end of the period.
	hosts    []string
	livePIDs []int
}

// readinessSample is one request for /readyz. Its status is 0 if there was no response.
type readinessSample struct {
	seat     int
	from, to time.Time
	status   int
}

func (o observation) String() string {
	if o.fault == nil {
		return "before the first fault"
	}
	return fmt.Sprintf("%s after %q", recoveryTimeout, o.fault.kind)
}

// clip returns the part of a run that lies in o. A run that never returned counts only
// if its process was alive at the end of o.
func (o observation) clip(run harness.Run) (from, to time.Time, overlaps bool) {
	from, to = run.At, run.Ended
	if from.Before(o.from) {
		from = o.from
	}
	if to.After(o.to) || to.IsZero() && slices.Contains(o.livePIDs, run.PID) {
		to = o.to
	}
	return from, to, from.Before(to)
}

// checkRecovery checks each observation, except those that a stall of the machine disturbed.
func (c *checker) checkRecovery(lives []*life) {
	byQueue := map[string][]*life{}
	for _, l := range lives {
		byQueue[l.job.Queue] = append(byQueue[l.job.Queue], l)
	}
	slotCounts := c.store.getSlotCounts()
	// reference holds each queue's throughput in the first observation that measured it.
	reference := map[string]float64{}
	for _, o := range c.observations {
		c.checkUnready(o.fault)
		if c.hasStall(o.from.Add(-recoveryTimeout), o.to) {
			continue
		}
		c.checkReady(o)
		c.checkSchedules(o)
		complete := true
		for _, queue := range slices.Sorted(maps.Keys(slotCounts)) {
			c.checkIdleWorkers(o, byQueue[queue], slotCounts[queue])
			if queue == longQueue {
				continue
			}
			actual := measureThroughput(o, byQueue[queue])
			expected, measured := reference[queue]
			switch {
			case countPending(o, byQueue[queue]) < len(o.hosts)*slotCounts[queue]:
				complete = false // the producer limited the throughput
			case !measured:
				reference[queue], complete = actual, complete && o.fault == nil
			case actual < minThroughputRatio*expected:
				c.addViolation(throughputRecovers, nil, "%s, queue %q ran %.1f jobs/s, down from %.1f", o, queue, actual, expected)
			}
		}
		if complete {
			c.checkedObservations++
		}
	}
}

func (h *history) hasStall(from, to time.Time) bool {
	return slices.ContainsFunc(h.faults, func(f *fault) bool { return f.kind == stall && f.from.Before(to) && f.to.After(from) })
}

// measureThroughput returns jobs per second. A run counts by the fraction of its sleep that lies in o.
func measureThroughput(o observation, lives []*life) float64 {
	jobCount := 0.0
	for _, l := range lives {
		for _, run := range l.runs {
			if end := run.At.Add(l.script.Sleep); run.Ended.After(end) || run.Ended.IsZero() && slices.Contains(o.livePIDs, run.PID) {
				run.Ended = end
			}
			if from, to, overlaps := o.clip(run); overlaps {
				jobCount += to.Sub(from).Seconds() / l.script.Sleep.Seconds()
			}
		}
	}
	return jobCount / o.to.Sub(o.from).Seconds()
}

// isPending reports whether the job was accepted by acceptedBy, and no run had returned by instant.
func (l *life) isPending(acceptedBy, instant time.Time) bool {
	return l.answer == accepted && !l.acceptedAt.After(acceptedBy) &&
		!slices.ContainsFunc(l.runs, func(run harness.Run) bool { return !run.Ended.IsZero() && run.Ended.Before(instant) })
}

// countPending returns the lowest number of unfinished jobs during o.
func countPending(o observation, lives []*life) int {
	lowest := len(lives)
	for instant := o.from; !instant.After(o.to); instant = instant.Add(pollInterval) {
		count := 0
		for _, l := range lives {
			if l.isPending(instant, instant) {
				count++
			}
		}
		lowest = min(lowest, count)
	}
	return lowest
}

// mayBeIsolated reports whether the job lost two runs or leases, after which it may wait by design.
func (l *life) mayBeIsolated(by time.Time, livePIDs []int) bool {
	lostRuns := 0
	for _, run := range l.runs {
		if run.At.Before(by) && run.Ended.IsZero() && !slices.Contains(livePIDs, run.PID) {
			lostRuns++
		}
	}
	return lostRuns >= 2 || slices.ContainsFunc(l.records, func(record job.Info) bool { return record.Status.Lost >= 2 })
}

// checkIdleWorkers reports each host that had a free slot for the whole of o, if a job was
// ready at every instant of o. The slot that is free between two jobs is therefore no violation.
func (c *checker) checkIdleWorkers(o observation, lives []*life, slotCount int) {
	var waiting *life
	for instant := o.from; instant.Before(o.to); instant = instant.Add(pollInterval) {
		period := observation{from: instant, to: instant.Add(pollInterval), livePIDs: o.livePIDs}
		i := slices.IndexFunc(lives, func(l *life) bool { return l.isWaiting(period) })
		if i < 0 {
			return
		}
		waiting = lives[i]
	}
	for _, host := range o.hosts {
		if peak := measurePeakConcurrency(o, lives, host); peak < slotCount {
			c.addViolation(noIdleWorker, waiting, "%s, it waited while host %s ran at most %d of %d jobs", o, host, peak, slotCount)
		}
	}
}

// isWaiting reports whether the job could have run during all of period, and did not.
func (l *life) isWaiting(period observation) bool {
	return l.isPending(period.from.Add(-claimTimeout), period.to) && !l.mayBeIsolated(period.to, period.livePIDs) &&
		!slices.ContainsFunc(l.runs, func(run harness.Run) bool {
			_, _, overlaps := period.clip(run)
			return overlaps
		})
}

func measurePeakConcurrency(o observation, lives []*life, host string) int {
	var runs []harness.Run
	for _, l := range lives {
		for _, run := range l.runs {
			if from, to, overlaps := o.clip(run); overlaps && run.Host == host {
				run.At, run.Ended = from, to
				runs = append(runs, run)
			}
		}
	}
	return harness.MeasurePeakConcurrency(runs)
}

// checkSchedules checks that each schedule had a new tick, whose job started during o.
func (c *checker) checkSchedules(o observation) {
	for _, name := range scheduleNames {
		fired := slices.ContainsFunc(c.runs, func(run harness.Run) bool {
			instant, found := strings.CutPrefix(run.ID, name+"@")
			if !found || run.At.Before(o.from) || run.At.After(o.to) {
				return false
			}
			tick, err := time.Parse(time.RFC3339, instant)
			return err == nil && tick.After(o.from.Add(-observationDuration))
		})
		if !fired {
			c.addViolation(schedulesFire, nil, "%s, no new tick of schedule %q ran for %s", o, name, o.to.Sub(o.from))
		}
	}
}

// checkReady checks that every host is ready from readinessTimeout after the fault until the end of o.
func (c *checker) checkReady(o observation) {
	for seatIndex := range o.hosts {
		c.checkReadiness(seatIndex, o.from.Add(readinessTimeout-recoveryTimeout), o.to, http.StatusOK, o.String())
	}
}

// checkUnready checks that the hosts that f disables are not ready from readinessTimeout after its start.
func (c *checker) checkUnready(f *fault) {
	if f == nil || !f.kind.makesUnready() || c.hasStall(f.from, f.to) {
		return
	}
	for seatIndex := range seats {
		if f.host == "" || seatIndex == f.seat {
			c.checkReadiness(seatIndex, f.from.Add(readinessTimeout), f.from.Add(f.length), http.StatusServiceUnavailable, fmt.Sprintf("during %q", f.kind))
		}
	}
}

func (c *checker) checkReadiness(seatIndex int, from, to time.Time, expected int, description string) {
	sampleCount := 0
	for _, sample := range c.readiness {
		if sample.seat != seatIndex || sample.from.Before(from) || sample.to.After(to) {
			continue
		}
		if sampleCount++; sample.status != expected {
			c.addViolation(readinessIsCorrect, nil, "%s, seat %d answered %d at %.3fs, expected %d", description, seatIndex, sample.status, sample.from.Sub(c.start).Seconds(), expected)
			return
		}
	}
	if sampleCount == 0 {
		c.addViolation(readinessIsCorrect, nil, "%s, seat %d did not answer, expected %d", description, seatIndex, expected)
	}
}
