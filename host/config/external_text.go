package config

import (
	"slices"

	"github.com/hostler-dev/hostler/internal/text"
)

// External text comes from file(), env() or --var. A single line of it loses its line
// ending there, since a password may end up in the middle of a URL, a header or a
// command, where that could no longer be told from a newline that was written.

// verbatimArguments get external text with its line ending: payloads keep their bytes,
// for_each may supply a payload, and job.NewKeys needs the bytes that signed stored jobs.
var verbatimArguments = []string{"payload", "payload_text", "for_each", "keys"}

// evaluateArgument evaluates an argument of b that is present.
func (b *block) evaluateArgument(name string) result {
	l := b.loader
	if b.outer == b && slices.Contains(verbatimArguments, name) {
		l.verbatim = true
		defer func() { l.verbatim = false }()
	}
	return l.evaluate(b.body.Attributes[name].Expr, b.each)
}

func (l *loader) trimExternalText(s string) string {
	if l.verbatim {
		return s
	}
	return text.TrimSingleLine(s)
}
