package faults_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/job"
)

// syntheticHistory is a history with an observation from 10 s to 14 s, an outage from 20 s
// to 27 s, and an observation from 35 s to 39 s.
type syntheticHistory struct{ history }

const (
	referenceStart = 10
	recoveredStart = 35
	livePID        = 100
	deadPID        = 200
)

var syntheticHosts = []string{"1", "2", "3"}

func (h *syntheticHistory) getTime(seconds float64) time.Time {
	return h.start.Add(time.Duration(seconds * float64(time.Second)))
}

// addJob adds a job that was accepted at second 0. It is done after the runs that addRun gives it.
func (h *syntheticHistory) addJob(queue string, s script.Script) *order {
	s.Serial = len(h.orders) + 1
	o := &order{script: s, answer: accepted, sent: h.start, acceptedAt: h.start}
	o.job = job.Job{Queue: queue, ID: fmt.Sprint("job-", s.Serial), Payload: s.Payload()}
	h.orders = append(h.orders, o)
	return o
}

// addRun adds a run from second from to second to. If to is 0, its process died.
func (h *syntheticHistory) addRun(j job.Job, host string, from, to float64) harness.Run {
	run := harness.Run{Entry: script.Entry{
		Queue: j.Queue, ID: j.ID, Attempt: 1, At: h.getTime(from), PID: deadPID, Host: host, Sum: sum(j.Payload), Stamp: fmt.Sprint(len(h.runs)),
	}}
	if to > 0 {
		run.PID, run.Ended = livePID, h.getTime(to)
	}
	h.runs = append(h.runs, run)
	return run
}

func (h *syntheticHistory) addRecord(j job.Job, state job.State, status job.Status) job.Info {
	h.records = append(h.records, job.Info{Job: j, State: state, Status: status})
	return h.records[len(h.records)-1]
}

// addLoad keeps slots busy with jobs of 1 s for 4 s from second start. Each host leaves
// idleSlots of them idle, and the others wait for gap seconds between jobs.
func (h *syntheticHistory) addLoad(queue string, start float64, idleSlots int, gap float64) {
	for _, host := range syntheticHosts {
		for range h.store.getSlotCounts()[queue] - idleSlots {
			for from := start; from < start+4; from += 1 + gap {
				h.addRun(h.addJob(queue, script.Script{Sleep: time.Second}).job, host, from, from+1)
			}
		}
	}
}

// newSyntheticHistory returns a history without violations, except in the second observation
// of sharedQueue, which has the given idleSlots and gap. backlog jobs wait throughout.
func newSyntheticHistory(idleSlots int, gap float64, backlog int) *syntheticHistory {
	h := &syntheticHistory{history{start: time.Unix(1_800_000_000, 0)}}
	h.faults = []*fault{{kind: outage, from: h.getTime(20), to: h.getTime(27), length: 7 * time.Second}}
	for i, f := range []*fault{nil, h.faults[0]} {
		start := []float64{referenceStart, recoveredStart}[i]
		h.observations = append(h.observations, observation{
			fault: f, from: h.getTime(start), to: h.getTime(start + 4), hosts: syntheticHosts, livePIDs: []int{livePID},
		})
		h.addLoad(harness.Queue, start, 0, 0)
		for _, name := range scheduleNames {
			h.addRun(job.Job{Queue: tickQueue, ID: name + "@" + h.getTime(start+1).Format(time.RFC3339)}, "1", start+1, start+2)
		}
	}
	h.addLoad(sharedQueue, referenceStart, 0, 0)
	h.addLoad(sharedQueue, recoveredStart, idleSlots, gap)
	for range backlog {
		for _, queue := range []string{harness.Queue, sharedQueue} {
			h.addRun(h.addJob(queue, script.Script{Sleep: time.Second}).job, "1", 50, 51)
		}
	}
	for second := range 50 {
		for seatIndex := range seats {
			h.readiness = append(h.readiness, readinessSample{seatIndex, h.getTime(float64(second)), h.getTime(float64(second)), http.StatusOK})
		}
	}
	h.setReadiness(24, 31, http.StatusServiceUnavailable)
	return h
}

func (h *syntheticHistory) setReadiness(from, to float64, status int) {
	for i, sample := range h.readiness {
		if !sample.from.Before(h.getTime(from)) && !sample.from.After(h.getTime(to)) {
			h.readiness[i].status = status
		}
	}
}

// addLostLongJob adds a job that loses lossCount runs in the outage, and runs again at second rerunAt.
func (h *syntheticHistory) addLostLongJob(lossCount int, rerunAt float64) {
	o := h.addJob(longQueue, script.Script{})
	o.acceptedAt = h.getTime(15)
	for i := range lossCount {
		h.addRun(o.job, "1", float64(19+i), 0)
	}
	h.addRun(o.job, "1", rerunAt, 60)
}

// addRerunParent adds a job that runs twice around the outage, and the follow-ups of the listed runs.
func (h *syntheticHistory) addRerunParent(runsWithFollowUp ...int) {
	parent := h.addJob(onwardQueue, script.Script{EnqueueStamp: stampQueue})
	runs := []harness.Run{h.addRun(parent.job, "1", 19, 19.5), h.addRun(parent.job, "2", 28, 29)}
	h.addRecord(parent.job, job.Done, job.Status{Result: []byte(runs[1].Stamp)})
	for _, i := range runsWithFollowUp {
		followUp := job.Job{Queue: stampQueue, Payload: script.StampPayload(runs[i].Stamp)}
		h.addRecord(followUp, job.Done, job.Status{Result: []byte(h.addRun(followUp, "1", 30, 31).Stamp)})
	}
}

// addHookedJob adds a done job of sharedQueue, and returns its record.
func (h *syntheticHistory) addHookedJob() job.Info {
	o := h.addJob(sharedQueue, script.Script{})
	return h.addRecord(o.job, job.Done, job.Status{Result: []byte(h.addRun(o.job, "1", 1, 2).Stamp)})
}

func (h *syntheticHistory) addHostKiller(causeOfDeath job.Cause) {
	o := h.addJob(hostKillerQueue, script.Script{KillOwnHost: true})
	o.doomed = true
	h.addRun(o.job, "1", 1, 0)
	h.addRecord(o.job, job.Dead, job.Status{Errors: []job.Failure{{Cause: causeOfDeath}}})
}

func TestCheckerOnSyntheticHistories(t *testing.T) {
	type counts = map[promise]int
	for name, c := range map[string]struct {
		idleSlots int
		gap       float64
		noBacklog bool
		modify    func(*syntheticHistory)
		expected  counts
		// unchecked is how many observations the checker must leave out.
		unchecked int
	}{
		"full recovery":              {},
		"short gaps between jobs":    {gap: 0.1},
		"long gaps between jobs":     {gap: 1, expected: counts{throughputRecovers: 1}},
		"one idle slot on each host": {idleSlots: 1, expected: counts{noIdleWorker: 3}},
		"one job at a time":          {idleSlots: 23, expected: counts{noIdleWorker: 3, throughputRecovers: 1}},
		"producer limits throughput": {idleSlots: 24, noBacklog: true, unchecked: 1},
		"stall during the observation": {idleSlots: 23, unchecked: 1, modify: func(h *syntheticHistory) {
			h.faults = append(h.faults, &fault{kind: stall, from: h.getTime(36), to: h.getTime(38)})
		}},
		"lost job reruns in time": {modify: func(h *syntheticHistory) { h.addLostLongJob(1, 34) }},
		"lost job waits":          {modify: func(h *syntheticHistory) { h.addLostLongJob(1, 45) }, expected: counts{noIdleWorker: 3}},
		"isolated job waits":      {modify: func(h *syntheticHistory) { h.addLostLongJob(2, 45) }},
		"schedule runs only an old tick": {expected: counts{schedulesFire: 1}, modify: func(h *syntheticHistory) {
			i := slices.IndexFunc(h.runs, func(run harness.Run) bool { return run.Queue == tickQueue && run.At.After(h.getTime(recoveredStart)) })
			h.runs[i].ID = scheduleNames[0] + "@" + h.getTime(19).Format(time.RFC3339)
		}},
		"dead tick": {expected: counts{healthyLive: 1}, modify: func(h *syntheticHistory) {
			h.addRecord(job.Job{Queue: tickQueue}, job.Dead, job.Status{})
		}},
		"ready during the outage":  {expected: counts{readinessIsCorrect: 3}, modify: func(h *syntheticHistory) { h.setReadiness(26, 26, http.StatusOK) }},
		"unready after the outage": {expected: counts{readinessIsCorrect: 3}, modify: func(h *syntheticHistory) { h.setReadiness(32, 32, http.StatusServiceUnavailable) }},
		"no readiness samples":     {expected: counts{readinessIsCorrect: 9}, modify: func(h *syntheticHistory) { h.readiness = nil }},

		"follow-ups of both runs":         {modify: func(h *syntheticHistory) { h.addRerunParent(0, 1) }},
		"follow-up of the recorded run":   {modify: func(h *syntheticHistory) { h.addRerunParent(1) }},
		"follow-up of the unrecorded run": {modify: func(h *syntheticHistory) { h.addRerunParent(0) }, expected: counts{followUpsRun: 1}},
		"outcome without a hook":          {modify: func(h *syntheticHistory) { h.addHookedJob() }, expected: counts{hooksRun: 1}},
		"outcome with a hook": {modify: func(h *syntheticHistory) {
			h.addRecord(job.Job{Queue: hookQueue, Payload: h.addHookedJob().AppendJSON(nil)}, job.Done, job.Status{})
		}},
		"host killer dies of lost leases": {modify: func(h *syntheticHistory) { h.addHostKiller(job.CauseLost) }},
		"host killer is cancelled":        {modify: func(h *syntheticHistory) { h.addHostKiller(job.CauseCancelled) }, expected: counts{hostKillerDies: 1}},
		"shared job repeated without a fault": {expected: counts{explained: 1}, modify: func(h *syntheticHistory) {
			o := h.addJob(sharedQueue, script.Script{})
			h.addRun(o.job, "1", 1, 0)
			h.addRun(o.job, "1", 2, 3)
		}},
		"shared jobs repeated after a kill": {modify: func(h *syntheticHistory) {
			h.faults = append(h.faults, &fault{kind: killPlugin, host: "1", pid: deadPID, from: h.getTime(2), to: h.getTime(2)})
			for i := range 2 {
				o := h.addJob(sharedQueue, script.Script{})
				h.addRun(o.job, "1", 1+float64(i)/2, 0)
				h.addRun(o.job, "1", 3, 4)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			backlog := 80
			if c.noBacklog {
				backlog = 0
			}
			h := newSyntheticHistory(c.idleSlots, c.gap, backlog)
			if c.modify != nil {
				c.modify(h)
			}
			result, actual := check(&h.history), counts{}
			for name, violations := range result.violations {
				actual[name] = len(violations)
			}
			if !maps.Equal(actual, c.expected) {
				t.Errorf("violation counts are %v, expected %v:\n%v", actual, c.expected, result.violations)
			}
			if unchecked := len(h.observations) - result.checkedObservations; unchecked != c.unchecked {
				t.Errorf("%d observations were not checked, expected %d", unchecked, c.unchecked)
			}
		})
	}
}
