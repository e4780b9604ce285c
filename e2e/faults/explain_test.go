package faults_test

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

// harmless is how long a host can be held up with no excuse for losing a lease. It
// renews after a third of one and kills a fifth before the end, which leaves nearly half.
const harmless = lease / 4

// history is all that a trial saw.
type history struct {
	store   store
	start   time.Time
	took    time.Duration
	orders  []*order
	faults  []*fault
	runs    []harness.Run
	records []job.Info
	// unfinished counts the jobs that the hosts never got through.
	unfinished int
	leftovers  []string
	// Only the recovery trial has these. The first observation precedes every fault.
	observations []observation
	readiness    []readinessSample
}

func (h *history) timeline() string {
	var lines []string
	for _, f := range h.faults {
		lines = append(lines, f.describe(h.start))
	}
	return strings.Join(lines, "\n")
}

func (h *history) countRuns(queue string) (count int) {
	for _, run := range h.runs {
		if run.Queue == queue {
			count++
		}
	}
	return count
}

func (f *fault) lasting() bool { return f.to.Sub(f.from) >= harmless }

// during reports whether f, or the lease's worth of recovery after it, meets a period.
func (f *fault) during(from, to time.Time) bool {
	return !f.from.After(to) && !f.to.Add(lease).Before(from)
}

// disrupts reports whether f can cost a host the leases of jobs that it has started.
// A reload, a drain and whatever is done to a plugin cannot, nor can a brief hitch.
func (h *history) disrupts(f *fault) bool {
	switch f.kind {
	case killHost, killFleet, hurry, restart, outage, stall:
		return true
	case cutReplies, dropReplies:
		// A broker's leases end with the connection, and it cannot tell a resend.
		return f.lasting() || h.store.broker
	case freezeHost, delayReplies:
		return f.lasting()
	}
	return false
}

// strands reports whether f can make the lease of a job lapse that has not started:
// one that was prefetched, or whose claim got no reply.
func (h *history) strands(f *fault) bool {
	return h.disrupts(f) || f.kind == cutReplies || f.kind == dropReplies || f.kind == freezeShim && f.lasting()
}

// touchedHost reports whether a fault disrupted the host of a run while that run was
// under way or its result may have been unrecorded, and no later than by.
func (h *history) touchedHost(run harness.Run, by time.Time) bool {
	if recorded := run.Ended.Add(lease); !run.Ended.IsZero() && recorded.Before(by) {
		by = recorded
	}
	return slices.ContainsFunc(h.faults, func(f *fault) bool {
		reaches := f.host == "" || f.host == run.Host || f.kind == freezeHost && h.store.sharesLock()
		return reaches && h.disrupts(f) && f.during(run.At, by)
	})
}

// touchedWorker reports whether a fault can have ended the process of a run. A shim
// that wakes past the last deadline it heard of kills its plugin.
func (h *history) touchedWorker(run harness.Run) bool {
	return slices.ContainsFunc(h.faults, func(f *fault) bool {
		fatal := f.kind == killPlugin || f.kind == killShim || f.kind == freezeShim && f.lasting()
		return f.host == run.Host && (fatal && (f.pid == run.PID || f.pid == run.Shim) || slices.Contains(f.pids, run.PID))
	})
}

func (h *history) anyFault(from, to time.Time, matches func(*fault) bool) bool {
	return slices.ContainsFunc(h.faults, func(f *fault) bool { return matches(f) && f.during(from, to) })
}

// possibleTears is how many jobs the server may have half written: one for each restart.
func (h *history) possibleTears() (n int) {
	for _, f := range h.faults {
		if f.kind == restart && h.store.tears {
			n++
		}
	}
	return n
}

// torn reports whether a record is what a half-written job must become.
func torn(record job.Info) bool {
	content := slices.Concat(record.Payload, record.RawBody)
	zeroed := len(content) > 0 && len(bytes.Trim(content, "\x00")) == 0
	return zeroed && record.State == job.Dead && record.Status.Attempts == 0
}

func killsWorker(f *fault) bool { return f.countKilledWorkers() > 0 }

func (f *fault) countKilledWorkers() int {
	if f.kind == killPlugin || f.kind == killShim {
		return 1
	}
	return len(f.pids)
}

// mayBeDoubled reports whether a broker may have had two of a job, or given one to
// two hosts: a fault met one of its runs, or may have met the making of a copy.
func (h *history) mayBeDoubled(l *life) bool {
	if !h.store.broker {
		return false
	}
	last := l.runs[len(l.runs)-1].At
	if l.doubted || slices.ContainsFunc(l.runs, func(run harness.Run) bool { return h.touchedHost(run, last) }) {
		return true
	}
	copied := l.forwarded() || h.store.handBackCopies || slices.ContainsFunc(l.records, func(r job.Info) bool { return r.Status.Lost > 0 })
	return copied && h.anyFault(l.pushed().sent, last, h.disrupts)
}
