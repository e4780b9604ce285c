package process

import (
	"bytes"
	"slices"

	"github.com/hostler-dev/hostler/sdk"
)

const maxLogLine = 4 << 10

// head keeps one byte more than a result holds, by which the SDK knows to mark it as truncated.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), sdk.MaxResult+1-len(*h))]...)
	return len(data), nil
}

// lines calls handle with each line written to it that is not empty, and with only
// the first limit bytes of a longer one.
type lines struct {
	limit  int
	handle func(line []byte, cut bool)

	line []byte
	cut  bool
}

func (l *lines) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		text, ends := bytes.CutSuffix(part, []byte("\n"))
		room := l.limit - len(l.line)
		l.line, l.cut = append(l.line, text[:min(len(text), room)]...), l.cut || len(text) > room
		if ends {
			l.flush()
		}
	}
	return len(data), nil
}

func (l *lines) flush() {
	if line := bytes.TrimSuffix(l.line, []byte("\r")); len(line) > 0 {
		l.handle(line, l.cut)
	}
	l.line, l.cut = nil, false
}

// truncateLogLine marks a line that exceeds maxLogLine, or that was cut earlier.
func truncateLogLine(line []byte, cut bool) []byte {
	if cut || len(line) > maxLogLine {
		return slices.Concat(line[:min(len(line), maxLogLine)], []byte(sdk.CutMark))
	}
	return line
}
