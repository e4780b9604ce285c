package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/hostler-dev/hostler/job"
)

// readAll describes each line that a reader takes or stops at.
func readAll(source io.Reader) (lines []string) {
	reader := Reader{Source: source, Complete: func(*job.Job) error { return nil }, Emit: func(c Chunk) bool {
		for i, j := range c.Jobs {
			lines = append(lines, fmt.Sprintf("%d %s", c.Lines[i], j.Payload))
		}
		if c.Stop != nil {
			lines = append(lines, fmt.Sprintf("%d: %v", c.Stop.Line, c.Stop.Err))
		}
		return true
	}}
	reader.Run()
	return lines
}

func TestLinesAreReadAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"payload\":\"é\"}\n\n{\"payload\":2}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, input := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"no final newline": strings.TrimSpace(clean), "spaces": strings.ReplaceAll(clean, "\n", " \t\n"),
		"joined": strings.ReplaceAll(clean, "{", "\uFEFF{"),
	} {
		if got := readAll(strings.NewReader(input)); !slices.Equal(got, []string{`1 "é"`, "3 2"}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestReadingStopsAtAnEndlessLineOrAFailure(t *testing.T) {
	for want, rest := range map[string]io.Reader{errLineTooLong.Error(): endless{}, "broken": iotest.ErrReader(errors.New("broken"))} {
		got := readAll(io.MultiReader(strings.NewReader("{\"payload\":1}\n{}"), rest))
		if !slices.Equal(got, []string{"1 1", "2: " + want}) {
			t.Errorf("got %q", got)
		}
	}
}

func FuzzLinesDoNotDependOnHowTheyArrive(f *testing.F) {
	for _, seed := range []string{"{}\n{\"payload\":[1]}", "\uFEFF{}\r\n\r\n{", "\xff\xfe{\x00}\x00\n\x00", "{}\n\xe9\n{}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, trickled := readAll(bytes.NewReader(input)), readAll(iotest.OneByteReader(bytes.NewReader(input)))
		if !slices.Equal(whole, trickled) {
			t.Errorf("got %q at once and %q byte by byte", whole, trickled)
		}
	})
}
