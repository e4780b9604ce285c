package job

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/internal/text"
)

// listKeyForms returns the byte strings that count as key, starting with the one that signs.
//
// One key file yields different bytes through $(cat), os.ReadFile and HCL's file(), and
// after an editor has saved it. So a text key verifies with or without a byte order mark
// and a final line ending. A key in one of those forms signs as it is, since a host of an
// earlier version verifies only those bytes. Any other text signs in its clean form, and
// also verifies what its own bytes signed.
func listKeyForms(key string) []string {
	clean, isText := cleanTextKey(key)
	if !isText || len(clean) < MinKeySize {
		return []string{key}
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	// $(cat) removes the LF of a final CRLF, and keeps the CR.
	forms := slices.Compact([]string{clean, crlf, clean + "\n", crlf + "\r\n", crlf + "\r"})
	for _, form := range forms {
		forms = append(forms, text.ByteOrderMark+form)
	}
	index := slices.Index(forms, key)
	if index < 0 {
		return append(forms, key, strings.TrimRight(key, "\n"))
	}
	return slices.Concat([]string{key}, forms[:index], forms[index+1:])
}

// cleanTextKey returns key without a byte order mark and surrounding white space.
func cleanTextKey(key string) (clean string, isText bool) {
	decoded, err := text.DecodeFile([]byte(key))
	clean = strings.Trim(string(decoded), " \t\n")
	isUTF8 := utf8.ValidString(key)
	return clean, err == nil && !strings.ContainsFunc(clean, func(r rune) bool {
		// Random bytes that start as UTF-16 does decode without error, but not to ASCII.
		return unicode.IsControl(r) && r != '\n' && r != '\t' || !isUTF8 && r > unicode.MaxASCII
	})
}
