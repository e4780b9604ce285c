package isolation

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestCountLosses(t *testing.T) {
	ahead, broker := Policy{MaxLost: 5, CountsAhead: true}, Policy{MaxLost: 5}
	for name, test := range map[string]struct {
		policy          Policy
		stored, expired int
		inOutage        bool
		expected        int
	}{
		"nothing expired":                  {ahead, 3, 0, true, 3},
		"the first loss":                   {ahead, 0, 1, false, 1},
		"the second":                       {ahead, 1, 1, false, 2},
		"many before isolation":            {broker, 0, 9, false, 2},
		"in an outage":                     {ahead, 1, 3, true, 1},
		"already counted":                  {ahead, 3, 2, false, 3},
		"counted, but lost in an outage":   {ahead, 5, 1, true, 4},
		"an outage does not end isolation": {ahead, 2, 1, true, 2},
		"isolated on a broker":             {broker, 3, 4, false, 4},
		"on a broker in an outage":         {broker, 4, 1, true, 4},
		"max_lost = 1":                     {Policy{MaxLost: 1}, 0, 1, false, 1},
	} {
		if got := test.policy.CountLosses(test.stored, test.expired, test.inOutage); got != test.expected {
			t.Errorf("%s: got %d, expected %d", name, got, test.expected)
		}
	}
}

func TestLimitsNarrowToOneBeforeMaxLost(t *testing.T) {
	for maxLost, expected := range map[int][]int{
		0: {0, 0, 256, 16, 1, 1}, 1: {0, 1}, 2: {0, 1}, 3: {0, 0, 1}, 4: {0, 0, 16, 1}, 5: {0, 0, 256, 16, 1}, 100: {0, 0, 256, 16, 1, 1},
	} {
		var limits []int
		for lossCount := range expected {
			limits = append(limits, Policy{MaxLost: maxLost}.GetLimit(lossCount))
		}
		if !slices.Equal(limits, expected) {
			t.Errorf("max_lost = %d: got %v, expected %v", maxLost, limits, expected)
		}
	}
}

// runRound admits as many jobs as it can, ends them all, and returns their number.
func runRound(windows *Windows, limit int, result Result) (count int) {
	for windows.Acquire("e", limit) {
		count++
	}
	for range count {
		windows.Release("e", limit, result)
	}
	return count
}

func TestAWindowDoublesUpToTheLimitAndShrinksOnACrashOrWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var windows Windows
		var sizes []int
		for _, result := range []Result{Finished, Finished, Inconclusive, Finished, Finished, Finished, Crashed, Finished, Finished} {
			sizes = append(sizes, runRound(&windows, 16, result))
		}
		time.Sleep(idleReset + time.Second)
		if sizes = append(sizes, runRound(&windows, 16, Finished)); !slices.Equal(sizes, []int{1, 2, 4, 4, 8, 16, 16, 1, 2, 1}) {
			t.Errorf("the rounds had %v jobs", sizes)
		}
	})
}

func TestExecutorsAreIndependentExceptForAJobThatRunsAlone(t *testing.T) {
	var windows Windows
	if !windows.Acquire("a", 256) || !windows.Acquire("b", 256) || windows.Acquire("c", 1) {
		t.Fatal("expected a job on each of two executors, and no exclusive one beside them")
	}
	windows.Release("a", 256, Finished)
	windows.Release("b", 256, Finished)
	if !windows.Acquire("c", 1) || windows.Acquire("a", 256) || windows.Acquire("b", 1) {
		t.Error("expected the exclusive job to run alone")
	}
}
