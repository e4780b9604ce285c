package faults_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

// promise is one thing that the checker asserts.
type promise string

const (
	nothingLost    promise = "every accepted job is done or dead, with its bytes intact"
	noOverlap      promise = "two runs of one job never overlap"
	noLateResult   promise = "a late result changes nothing"
	explained      promise = "each repeat, charge and lost lease is explained by a fault"
	healthyLive    promise = "no healthy job is dead"
	notEarly       promise = "a delayed job does not run early"
	nothingBehind  promise = "nothing is left behind"
	hostKillerDies promise = "a job that kills its host dies of its lost leases"
	hooksRun       promise = "every outcome reaches its hook queue"
	followUpsRun   promise = "the follow-ups of the recorded run are run"
)

// life is an order with its runs, oldest first, and its stored records.
type life struct {
	*order
	runs    []harness.Run
	records []job.Info
}

// verdict is what the checker makes of a history.
type verdict struct {
	violations map[promise][]string

	accepted, done, dead, repeats, overlaps, charges, lapses int
	// checkedObservations counts the observations to which every recovery check applied.
	checkedObservations int
}

type checker struct {
	*history
	verdict
	// lastRuns holds each plugin process's last run.
	lastRuns map[string]harness.Run
	// crashed holds the plugin processes in which a job ran that was scripted to crash.
	crashed map[string]bool
}

func process(run harness.Run) string { return fmt.Sprint(run.Host, "/", run.PID) }

func check(h *history) verdict {
	c := &checker{history: h, violations: map[promise][]string{}, lastRuns: map[string]harness.Run{}, crashed: map[string]bool{}}
	lives := c.lives()
	for _, l := range lives {
		c.checkEnd(l)
		if len(l.runs) > 0 {
			c.checkRuns(l)
			c.checkRecords(l)
		} else if l.script.KillOwnHost {
			c.addViolation(hostKillerDies, l, "it never ran")
		}
	}
	c.checkHooks(lives)
	c.checkRecovery(lives)
	kills := 0
	for _, f := range h.faults {
		kills += f.countKilledWorkers()
	}
	if c.charges > kills {
		c.addViolation(explained, nil, "%d attempts were charged for %d killed workers", c.charges, kills)
	}
	if h.unfinished > 0 {
		c.addViolation(nothingLost, nil, "%d jobs never finished", h.unfinished)
	}
	for _, leftover := range h.leftovers {
		c.addViolation(nothingBehind, nil, "%s", leftover)
	}
	return c.verdict
}

// lives matches runs and records to orders by their bytes, so a damaged one has no match.
func (c *checker) lives() []*life {
	orders := slices.Concat(c.orders, c.listStampFollowUps())
	lives := make([]*life, len(orders))
	bySum := map[string]*life{}
	for i, o := range orders {
		lives[i] = &life{order: o}
		bySum[sum(o.job.Payload)] = lives[i]
	}
	for _, run := range c.runs {
		c.lastRuns[process(run)] = run
		if l := bySum[run.Sum]; l != nil {
			l.runs = append(l.runs, run)
			if run.Attempt <= l.script.Crashes {
				c.crashed[process(run)] = true
			}
		} else if !isPushedByHost(run.Queue) {
			c.addViolation(nothingLost, nil, "job %s ran with a payload that nobody sent", run.ID)
		}
	}
	tears := c.possibleTears()
	for _, record := range c.records {
		switch l := bySum[sum(record.Payload)]; {
		case l != nil:
			l.records = append(l.records, record)
		case tears > 0 && torn(record):
			// If it was an accepted job, checkEnd misses that one and reports it.
			tears--
		case isPushedByHost(record.Queue):
			if record.State == job.Dead {
				c.addViolation(healthyLive, nil, "job %s is dead: %s", record.ID, record.AppendJSON(nil))
			}
		case !record.BodyDropped:
			c.addViolation(nothingLost, nil, "job %s is stored with a payload that nobody sent: %s", record.ID, record.AppendJSON(nil))
		}
	}
	return lives
}

// isPushedByHost reports whether the jobs of queue are hooks or ticks, which have no order.
func isPushedByHost(queue string) bool { return queue == hookQueue || queue == tickQueue }

// checkEnd checks that a job came to the end that its script calls for.
func (c *checker) checkEnd(l *life) {
	answer := l.pushed().answer
	seen := len(l.runs)+len(l.records) > 0
	if answer == refused && seen {
		c.addViolation(nothingLost, l, "it was refused, and stored all the same")
	}
	if (answer != accepted || l.optional) && !seen {
		return
	}
	if l.parent != nil && !seen {
		c.addViolation(followUpsRun, l, "it was never stored")
		return
	}
	c.accepted++
	is := func(state job.State) bool {
		return slices.ContainsFunc(l.records, func(r job.Info) bool { return r.State == state })
	}
	succeeded := slices.ContainsFunc(l.runs, func(run harness.Run) bool { return !run.Ended.IsZero() && !l.fails(run.Attempt) })
	switch {
	case is(job.Dead):
		if c.dead++; !l.doomed {
			c.addViolation(healthyLive, l, "it is dead")
		}
	case !succeeded:
		c.addViolation(nothingLost, l, "it has neither succeeded nor died")
	case !is(job.Done) && (l.job.Keep > 0 || l.forwarded()):
		c.addViolation(nothingLost, l, "it was to be kept, and is gone")
	default:
		c.done++
	}
}

func (c *checker) checkRuns(l *life) {
	first, last := l.runs[0], l.runs[len(l.runs)-1]
	// Stores keep time to the millisecond.
	if early := l.pushed().sent.Add(l.job.Delay).Sub(first.At); early > time.Millisecond {
		c.addViolation(notEarly, l, "it ran %s early", early)
	}
	for i, run := range l.runs[1:] {
		before := l.runs[i]
		if run.Beside != 0 {
			c.overlaps++
			// A stall also holds up the shim that was to kill the first run.
			if !c.mayBeDoubled(l) && !c.anyFault(run.At, run.At, func(f *fault) bool { return f.kind == stall }) {
				c.addViolation(noOverlap, l, "run %d began while it was running in process %d", i+2, run.Beside)
			}
		}
		if l.fails(before.Attempt) && run.Attempt > before.Attempt && l.script.Permanent == "" {
			continue
		}
		c.repeats++
		if !c.endedWithWorker(before) && !c.touchedHost(before, run.At) && !c.mayBeDoubled(l) {
			c.addViolation(explained, l, "no fault touched run %d, and it was repeated", i+1)
		}
	}

	// Only a killed worker may cost an attempt, and only one.
	attempt := slices.MaxFunc(l.runs, func(a, b harness.Run) int { return cmp.Compare(a.Attempt, b.Attempt) }).Attempt
	if extra := attempt - cmp.Or(l.job.MaxAttempts, max(l.script.Fail, l.script.Crashes)+1); extra > 0 {
		c.charges += extra
		if l.job.MaxAttempts > 0 || !c.anyFault(l.pushed().sent, last.At, killsWorker) {
			c.addViolation(explained, l, "it was charged %d attempts too many", extra)
		}
	}
}

// endedWithWorker reports whether the death of a run's process explains a repeat. In a serial
// process that is only its last run. A shared one also loses the results that it has not yet sent.
func (c *checker) endedWithWorker(run harness.Run) bool {
	last := c.lastRuns[process(run)]
	if run.Queue != sharedQueue {
		return c.touchedWorker(run) && last.At.Equal(run.At)
	}
	unreported := run.Ended.IsZero() || last.At.Before(run.Ended.Add(lease))
	return unreported && (c.touchedWorker(run) || c.crashed[process(run)])
}

func (c *checker) checkRecords(l *life) {
	last := l.runs[len(l.runs)-1]
	for _, record := range l.records {
		status := record.Status
		c.lapses += status.Lost
		if status.Lost > 0 && !c.anyFault(l.pushed().sent, status.Finished, c.strands) {
			c.addViolation(explained, l, "it lost a lease, with no fault to blame")
		}
		if l.script.KillOwnHost && status.LastError().Cause != job.CauseLost {
			c.addViolation(hostKillerDies, l, "it was not dead after %s", hostKillerTimeout)
		}
		if record.Queue == relayQueue || c.mayBeDoubled(l) {
			continue
		}
		if record.State == job.Done && string(status.Result) != last.Stamp {
			c.addViolation(noLateResult, l, "its result is %q, and its last run was %q", status.Result, last.Stamp)
		}
		if record.State == job.Dead && l.doomed && !l.script.KillOwnHost && status.Attempts < cmp.Or(l.job.MaxAttempts, 1) {
			c.addViolation(explained, l, "it died after only %d attempts", status.Attempts)
		}
	}
}

func (c *checker) addViolation(broken promise, l *life, format string, args ...any) {
	var text strings.Builder
	fmt.Fprintf(&text, format, args...)
	if l != nil {
		since := func(t time.Time) float64 { return max(t.Sub(c.start).Seconds(), -1) }
		fmt.Fprintf(&text, "\n    job %q of %s, sent at %.3fs: %.120s", l.job.ID, l.job.Queue, since(l.pushed().sent), l.job.Payload)
		for _, run := range l.runs {
			fmt.Fprintf(&text, "\n    ran %.3fs to %.3fs as %s, attempt %d, host=%q shim=%d pid=%d",
				since(run.At), since(run.Ended), run.ID, run.Attempt, run.Host, run.Shim, run.PID)
		}
		for _, record := range l.records {
			fmt.Fprintf(&text, "\n    %s in %s: attempts=%d lost=%d %v", record.State, record.Queue, record.Status.Attempts, record.Status.Lost, record.Status.Errors)
		}
	}
	c.violations[broken] = append(c.violations[broken], text.String())
}

func (v verdict) figures(h *history) string {
	stalls, violations, observed := 0, 0, ""
	if len(h.observations) > 0 {
		observed = fmt.Sprintf(" observations=%d/%d host_kills_by_job=%d", v.checkedObservations, len(h.observations), h.countRuns(hostKillerQueue))
	}
	for _, f := range h.faults {
		if f.kind == stall {
			stalls++
		}
	}
	for _, list := range v.violations {
		violations += len(list)
	}
	return fmt.Sprintf("faults=%d stalls=%d accepted=%d done=%d dead=%d runs=%d repeats=%d overlaps=%d charged=%d lost_leases=%d violations=%d took=%s%s",
		len(h.faults)-stalls, stalls, v.accepted, v.done, v.dead, len(h.runs), v.repeats, v.overlaps, v.charges, v.lapses, violations, h.took.Round(time.Second), observed)
}
