package main

import (
	"fmt"
	"strings"
)

// fate is what became of a line.
type fate int

const (
	lineStored fate = iota
	lineUnknown
	lineNotStored
)

// ledger knows the fate of every line so far. It stays small, since reading ends
// with the first chunk that has a line that is not stored.
type ledger struct {
	runs []lineRun
}

// lineRun is lines with one fate, and the blank and skipped ones between them.
type lineRun struct {
	fate        fate
	first, last int
}

func (l *ledger) record(line int, f fate) {
	if n := len(l.runs); n > 0 && l.runs[n-1].fate == f {
		l.runs[n-1].last = line
	} else {
		l.runs = append(l.runs, lineRun{f, line, line})
	}
}

// describe lists the lines by fate, and says how to go on if one flag can do that.
func (l *ledger) describe() string {
	runs := l.runs
	if n := len(runs); n > 0 && runs[n-1].fate == lineNotStored {
		runs = runs[:n-1]
	}
	if len(runs) == 0 {
		return "  No line was stored."
	}
	next := runs[len(runs)-1].last + 1
	spans := map[fate][]string{}
	for _, run := range runs {
		span := fmt.Sprint(run.first)
		if run.last > run.first {
			span += fmt.Sprint("-", run.last)
		}
		spans[run.fate] = append(spans[run.fate], span)
	}
	resumable := len(spans[lineUnknown]) == 0 && len(spans[lineNotStored]) == 0
	spans[lineNotStored] = append(spans[lineNotStored], fmt.Sprint(next, " onward"))

	var report []string
	for f, label := range []string{lineStored: "stored", lineUnknown: "that may or may not be stored", lineNotStored: "not stored"} {
		if list := spans[fate(f)]; len(list) > 0 {
			report = append(report, fmt.Sprintf("  Lines %s: %s", label, strings.Join(list, ", ")))
		}
	}
	if resumable {
		report = append(report, fmt.Sprintf("  To go on, add --from-line %d.", next))
	}
	return strings.Join(report, "\n")
}
