package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/internal/text"
)

func TestClean(t *testing.T) {
	for _, test := range []struct {
		in    string
		limit int
		want  string
	}{
		{"a\tb\r\nc", 100, "a\tb\nc"},
		{"\x1b[1;31mred\x1b[0m", 100, "red"},
		{"\x1b[2J\x00\xff", 100, "\uFFFD[2J\uFFFD\uFFFD"},
		{"exactly", 7, "exactly"},
		{"start" + strings.Repeat("-", 100) + "close", 17, "start [cut] close"},
		{"éééééééééé", 13, "é [cut] é"},
		{"ééé", 3, "é"},
		{"a", 0, ""},
	} {
		if got := text.Clean(test.in, test.limit); got != test.want {
			t.Errorf("Clean(%q, %d) = %q, want %q", test.in, test.limit, got, test.want)
		}
	}
}

func TestLine(t *testing.T) {
	if got, want := text.Line("é 日本\n\x1b[0m\u202e\xff"), `é 日本\n\x1b[0m\u202e`+"\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzTextIsSafe(f *testing.F) {
	f.Add("plain", uint8(3))
	f.Add("\x1b]0;title\a\u0085\xc3 and a good deal more text 🙂", uint8(20))
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		clean := text.Clean(s, int(limit))
		control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if len(clean) > int(limit) || !utf8.ValidString(clean) || strings.ContainsFunc(clean, control) || text.Clean(clean, int(limit)) != clean {
			t.Errorf("Clean gave %q", clean)
		}
		if line := text.Line(s); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("Line gave %q", line)
		}
		if valid := text.Valid(s); !utf8.ValidString(valid) || utf8.ValidString(s) && valid != s {
			t.Errorf("Valid gave %q", valid)
		}
	})
}

func TestSuggest(t *testing.T) {
	known := []string{"worker", "workers", "timeout"}
	for typed, want := range map[string]string{
		"wokers": `; did you mean "workers"?`, "TIMEOUT": `; did you mean "timeout"?`,
		"lease": "", "": "", strings.Repeat("w", 1<<20): "",
	} {
		if got := text.Suggest(typed, known); got != want {
			t.Errorf("Suggest(%.20q) = %q, want %q", typed, got, want)
		}
	}
}
