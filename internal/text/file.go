package text

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ByteOrderMark starts the text files that some editors save.
const ByteOrderMark = "\uFEFF"

var lineEndingReplacer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeFile returns the text of a file without a byte order mark and with LF line
// endings, so that it does not depend on the editor that saved it.
func DecodeFile(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return []byte(lineEndingReplacer.Replace(string(data))), err
}

// TrimSingleLine removes the byte order mark, the line ending and the blank lines that a
// value, such as a password, gets from a file. It returns s unchanged if s has a second
// line that is not blank, because text such as a PEM block needs its final newline.
func TrimSingleLine(s string) string {
	line := strings.TrimPrefix(s, ByteOrderMark)
	end := strings.IndexAny(line, "\r\n")
	if end < 0 {
		return line
	}
	if end == 0 || strings.TrimSpace(line[end:]) != "" {
		return s
	}
	return line[:end]
}
