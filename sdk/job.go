package sdk

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/internal/resource"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// maxLogLine and maxLog bound one line and all that one attempt logs.
	maxLogLine = 8 << 10
	maxLog     = 1 << 20
	// noteOverhead is what a note counts for beside its text, so that empty ones are bounded too.
	noteOverhead = 32
	maxNoteText  = 1 << 10
)

// Job is one attempt at a job. Its methods are safe for concurrent use, and have
// no effect once Execute has returned. In tests, get one from package sdktest.
type Job struct {
	ID    string
	Queue string
	Kind  string
	// Payload is the bytes that the producer gave.
	Payload []byte
	Meta    map[string]string
	// Attempt is 1 on the first delivery.
	Attempt int
	// Timeout is how long after its start the host cancels the job.
	Timeout time.Duration

	run *run
}

// run is the SDK's side of a job. It is apart from Job so that middleware can pass on a copy.
type run struct {
	job     Job
	session *session
	ctx     context.Context
	cancel  context.CancelFunc

	mu            sync.Mutex
	finished      bool
	result        protocol.Result
	logged        int
	followUpBytes int
	followUpErr   error
	// scratchExhausted is set if the latest Scratch call failed for lack of a machine resource.
	scratchExhausted bool
}

// update calls change under the job's lock and reports whether the job was still running.
func (j *Job) update(change func(*run)) bool {
	r := j.run
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished {
		change(r)
	}
	return !r.finished
}

func (j *Job) errNotRunning() error {
	return fmt.Errorf("job %q is not running; in a test, run it with package sdktest", j.ID)
}

// Logf writes a line to the host's log, marked with the job. A line is cut at
// 8 KiB and an attempt's log at 1 MiB.
func (j *Job) Logf(format string, args ...any) {
	line := text.Clean(fmt.Sprintf(format, args...), maxLogLine)
	j.update(func(r *run) {
		if r.logged > maxLog {
			return
		}
		if r.logged += len(line) + noteOverhead; r.logged > maxLog {
			line = text.CutMark + " the job has logged 1 MiB; the rest is dropped"
		}
		r.session.outbox.addNote(&r.result, &protocol.Note{Note: &protocol.Note_Log{Log: []byte(line)}}, len(line))
	})
}

// Progress reports how far the job has come, from 0 to 1. It is cheap enough for
// an inner loop: the host hears only the latest, several times a second.
func (j *Job) Progress(fraction float64, message string) {
	if !(fraction > 0) { // NaN too
		fraction = 0
	}
	progress := &protocol.Progress{Fraction: min(fraction, 1), Message: text.Clean(message, maxNoteText)}
	j.update(func(r *run) {
		r.session.outbox.replaceNote(&r.result, &protocol.Note{Note: &protocol.Note_Progress{Progress: progress}}, maxNoteText)
	})
}

// SetOutputTail gives the host the end of the output of a child process, up to 4 KiB.
// If this process is killed or crashes during the job, the job's error includes the
// latest one. As with [Job.Progress], frequent calls are coalesced.
func (j *Job) SetOutputTail(tail string) {
	note := &protocol.Note{Note: &protocol.Note_OutputTail{OutputTail: []byte(text.Clean(tail, job.MaxErrorBytes))}}
	j.update(func(r *run) { r.session.outbox.replaceNote(&r.result, note, job.MaxErrorBytes) })
}

// Scratch returns an empty folder of the attempt's own, the same on each call. The
// host removes it however the attempt ends. If Scratch fails because the machine has no
// disk space, descriptors or memory, an error from Execute counts as [Interrupted].
func (j *Job) Scratch() (dir string, err error) {
	running := j.update(func(r *run) {
		if r.session.scratch == "" {
			err = fmt.Errorf("the host gave job %q no scratch folder", j.ID)
			return
		}
		r.result.UsedScratch = true
		dir = filepath.Join(r.session.scratch, strconv.FormatUint(r.result.Ticket, 10))
		err = os.MkdirAll(dir, 0o700)
		r.scratchExhausted = resource.IsExhausted(err)
	})
	if !running {
		return "", j.errNotRunning()
	}
	return dir, err
}

// Draining is closed when the host begins to shut down. A long job may then save
// its place and return [Snooze]; otherwise it has until drain_timeout.
func (j *Job) Draining() <-chan struct{} {
	if j.run == nil {
		return nil
	}
	return j.run.session.draining
}

// StopHost asks the host to drain and exit. The job itself carries on.
func (j *Job) StopHost(reason string) {
	reason = text.Clean(reason, maxNoteText)
	j.update(func(r *run) {
		r.session.outbox.addNote(&r.result, &protocol.Note{Note: &protocol.Note_StopHost{StopHost: reason}}, len(reason))
	})
}

// Retire has the host replace this process once its running jobs have ended, for
// when it is unfit for more. A panic does the same.
func (j *Job) Retire() {
	j.update(func(r *run) { r.result.Retire = true })
}
