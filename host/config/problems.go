package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/hostler-dev/hostler/internal/text"
)

// Problem is one mistake in a configuration.
type Problem struct {
	// Range has no line if the mistake is a whole file's, and no file name if it is
	// in the options.
	Range   hcl.Range
	Message string
}

// String returns one printable line, which starts with the place.
func (p Problem) String() string {
	if p.Range.Filename == "" {
		return text.Line(p.Message)
	}
	return text.Line(place(p.Range) + ": " + p.Message)
}

func place(r hcl.Range) string {
	if r.Start.Line == 0 {
		return r.Filename
	}
	return fmt.Sprintf("%s:%d:%d", r.Filename, r.Start.Line, r.Start.Column)
}

// Problems is the error for a wrong configuration.
type Problems struct {
	// List is in the order of the files.
	List []Problem
	// cause is why a file could not be read.
	cause error
}

// Unwrap returns why a file could not be read, if that is the problem.
func (p *Problems) Unwrap() error { return p.cause }

// Error returns every problem, one a line.
func (p *Problems) Error() string {
	lines := make([]string, len(p.List))
	for i, problem := range p.List {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func (p *Problems) addf(at hcl.Range, format string, args ...any) {
	p.List = append(p.List, Problem{Range: at, Message: fmt.Sprintf(format, args...)})
}

// err returns the problems in order and without repeats, or nil if there are none.
func (p *Problems) err() error {
	if len(p.List) == 0 {
		return nil
	}
	slices.SortStableFunc(p.List, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Range.Filename, b.Range.Filename), cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte))
	})
	p.List = distinct(p.List)
	return p
}

func distinct(problems []Problem) []Problem {
	seen := map[Problem]bool{}
	return slices.DeleteFunc(problems, func(problem Problem) bool {
		repeated := seen[problem]
		seen[problem] = true
		return repeated
	})
}
