package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

func (a *app) jobsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show QUEUE ID",
		Short:             "Show one job, with its errors, logs and result",
		Example:           "  hostler jobs show images invoice-42",
		Args:              needs("QUEUE", "ID"),
		ValidArgsFunction: a.completeQueue,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withQueue(cmd, args[0], func(ctx context.Context, c *connection) error {
				info, err := c.Job(ctx, args[0], args[1])
				if errors.Is(err, client.ErrNotFound) {
					return fmt.Errorf("%w; one that succeeded stays only with keep_done or --keep", err)
				} else if err != nil {
					return err
				}
				if a.json {
					return a.printJSON(info)
				}
				a.showJob(&info)
				a.showHistory(&info)
				return nil
			})
		},
	}
}

// field prints a labelled value unless it is empty, with its later lines indented.
func (a *app) field(label, value string) {
	const width = 14
	if value = strings.TrimRight(value, "\n"); value != "" {
		a.printf("%-*s%s", width, label, strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", width)))
	}
}

func (a *app) showJob(info *job.Info) {
	a.field("id", info.ID)
	a.field("queue", info.Queue)
	a.field("state", string(info.State))
	a.field("kind", info.Kind)
	a.field("unique", info.Unique)
	for _, key := range slices.Sorted(maps.Keys(info.Meta)) {
		a.field("meta", key+"="+info.Meta[key])
	}
	a.field("priority", unlessZero(info.Priority))
	a.field("timeout", unlessZero(info.Timeout))
	a.field("keep", unlessZero(info.Keep))
	if info.Backoff != nil {
		a.field("backoff", describeBackoff(info.Backoff))
	}
	a.field("enqueued", formatTime(info.Enqueued))
	a.field("expires", formatTime(info.Expires))
	a.field(whenLabels[info.State], formatTime(info.When))
	a.field("payload", showBytes(info.Payload))
	if info.BodyDropped {
		a.field("payload", "(not kept)")
	}
	a.field("unreadable", info.Unreadable)
	a.field("stored bytes", showBytes(info.RawBody))
}

func (a *app) showHistory(info *job.Info) {
	s := &info.Status
	attempts := strconv.Itoa(s.Attempts)
	if info.MaxAttempts == job.Unlimited {
		attempts += ", with no limit"
	} else if info.MaxAttempts > 0 {
		attempts += " of " + strconv.Itoa(info.MaxAttempts)
	}
	a.field("attempts", attempts)
	a.field("lost leases", unlessZero(s.Lost))
	if info.State != job.Running { // an isolated run is stored as lost while it lasts
		a.field("lost in a row", unlessZero(s.ConsecutiveLost))
	}
	a.field("interruptions", unlessZero(s.Interruptions))
	a.field("revived", formatTime(s.Revived))
	a.field("started", formatTime(s.Started))
	a.field("finished", formatTime(s.Finished))
	a.field("host", s.Host)
	if p := s.Progress; p != nil {
		a.field("progress", strings.TrimSpace(fmt.Sprintf("%.0f%% %s", 100*p.Fraction, p.Message)))
	}
	for _, f := range s.Errors {
		a.field("error", fmt.Sprintf("attempt %d, %s, %s\n%s", f.Attempt, f.Cause, formatTime(f.At), f.Message))
	}
	for _, line := range s.Logs {
		a.field("log", line.At.Local().Format(time.TimeOnly)+" "+line.Text)
	}
	a.field("result", showBytes(s.Result))
	if s.ResultTruncated {
		a.field("truncated", "the job produced more output than this result holds")
	}
}

func unlessZero[T int | time.Duration](value T) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprint(value)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%s)", t.Local().Format(time.RFC3339), formatWhen(t))
}

func describeBackoff(b *job.Backoff) string {
	if len(b.Delays) > 0 {
		return fmt.Sprintf("%v, jitter %g", b.Delays, b.Jitter)
	}
	return fmt.Sprintf("from %s by a factor of %g to %s, jitter %g", b.Initial, b.Factor, b.Max, b.Jitter)
}

// showBytes gives as much of data as a person would read.
func showBytes(data []byte) string {
	const most = 4 << 10
	switch {
	case !utf8.Valid(data):
		return fmt.Sprintf("(%s, not text; --json has them)", counted(len(data), "byte"))
	case len(data) > most:
		return fmt.Sprintf("%s %s\n(%s; --json has them all)", strings.ToValidUTF8(string(data[:most]), ""), text.CutMark, counted(len(data), "byte"))
	}
	return string(data)
}
