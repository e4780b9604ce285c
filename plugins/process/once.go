package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/sdk"
)

// runOnce runs a command to its end and returns its stdout.
func runOnce(ctx context.Context, job *sdk.Job, cmd command, shutdown *shutdownDetector) ([]byte, error) {
	stdin, stopFeeding, err := feed(cmd.input)
	if err != nil {
		return nil, err
	}
	defer stopFeeding()
	var output head
	var tail outputTail
	tail.beginJob(job)
	defer tail.endJob()
	stdout, stderr := tail.teeStreams(&output, io.Discard)
	c, err := start(cmd, stdin, stdout, stderr)
	unix.Close(stdin)
	if err != nil {
		return nil, err
	}

	defer context.AfterFunc(ctx, c.terminate)()
	isSuccessInterrupted := shutdown.watchCommand(ctx, c.pid)
	status, err := c.wait(func() bool { return ctx.Err() != nil })
	cancelled := ctx.Err() != nil
	interrupted := isSuccessInterrupted(err == nil && status.ExitStatus() == 0 && !cancelled)
	// Only the host can find every descendant, and it kills them with this process.
	if cancelled || c.leftChildren() {
		job.Retire()
	}
	// A command that exits with code 0 on SIGTERM has not thereby done its work.
	switch {
	case err != nil:
		return output, err
	case status.ExitStatus() != 0:
		return output, &exitError{status: status, tail: tail.String()}
	case cancelled:
		return output, fmt.Errorf("command was stopped: %w", &exitError{status: status, tail: tail.String()})
	case interrupted:
		return output, sdk.Interrupted(errors.New("command exited with code 0 after a shutdown's signal, which it may have handled"))
	}
	if logged := tail.formatStderr(); logged != "" {
		job.Logf("%s", logged)
	}
	return output, nil
}

// feed returns a pipe that yields input. A command need not read it, so a failed
// write is no error.
func feed(input []byte) (stdin int, stop func(), err error) {
	stdin, writer, err := pipe()
	if err != nil {
		return 0, nil, err
	}
	if len(input) <= smallWrite {
		_, _ = unix.Write(writer, input)
		unix.Close(writer)
		return stdin, func() {}, nil
	}
	file := interruptible(writer)
	var writing sync.WaitGroup
	writing.Go(func() {
		_, _ = file.Write(input)
		file.Close()
	})
	return stdin, func() {
		file.Close()
		writing.Wait()
	}, nil
}
