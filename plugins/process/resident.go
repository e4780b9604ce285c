package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/internal/resource"
	"github.com/hostler-dev/hostler/sdk"
)

const (
	bootPoll = 2 * time.Millisecond
	// stopWait is how long a command has to exit at the end of its input, before SIGTERM.
	stopWait = time.Second
	// bootFailureDelay puts off a job for which the command could not be started again.
	bootFailureDelay = time.Second
)

// resident is a persistent command, which takes one job at a time.
type resident struct {
	child *child
	stdin *os.File
	// unread is the command's end of stdin, kept to see whether it has taken its input.
	unread  int
	writing sync.WaitGroup
	// isWriting is set until the latest line is in the pipe whole.
	isWriting atomic.Bool

	// exchange is that of the running job, or nil.
	exchange atomic.Pointer[exchange]
	tail     outputTail

	cancelled atomic.Bool
	// exited is closed once the command has exited and all output is read.
	exited chan struct{}
	// waitError is set if the exit status could not be read.
	waitError error
}

// askResident runs a job on the persistent command.
func (e *executor) askResident(ctx context.Context, job *sdk.Job, shutdown *shutdownDetector) ([]byte, error) {
	line := requestLine(job)
	response, err := e.resident.runJob(ctx, job, line)
	// A command may exit between jobs, as many do to shed memory. It has then left
	// this job's line unread, and the job is not to blame.
	if errors.Is(err, errJobUnread) && ctx.Err() == nil {
		if e.resident.child.leftChildren() {
			job.Retire()
		}
		next, bootErr := boot(ctx, e.base)
		if bootErr != nil {
			job.Logf("%v", bootErr)
			job.Retire()
			if resource.IsExhausted(bootErr) {
				return nil, bootErr
			}
			return nil, sdk.Snooze(bootFailureDelay)
		}
		e.resident.stop()
		e.resident = next
		response, err = next.runJob(ctx, job, line)
	}
	if err == nil {
		err = response.malformed
	}
	if err != nil || ctx.Err() != nil {
		job.Retire()
	}
	if err != nil {
		return nil, err
	}
	output, err := response.apply(job)
	if response.isRetryableFailure() && shutdown.isReplyInterrupted(ctx) {
		err = sdk.Interrupted(err)
	}
	return output, err
}

// boot starts the command and waits until it first reads its input, so that booting
// takes none of a job's time and a failure to boot none of its attempts. What it is
// given to read is a space, which JSON allows before the first job.
func boot(ctx context.Context, cmd command) (*resident, error) {
	unread, stdin, err := pipe()
	if err != nil {
		return nil, err
	}
	r := &resident{stdin: interruptible(stdin), unread: unread, exited: make(chan struct{})}
	r.write([]byte(" "))
	stdout, stderr := &lines{limit: maxReply, handle: r.readReply}, &lines{limit: maxLogLine, handle: r.log}
	recordedStdout, recordedStderr := r.tail.teeStreams(stdout, stderr)
	if r.child, err = start(cmd, unread, recordedStdout, recordedStderr); err != nil {
		return nil, errors.Join(err, r.stdin.Close(), unix.Close(unread))
	}
	go r.watch(stdout, stderr)

	ticker := time.NewTicker(bootPoll)
	defer ticker.Stop()
	for readable(unread) {
		select {
		case <-ticker.C:
			continue
		case <-r.exited:
			err = r.getExitError()
		case <-ctx.Done():
			err = ctx.Err()
		}
		r.stop()
		return nil, fmt.Errorf("boot the persistent command: %w", err)
	}
	return r, nil
}

func (r *resident) watch(stdout, stderr *lines) {
	defer close(r.exited)
	_, r.waitError = r.child.wait(r.cancelled.Load)
	stdout.flush()
	stderr.flush()
}

// getExitError may be called once exited is closed.
func (r *resident) getExitError() error {
	if r.waitError != nil {
		return r.waitError
	}
	return &exitError{status: r.child.status, tail: r.tail.String()}
}

// write does not wait for the command to read. A failure shows as its exit.
func (r *resident) write(line []byte) {
	r.writing.Wait()
	start := min(len(line), smallWrite)
	_, _ = r.stdin.Write(line[:start])
	if start < len(line) {
		r.isWriting.Store(true)
		r.writing.Go(func() {
			defer r.isWriting.Store(false)
			_, _ = r.stdin.Write(line[start:])
		})
	}
}

// isInputConsumed reports whether the command has read all that write was given.
func (r *resident) isInputConsumed() bool { return !r.isWriting.Load() && !readable(r.unread) }

func (r *resident) readReply(line []byte, cut bool) {
	if x := r.exchange.Load(); x == nil || !x.consumeLine(line, cut, r.cancelled.Load()) {
		r.log(line, cut)
	}
}

// log passes on a line that is not a reply.
func (r *resident) log(line []byte, cut bool) {
	line = truncateLogLine(line, cut)
	if x := r.exchange.Load(); x != nil {
		x.job.Logf("%s", line)
	} else {
		fmt.Fprintf(os.Stderr, "%s\n", line)
	}
}

// stop ends the command's input and waits for it to exit. The host kills one that will not.
func (r *resident) stop() {
	r.stdin.Close()
	defer time.AfterFunc(stopWait, r.child.terminate).Stop()
	<-r.exited
	r.writing.Wait()
	unix.Close(r.unread)
}
