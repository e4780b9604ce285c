package errorgroup

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// headlineWidth and detailWidth are in characters.
	headlineWidth = 120
	detailWidth   = 80
	// maxDetails bounds what [ComputeHeadlines] appends to one headline.
	maxDetails = 3

	ellipsis        = "..."
	tracebackHeader = "Traceback (most recent call last):"
)

var (
	// commandPrefix is what the process executor puts before a command's output.
	commandPrefix = regexp.MustCompile(`^command [^:\n]*:\s`)
	// exceptionLine matches an unindented line such as "TypeError: x", "Error [ERR_X]: x",
	// "PHP Fatal error: x", "panic: x" or "x (RuntimeError)".
	exceptionLine = regexp.MustCompile(`(?i)^(\S.*)?((error|exception|panic|fatal)( \[\w+\])?:(\s|$)|(error|exception)\)?$)`)
)

// ComputeHeadline returns one short line that identifies message: the exception of a
// stack trace, or else the last line of a command's output or the first line of any other.
func ComputeHeadline(message string) string {
	prefix := commandPrefix.FindString(message)
	output := strings.TrimSpace(message[len(prefix):])
	lines := strings.Split(output, "\n")
	line := findException(lines)
	switch {
	case line != "":
	case prefix != "":
		line = lines[len(lines)-1]
	default:
		line = lines[0]
	}
	return truncateLine(prefix+line, headlineWidth)
}

// findException returns the last line that names an exception, or "".
func findException(lines []string) string {
	// Python's exception is the first unindented line after the last header, whatever its name.
	for i, line := range slices.Backward(lines) {
		if strings.HasSuffix(line, tracebackHeader) {
			for _, candidate := range lines[i+1:] {
				if candidate != "" && candidate[0] != ' ' && candidate[0] != '\t' {
					return candidate
				}
			}
			break
		}
	}
	for _, line := range slices.Backward(lines) {
		if exceptionLine.MatchString(line) {
			return line
		}
	}
	return ""
}

// Group is the input of [ComputeHeadlines].
type Group struct {
	Cause, Pattern string
	// Message is Pattern, or the message if all errors of the group have the same one.
	Message string
}

// ComputeHeadlines returns a headline for each of groups. Where two of one cause would look
// alike, it appends to each the part of its pattern at which they differ.
func ComputeHeadlines(groups []Group) []string {
	headlines := make([]string, len(groups))
	similar := map[[2]string][]int{}
	for i, g := range groups {
		headlines[i] = ComputeHeadline(g.Message)
		key := [2]string{g.Cause, ComputePattern(headlines[i], "")}
		similar[key] = append(similar[key], i)
	}
	for _, indexes := range similar {
		appendDetails(groups, headlines, indexes, maxDetails)
	}
	return headlines
}

// appendDetails distinguishes the groups at indexes, with at most depth details each.
func appendDetails(groups []Group, headlines []string, indexes []int, depth int) {
	if len(indexes) < 2 || depth == 0 {
		return
	}
	commonPrefix := groups[indexes[0]].Pattern
	for _, i := range indexes {
		commonPrefix = commonPrefix[:measureCommonPrefix(commonPrefix, groups[i].Pattern)]
	}
	byDetail := map[string][]int{}
	for _, i := range indexes {
		detail := extractDetail(groups[i].Pattern, len(commonPrefix))
		if detail != "" {
			headlines[i] += " | " + detail
		}
		byDetail[detail] = append(byDetail[detail], i)
	}
	if len(byDetail) > 1 {
		for _, remaining := range byDetail {
			appendDetails(groups, headlines, remaining, depth-1)
		}
	}
}

func measureCommonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// extractDetail returns the line of pattern at the byte offset, shortened around that offset.
func extractDetail(pattern string, offset int) string {
	if offset == len(pattern) {
		return ""
	}
	if pattern[offset] == '\n' {
		offset++
	}
	lineStart := strings.LastIndexByte(pattern[:offset], '\n') + 1
	start := max(lineStart, offset-detailWidth*2/3)
	for start > lineStart && !utf8.RuneStart(pattern[start]) {
		start--
	}
	line, _, _ := strings.Cut(pattern[start:], "\n")
	if start > lineStart {
		line = ellipsis + line
	}
	return truncateLine(line, detailWidth)
}

// truncateLine collapses white space, and returns at most width characters.
func truncateLine(line string, width int) string {
	runes := []rune(strings.Join(strings.Fields(line), " "))
	if len(runes) <= width {
		return string(runes)
	}
	return string(runes[:width-len(ellipsis)]) + ellipsis
}
