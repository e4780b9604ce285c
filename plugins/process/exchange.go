package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/sdk"
)

// labelledReplyDelay is how long a tentative reply that reads like a log line waits for the
// real one. A command that reads stdin asynchronously gives no other sign of being busy.
const labelledReplyDelay = time.Second

var idlePollInterval = backoff.Policy{Initial: 100 * time.Microsecond, Max: 20 * time.Millisecond}

// errJobUnread marks the exit of a command that had not read the job's line.
var errJobUnread = errors.New("no reply, and the job's line was not read")

// exchange is one job's request to a persistent command, up to its reply.
type exchange struct {
	job *sdk.Job
	// changed is notified when reply or tentative is set.
	changed notify.Signal

	mu    sync.Mutex
	reply *reply
	// tentative is the latest reply that followed other text on its line.
	tentative *tentativeReply
	// unknownKey is that of the latest line that had the job's id but was not a reply.
	unknownKey string
	finished   bool
}

// tentativeReply may be the reply after output that lacked a newline, as in `...{"id":"a"}`,
// or a log line, as in `started {"id":"a"}`. It counts only if no other reply has come by
// the time the command reads stdin again or exits with code 0.
type tentativeReply struct {
	parsedLine
	line       []byte
	acceptTime time.Time
	// afterCancel is set if the line came after the job was cancelled.
	afterCancel bool
}

// consumeLine reports whether line is, or may be, the reply. Otherwise it is for the log.
func (x *exchange) consumeLine(line []byte, cut, cancelled bool) bool {
	parsed := parseLine(line, cut, x.job.ID)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.finished || x.reply != nil {
		return false
	}
	if parsed.reply == nil {
		x.unknownKey = cmp.Or(parsed.unknownKey, x.unknownKey)
		return false
	}
	x.logTentativeLocked()
	if len(parsed.prefix) == 0 {
		x.reply = parsed.reply
	} else {
		x.tentative = &tentativeReply{parsedLine: parsed, line: line, afterCancel: cancelled}
		if hasLabel := bytes.ContainsAny(parsed.prefix[len(parsed.prefix)-1:], " \t:="); hasLabel && parsed.reply.output == nil {
			x.tentative.acceptTime = time.Now().Add(labelledReplyDelay)
		}
	}
	x.changed.Notify()
	return true
}

func (x *exchange) logTentativeLocked() {
	if x.tentative != nil {
		x.job.Logf("%s", truncateLogLine(x.tentative.line, false))
		x.tentative = nil
	}
}

// getReply returns the reply, or else the tentative one if accept returns true for it, or else nil.
func (x *exchange) getReply(accept func(*tentativeReply) bool) (r *reply, hasTentative bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.tentative != nil && accept(x.tentative) {
		x.job.Logf("%s", truncateLogLine(x.tentative.prefix, false))
		x.reply, x.tentative = x.tentative.reply, nil
	}
	return x.reply, x.tentative != nil
}

// finishExchange makes all later lines go to the log, and returns unknownKey.
func (x *exchange) finishExchange() (unknownKey string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.logTentativeLocked()
	x.finished = true
	return x.unknownKey
}

// runJob sends a job's line and waits for the reply. It returns an error if the command
// exits without one. When ctx ends the command gets SIGTERM, and may still reply.
func (r *resident) runJob(ctx context.Context, job *sdk.Job, line []byte) (*reply, error) {
	x := &exchange{job: job, changed: notify.NewSignal()}
	r.tail.beginJob(job)
	defer r.tail.endJob()
	r.exchange.Store(x)
	defer r.exchange.Store(nil)
	// Closing stdin frees a write that is stuck, and wakes a command that catches SIGTERM.
	defer context.AfterFunc(ctx, func() {
		r.cancelled.Store(true)
		r.child.terminate()
		r.stdin.Close()
	})()
	r.write(line)

	response, probed := r.waitForReply(x)
	unknownKey := x.finishExchange()
	if response != nil {
		return response, nil
	}
	exit := r.getExitError()
	switch {
	case !probed && !r.cancelled.Load() && readable(r.unread):
		return nil, fmt.Errorf("%w: %w", errJobUnread, exit)
	case unknownKey != "":
		return nil, fmt.Errorf("no reply (a line with the job's id was logged, since it has the unknown key %.40q): %w", unknownKey, exit)
	}
	return nil, fmt.Errorf("no reply: %w", exit)
}

// waitForReply returns nil if the command exits without a reply. To learn whether a command
// with a tentative reply is reading stdin again, it writes a space there, and sets probed.
func (r *resident) waitForReply(x *exchange) (response *reply, probed bool) {
	var pollTimer <-chan time.Time
	for pollCount := 1; ; pollCount++ {
		select {
		case <-x.changed:
		case <-pollTimer:
		case <-r.exited:
			succeeded := r.waitError == nil && r.child.status.ExitStatus() == 0
			response, _ = x.getReply(func(t *tentativeReply) bool { return succeeded && t.afterCancel == r.cancelled.Load() })
			return response, probed
		}
		// The order matters: what the command wrote before it read the probe must have been parsed.
		isIdle := probed && r.isInputConsumed() && r.child.output.isStdoutConsumed() && !r.cancelled.Load()
		response, hasTentative := x.getReply(func(t *tentativeReply) bool { return isIdle && time.Now().After(t.acceptTime) })
		if response != nil {
			return response, probed
		}
		if hasTentative && !probed && r.isInputConsumed() {
			r.write([]byte(" "))
			probed = true
		}
		pollTimer = time.After(idlePollInterval.Delay(pollCount))
	}
}
