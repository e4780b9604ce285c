package pool

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func TestWindowsFollowRunTimes(t *testing.T) {
	const quick, slow = 2 * time.Microsecond, time.Minute
	repeat := func(n int, sample time.Duration) []time.Duration { return slices.Repeat([]time.Duration{sample}, n) }
	for name, test := range map[string]struct {
		samples []time.Duration
		want    int
	}{
		"unknown":               {nil, 1},
		"quick":                 {repeat(1, quick), maxWindowJobs},
		"a tenth of a window":   {repeat(5, windowDuration/10), 10},
		"over a millisecond":    {repeat(5, 1100*time.Microsecond), 1},
		"quick, then slow":      {append(repeat(50, quick), slow), 1},
		"slow, and quick again": {append(repeat(50, slow), repeat(8, quick)...), maxWindowJobs},
	} {
		var p timings
		for _, sample := range test.samples {
			p.observeWindowTask(sample)
		}
		if got := p.getWindowSize(); got != test.want {
			t.Errorf("%s: windows of %d, want %d", name, got, test.want)
		}
	}
}

func TestIsReplacementDue(t *testing.T) {
	for _, test := range []struct {
		perTask        time.Duration
		budget, atOnce int
		want           bool
	}{
		{0, 0, 1, true},
		{0, 1, 1, false},
		{time.Second, 1, 1, false},
		{time.Millisecond, 19, 1, true},
		{time.Millisecond, 21, 1, false},
		{time.Millisecond, 100, 64, true},
		{time.Nanosecond, unlimited, 1, false},
	} {
		p := timings{perTask: test.perTask, start: 10 * time.Millisecond}
		if got := p.isReplacementDue(test.budget, test.atOnce); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestJitterOnlyShortensAndByAtMostATenth(t *testing.T) {
	for _, test := range []struct {
		limit  int
		chance float64
		want   int
	}{{0, 0.99, 0}, {1, 0.99, 1}, {1000, 0, 1000}, {1000, 0.5, 950}, {1000, 0.9999, 901}} {
		if got := LowerRandomly(test.limit, test.chance); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestStarts(t *testing.T) {
	for name, test := range map[string]struct {
		demand
		want int
	}{
		"nothing to do":           {demand{limit: 4}, 0},
		"more work than seats":    {demand{needed: 9, active: 1, total: 1, limit: 4}, 3},
		"already starting":        {demand{needed: 2, starting: 2, limit: 4}, 0},
		"a replacement":           {demand{replacements: 1, active: 3, total: 4, limit: 4}, 1},
		"which also takes a task": {demand{needed: 1, replacements: 1, total: 1, limit: 4}, 1},
		"too many still leaving":  {demand{needed: 4, total: 9, limit: 4}, 0},
	} {
		if got := test.countStarts(); got != test.want {
			t.Errorf("%s: %d starts, want %d", name, got, test.want)
		}
	}
}

func TestTheShimHearsOnlyOfDeadlinesThatMatter(t *testing.T) {
	const now = 100
	for name, test := range map[string]struct {
		armed, needed int64
		keep          bool
	}{
		"none before or now":  {0, 0, true},
		"the first":           {0, 130, false},
		"no longer needed":    {130, 0, false},
		"a little later":      {120, 130, true},
		"any earlier":         {130, 129, false},
		"the old one is near": {110, 130, false},
	} {
		if got := isDeadlineUsable(test.armed, test.needed, now); got != test.keep {
			t.Errorf("%s: kept: %t", name, got)
		}
	}
}

func TestMemoryIsPolledFasterNearItsLimit(t *testing.T) {
	for headroom, want := range map[int64]time.Duration{0: minMemoryInterval, 256 << 20: 64 * time.Millisecond, 1 << 60: 250 * time.Millisecond} {
		if got := computeMemoryInterval(1, headroom+1); got != want {
			t.Errorf("with %d bytes to go: %s, want %s", headroom, got, want)
		}
	}
}

func TestResultFault(t *testing.T) {
	const done = protocol.Outcome_OUTCOME_DONE
	megabyte := make([]byte, job.MaxResult)
	for want, result := range map[string]*protocol.Result{
		"":                     {Outcome: protocol.Outcome_OUTCOME_SNOOZE, Output: megabyte},
		"unknown outcome 0":    {},
		"10001 follow-up jobs": {Outcome: done, FollowUps: make([]*protocol.FollowUp, protocol.MaxFollowUps+1)},
		"bytes of follow-up":   {Outcome: done, FollowUps: slices.Repeat([]*protocol.FollowUp{{Payload: megabyte}}, 33)},
	} {
		if got := ResultFault(result); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAListKeepsTheOrderOfSubmission(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := make([]Task, 12)
		var list taskList
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(tasks)-1)).Draw(t, "toggled") {
			if task := &tasks[i]; task.position.list != nil {
				list.remove(task)
			} else {
				task.Job, task.position.sequence = &protocol.Job{Payload: make([]byte, i)}, uint64(i)
				list.add(task)
			}
		}
		next, count, bytes := list.first, 0, 0
		for i := range tasks {
			if tasks[i].position.list == nil {
				continue
			}
			if next != &tasks[i] {
				t.Fatalf("task %d is out of place", i)
			}
			next, count, bytes = next.position.next, count+1, bytes+i
		}
		if next != nil || list.count != count || list.bytes != bytes {
			t.Fatalf("the list is %+v, want %d tasks of %d bytes", list, count, bytes)
		}
	})
}
