// Package text makes what users and jobs wrote safe to store and to show.
package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
)

// CutMark stands where text was left out.
const CutMark = "[cut]"

// Valid replaces each run of bytes that is not UTF-8.
func Valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Clean returns s as at most limit bytes of UTF-8 with no control characters but
// newlines and tabs. A longer text loses its middle, since an error starts with
// its cause and a program's output ends with it.
func Clean(s string, limit int) string {
	const gap = " " + CutMark + " "
	s = strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return unicode.ReplacementChar
		}
		return r
	}, withoutColours(s))
	if len(s) <= limit {
		return s
	}
	if limit <= len(gap) {
		return strings.ToValidUTF8(s[:limit], "")
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(s[:half]+gap+s[len(s)-half:], "")
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func withoutColours(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colour.ReplaceAllLiteralString(s, "")
}

// Line returns s as one printable line: whatever a terminal would act on is
// written as a Go escape.
func Line(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			quoted := strconv.QuoteRune(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return b.String()
}

// Suggest returns `; did you mean "name"?` for the known name nearest to a
// mistyped one, or "" if none is near.
func Suggest(typed string, known []string) string {
	const maxEdits = 2
	best, least := "", maxEdits+1
	for _, name := range known {
		if len(typed) > 2*len(name)+maxEdits {
			continue
		}
		if d := levenshtein.Distance(strings.ToLower(typed), strings.ToLower(name), nil); d < least {
			best, least = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
