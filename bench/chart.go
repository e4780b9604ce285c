package main

import (
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// bar is one side's drain rate on one store.
type bar struct {
	store  string
	result result
	ours   bool
}

// bars lists each of the charted stores' sides once, ours first.
func (r report) bars() []bar {
	titles := map[string]string{onRedis.name: "Redis", onPostgres.name: "PostgreSQL", onSQLite.name: "SQLite"}
	var bars []bar
	for _, row := range r.Rows {
		title, charted := titles[row.Scenario]
		if !charted || row.Figure != drainFigure || row.Target == "" {
			continue
		}
		if !slices.ContainsFunc(bars, func(b bar) bool { return b.store == title }) {
			bars = append(bars, bar{title, row.Ours, true})
		}
		bars = append(bars, bar{title, row.Peer, false})
	}
	return bars
}

// chart draws the drain rates as horizontal bars on one scale.
func (r report) chart(path string) error {
	const width, left, longest, step, gap = 760, 300, 370, 26, 16
	bars := r.bars()
	var highest float64
	for _, b := range bars {
		highest = max(highest, b.result.Median)
	}
	var body strings.Builder
	y := 2 * gap
	for _, b := range bars {
		colour := "#9aa4b2"
		if b.ours {
			y, colour = y+gap, "#2563eb"
			fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y+14, b.store)
		}
		length := longest * b.result.Median / highest
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+14, html.EscapeString(b.result.Name))
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="19" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&body, `<text x="%.1f" y="%d">%s</text>`+"\n", left+length+6, y+14, amount(b.result.Median, perSecond))
		y += step
	}
	return os.WriteFile(path, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" font-family="sans-serif" font-size="13" fill="#1f2937">
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">No-op jobs finished each second, on %d cores</text>
%s</svg>
`, width, y+gap, r.CPUs, &body), 0o644)
}
