package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/hostler-dev/hostler/internal/text"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// statusLine shows progress on a line that is rewritten in place, and nothing
// unless it has a terminal.
type statusLine struct {
	terminal *os.File
	shown    bool
	next     time.Time
}

func (s *statusLine) showf(format string, args ...any) {
	const interval = 100 * time.Millisecond
	if s.shown && time.Now().Before(s.next) {
		return
	}
	width, _, err := term.GetSize(int(s.terminal.Fd()))
	if err != nil || width < 2 || os.Getenv("TERM") == "dumb" {
		return
	}
	// A line that wrapped could not be rewritten.
	fmt.Fprintf(s.terminal, "\r%.*s\x1b[K", width-1, text.Line(fmt.Sprintf(format, args...)))
	s.shown, s.next = true, time.Now().Add(interval)
}

func (s *statusLine) clear() {
	if s.shown {
		fmt.Fprint(s.terminal, "\r\x1b[K")
		s.shown = false
	}
}

// canConfirm fails if there is neither --yes nor anyone to ask.
func (a *app) canConfirm() error {
	if !a.yes && !isTerminal(a.stdin) {
		return usagef("this destroys jobs, and there is no terminal to ask on; pass --yes")
	}
	return nil
}

// confirm asks before jobs are destroyed, unless --yes was given.
func (a *app) confirm(ctx context.Context, format string, args ...any) error {
	if err := a.canConfirm(); err != nil || a.yes {
		return err
	}
	if err := a.flush(); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", text.Line(fmt.Sprintf(format, args...)))
	// A read of stdin cannot be cancelled. If it is given up, the process is about to end.
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- answer
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(a.stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
