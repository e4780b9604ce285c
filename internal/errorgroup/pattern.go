// Package errorgroup classifies the error messages of jobs, and picks the part of a
// message that identifies it.
package errorgroup

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// wildcard replaces a number or an id in a pattern.
const wildcard = "*"

// IDLength is the number of hexadecimal digits in a group's id.
const IDLength = 12

// ComputeID returns the id of the group of errors that have this cause and pattern.
func ComputeID(cause, pattern string) string {
	sum := sha256.Sum256([]byte(cause + "\x00" + pattern))
	return hex.EncodeToString(sum[:IDLength/2])
}

// IsID reports whether s has the form of a group's id.
func IsID(s string) bool { return len(s) == IDLength && strings.Trim(s, "0123456789abcdef") == "" }

// ComputePattern replaces each word of message that contains a digit or an "@", or equals
// jobID. It keeps those that classify an error: status and exit codes, and exception types.
func ComputePattern(message, jobID string) string { return maskWords(message, jobID, true) }

// Contains reports whether part is in message, in its pattern, or in its pattern with the
// codes masked too, so that "status *" matches every status.
func Contains(message, jobID, part string) bool {
	return strings.Contains(message, part) || strings.Contains(part, wildcard) &&
		(strings.Contains(maskWords(message, jobID, true), part) || strings.Contains(maskWords(message, jobID, false), part))
}

// token is a word and its context.
type token struct {
	word string
	// before and after are the message on either side of word.
	before, after string
	// previous holds the preceding words, nearest first.
	previous [2]string
}

func maskWords(message, jobID string, keepCodes bool) string {
	// Dots and dashes inside a word keep a UUID or an address whole.
	isSeparator := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '.' && r != '_' && r != '@'
	}
	var pattern strings.Builder
	pattern.Grow(len(message))
	var t token
	for rest := message; rest != ""; {
		end := strings.IndexFunc(rest, isSeparator)
		if end < 0 {
			end = len(rest)
		}
		t.word = strings.TrimRight(rest[:end], "-.")
		t.before, t.after = message[:len(message)-len(rest)], rest[len(t.word):]
		variable := t.word != "" && t.word == jobID || strings.ContainsAny(t.word, "0123456789@")
		if variable && (!keepCodes || !t.isCode() && !t.isTypeName()) {
			pattern.WriteString(wildcard)
		} else {
			pattern.WriteString(t.word)
		}
		if t.word != "" {
			t.previous = [2]string{t.word, t.previous[0]}
		}
		_, separatorBytes := utf8.DecodeRuneInString(rest[end:])
		pattern.WriteString(rest[len(t.word) : end+separatorBytes])
		rest = rest[end+separatorBytes:]
	}
	return pattern.String()
}

// isCode reports whether the word is a status, exit or error code. Lengths are bounded
// so that an identifier such as "voucher code 483920" does not get a group of its own.
func (t *token) isCode() bool {
	const maxCodeLength, maxStatusLength = 5, 3
	digits := strings.TrimPrefix(t.word, "-")
	if len(digits) > maxCodeLength {
		return false
	}
	label, qualifier := strings.ToLower(t.previous[0]), strings.ToLower(t.previous[1])
	if label == "sqlstate" {
		return true
	}
	number, err := strconv.Atoi(digits)
	switch {
	case err != nil:
		return false
	case label == "error":
		// After "error: " comes the message, which may start with any number.
		if !strings.HasSuffix(t.before, ": ") {
			return true
		}
	case hasAnySuffix(label, "errno", "errorcode", "error_code"), label == "code" && qualifier == "error":
		return true
	case hasAnySuffix(label, "code", "status", "signal"), label == "exit", label == "exited", qualifier == "exited":
		return len(digits) <= maxStatusLength
	}
	return len(t.word) == maxStatusLength && number >= 300 && number < 600 && t.isHTTPStatus(number, label, qualifier)
}

var statusVerbs = []string{"got", "received", "responded", "response", "returned", "with"}

func (t *token) isHTTPStatus(status int, label, qualifier string) bool {
	if reason := http.StatusText(status); reason != "" {
		after := strings.TrimLeft(t.after, " :(")
		if slices.Contains(statusVerbs, label) || hasAnyPrefix(after, reason, "Client Error", "Server Error") {
			return true
		}
	}
	// "HTTP 503", "HTTP/1.1 503", and the http executor's "POST https://host: 520".
	_, target, _ := strings.Cut(t.before, " ")
	return label == "http" || label == "httperror" || qualifier == "http" ||
		hasAnyPrefix(target, "http://", "https://") && strings.HasSuffix(target, ": ") && strings.Count(target, " ") == 1
}

// isTypeName reports whether the word is such as "S3UploadError" or "psycopg2.errors.UniqueViolation".
func (t *token) isTypeName() bool {
	if strings.ContainsAny(t.word, "@-") {
		return false
	}
	dot := strings.LastIndexByte(t.word, '.')
	name := t.word[dot+1:]
	qualified := dot > 0 && unicode.IsLower(rune(t.word[0])) && len(name) > 1 &&
		unicode.IsUpper(rune(name[0])) && strings.ContainsFunc(name, unicode.IsLower)
	return qualified || hasAnySuffix(name, "Error", "Exception")
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func hasAnySuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}
