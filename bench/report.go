package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

type report struct {
	Platform string  `json:"platform"`
	CPUs     int     `json:"cpus"`
	Rounds   int     `json:"rounds"`
	Scale    float64 `json:"scale"`
	Rows     []row   `json:"rows"`
}

type row struct {
	Scenario string  `json:"scenario"`
	Figure   string  `json:"figure"`
	Unit     string  `json:"unit"`
	Ours     result  `json:"ours"`
	Peer     result  `json:"peer,omitzero"`
	Ratio    float64 `json:"ratio,omitzero"`
	Target   string  `json:"target,omitzero"`
	Verdict  string  `json:"verdict,omitzero"`
}

type result struct {
	Name   string    `json:"name"`
	Jobs   int       `json:"jobs"`
	Median float64   `json:"median"`
	Rounds []float64 `json:"rounds"`
}

func newReport(o options) report {
	return report{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPUs: runtime.NumCPU(), Rounds: o.rounds, Scale: o.scale}
}

func (s scenario) rows(ours, peers []*entrant) []row {
	var rows []row
	for _, e := range ours {
		seen := map[string]bool{}
		for _, r := range e.readings {
			if !seen[r.figure] {
				seen[r.figure] = true
				rows = append(rows, s.compare(e, r, peers)...)
			}
		}
	}
	return rows
}

// compare makes a row for each peer that has r's figure, or one alone if none has.
func (s scenario) compare(e *entrant, r reading, peers []*entrant) []row {
	alone := row{Scenario: s.name, Figure: r.figure, Unit: r.unit, Ours: e.result(r.figure)}
	var rows []row
	for _, peer := range peers {
		row := alone
		if row.Peer = peer.result(r.figure); row.Peer.Rounds == nil {
			continue
		}
		row.Ratio = row.Ours.Median / row.Peer.Median
		switch target := peer.targets[r.figure]; {
		case target == 0 || e.aside:
		case r.unit == perSecond:
			row.judge(fmt.Sprintf("≥ %gx", target), row.Ratio >= target)
		default:
			row.judge(fmt.Sprintf("≤ %gx", target), row.Ratio <= target)
		}
		rows = append(rows, row)
	}
	if rows != nil {
		return rows
	}
	if s.under > 0 {
		alone.judge(fmt.Sprintf("< %g %s", s.under, r.unit), alone.Ours.Median < s.under)
	}
	return []row{alone}
}

func (r *row) judge(target string, met bool) {
	r.Target, r.Verdict = target, "missed"
	if met {
		r.Verdict = "met"
	}
}

func (e *entrant) result(figure string) result {
	rounds := values(e.readings, figure)
	return result{Name: e.label(), Jobs: e.jobs, Median: median(rounds), Rounds: rounds}
}

func values(readings []reading, figure string) []float64 {
	var found []float64
	for _, r := range readings {
		if r.figure == figure {
			found = append(found, r.value)
		}
	}
	return found
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func amount(value float64, unit string) string {
	if unit != perSecond {
		unit = " " + unit
	}
	if value >= 100 {
		return humanize.Comma(int64(math.Round(value))) + unit
	}
	return fmt.Sprintf("%.3g%s", value, unit)
}

func (r report) print(w io.Writer) {
	fmt.Fprintf(w, "%s, %d CPUs. Medians; rounds: %d; scale: %g.\n\n", r.Platform, r.CPUs, r.Rounds, r.Scale)
	if r.Rounds < 3 || r.Scale != 1 {
		fmt.Fprint(w, "This was a trial run. The targets are for three rounds or more at scale 1.\n\n")
	}
	fmt.Fprintln(w, "| Scenario | Figure | Ours | Median | Beside | Its median | Ratio | Target | |")
	fmt.Fprintln(w, "|---|---|---|--:|---|--:|--:|---|---|")
	for _, row := range r.Rows {
		var theirs, ratio string
		if row.Peer.Name != "" {
			theirs, ratio = amount(row.Peer.Median, row.Unit), fmt.Sprintf("%.2fx", row.Ratio)
		}
		cells := []string{row.Scenario, row.Figure, row.Ours.Name, amount(row.Ours.Median, row.Unit),
			row.Peer.Name, theirs, ratio, row.Target, row.Verdict}
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
}

func (r report) save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

func printScenarios(w io.Writer, all []scenario) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tSCENARIO\tJOBS\tMEASURES")
	for _, s := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.group, s.name, humanize.Comma(int64(s.jobs)), s.about)
	}
	return table.Flush()
}
