package config

import (
	"bytes"
	"math"
	"regexp"
	"sort"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Shells and programs such as curl use ${...} and %{...} too, and HCL's errors for those
// do not say that HCL evaluated them.

const (
	interpolationHint = `HCL evaluates ${...} in strings: write $${...} to keep it as text, as for a shell`
	directiveHint     = `HCL evaluates %{...} in strings: write %%{...} to keep it as text`
)

// templateSequence is a ${...} or %{...}. One that is not closed extends past the end of the file.
type templateSequence struct {
	hcl.Range
	hint string
}

// findTemplateSequences returns the outermost sequences of tokens.
func findTemplateSequences(tokens hclsyntax.Tokens) []templateSequence {
	var sequences []templateSequence
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > 1 {
				continue
			}
			sequence := templateSequence{Range: token.Range, hint: interpolationHint}
			sequence.End.Byte = math.MaxInt
			if token.Type == hclsyntax.TokenTemplateControl {
				sequence.hint = directiveHint
			}
			sequences = append(sequences, sequence)
		case hclsyntax.TokenComment:
			// In ${#names[@]} or ${PATH//:/ }, a comment starts and hides the closing brace.
			if depth > 0 && bytes.ContainsRune(token.Bytes, '}') {
				return sequences
			}
		case hclsyntax.TokenTemplateSeqEnd:
			if depth--; depth == 0 {
				sequences[len(sequences)-1].End = token.Range.End
			}
		}
	}
	return sequences
}

func (s *templateSequence) isClosed() bool { return s.End.Byte != math.MaxInt }

// findEnclosingSequence returns the sequence that contains at, or nil.
func (l *loader) findEnclosingSequence(at hcl.Range) *templateSequence {
	sequences := l.templateSequences[at.Filename]
	index := sort.Search(len(sequences), func(i int) bool { return sequences[i].End.Byte > at.Start.Byte })
	if index == len(sequences) || !sequences[index].ContainsOffset(at.Start.Byte) {
		return nil
	}
	return &sequences[index]
}

var positionalParameter = regexp.MustCompile(`^\$\{[0-9]+\}$`)

// checkPositionalParameters rejects a shell's or a regular expression's ${1}, which HCL
// would turn into the digit without an error.
func (l *loader) checkPositionalParameters(filename string, data []byte) {
	for _, sequence := range l.templateSequences[filename] {
		if sequence.isClosed() && positionalParameter.Match(sequence.SliceBytes(data)) {
			l.report(sequence.Range, "this interpolates a constant number; %s", sequence.hint)
		}
	}
}

// checkHeredocMarkers reports a "<<" that does not start a heredoc, after which HCL would
// parse the heredoc's text as arguments.
func (l *loader) checkHeredocMarkers(tokens hclsyntax.Tokens) bool {
	for index := 1; index < len(tokens); index++ {
		first, second := tokens[index-1], tokens[index]
		if first.Type == hclsyntax.TokenLessThan && second.Type == hclsyntax.TokenLessThan && l.findEnclosingSequence(first.Range) == nil {
			l.report(first.Range, "a heredoc starts with <<NAME at the very end of a line: remove any quotes, spaces or comment around NAME")
			return false
		}
	}
	return true
}
