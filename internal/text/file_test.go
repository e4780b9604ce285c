package text_test

import (
	"testing"

	"github.com/hostler-dev/hostler/internal/text"
)

func TestTrimSingleLine(t *testing.T) {
	for input, expected := range map[string]string{
		"a": "a", "a\n": "a", "a\r": "a", "a\n \n": "a", "\uFEFFa\r\n\r\n": "a", " a \n": " a ", "": "", "\n": "\n", "a\nb\n": "a\nb\n",
	} {
		if actual := text.TrimSingleLine(input); actual != expected {
			t.Errorf("%q: got %q, expected %q", input, actual, expected)
		}
	}
}
