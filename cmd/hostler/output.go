package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/text"
)

// flush sends what is waiting for stdout.
func (a *app) flush() error {
	a.status.clear()
	if err := a.stdout.Flush(); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	return nil
}

// printf writes a result to stdout, as printable lines.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.stdout, printable(fmt.Sprintf(format, args...)))
}

// notef writes a remark to stderr, as printable lines.
func (a *app) notef(format string, args ...any) {
	_ = a.flush() // a failure stays, and is reported when the command ends
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// printable escapes all that a terminal would act on, except line feeds and tabs.
func printable(s string) string {
	var b strings.Builder
	for {
		i := strings.IndexAny(s, "\n\t")
		if i < 0 {
			return b.String() + text.Line(s)
		}
		b.WriteString(text.Line(s[:i]) + s[i:i+1])
		s = s[i+1:]
	}
}

// jsonAppender is a value that writes its own JSON, to keep a payload exact.
type jsonAppender interface{ AppendJSON([]byte) []byte }

// printJSON writes value as one line.
func (a *app) printJSON(value any) error {
	line := a.stdout.AvailableBuffer()
	if exact, ok := value.(jsonAppender); ok {
		line = exact.AppendJSON(line)
	} else {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return err
		}
		line = appendEscaped(line, strings.TrimSuffix(encoded.String(), "\n"))
	}
	_, err := a.stdout.Write(append(line, '\n'))
	return err
}

// appendEscaped also escapes the controls past ASCII, which encoding/json leaves alone.
func appendEscaped(dst []byte, encoded string) []byte {
	for _, r := range encoded {
		if unicode.IsGraphic(r) {
			dst = append(dst, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}

// printResult writes value with --json, and otherwise the sentence.
func (a *app) printResult(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	a.printf(format, args...)
	return nil
}

// table prints values as aligned rows, or with --json as a line each.
type table[T any] struct {
	app     *app
	columns []string
	cells   func(T) []string
	aligned *tabwriter.Writer
	rows    int
}

// newTable takes the headings, and how to get a value's cells. Call flush at the end.
func newTable[T any](a *app, columns []string, cells func(T) []string) *table[T] {
	return &table[T]{app: a, columns: columns, cells: cells, aligned: tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)}
}

// printTable prints a whole table.
func printTable[T any](a *app, values []T, columns []string, cells func(T) []string) error {
	t := newTable(a, columns, cells)
	for _, value := range values {
		if err := t.add(value); err != nil {
			return err
		}
	}
	return t.flush()
}

func (t *table[T]) add(value T) error {
	// Aligning a block of rows at a time keeps memory flat.
	const block = 1000
	t.rows++
	if t.app.json {
		return t.app.printJSON(value)
	}
	if t.rows == 1 {
		fmt.Fprintln(t.aligned, strings.Join(t.columns, "\t"))
	}
	cells := t.cells(value)
	for i, cell := range cells {
		if cells[i] = text.Line(cell); cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(t.aligned, strings.Join(cells, "\t"))
	if t.rows%block == 0 {
		return t.flush()
	}
	return nil
}

func (t *table[T]) flush() error { return t.aligned.Flush() }

// unknown is the cell for what a backend cannot tell.
const unknown = "?"

func formatCount(n client.Count) string {
	if !n.Known() {
		return unknown
	}
	return fmt.Sprint(int64(n))
}

// counted is a number with its noun, such as "1 job" or "2,500 jobs".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// formatAge shows a duration in at most two units.
func formatAge(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return d.Truncate(time.Second).String()
}

// formatWhen shows a time as its distance from now, and the zero time as nothing.
func formatWhen(t time.Time) string {
	switch until := time.Until(t); {
	case t.IsZero():
		return ""
	case until >= time.Second:
		return "in " + formatAge(until)
	default:
		return formatAge(max(-until, 0)) + " ago"
	}
}

// brief is the start of s on one line, to fit a cell of about width characters.
func brief(s string, width int) string {
	// Only so much can show, however long s is.
	head := s[:min(len(s), 16*width)]
	runes := []rune(strings.Join(strings.Fields(head), " "))
	if len(runes) <= width && len(head) == len(s) {
		return string(runes)
	}
	return string(runes[:min(len(runes), width-3)]) + "..."
}
