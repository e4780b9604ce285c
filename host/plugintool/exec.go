package plugintool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/completer"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Outcome is how an attempt ended.
type Outcome string

// A host would retry a job that Failed, and make a Permanent failure dead.
const (
	Done      Outcome = "done"
	Failed    Outcome = "failed"
	Permanent Outcome = "permanent"
	Snoozed   Outcome = "snoozed"
)

var outcomes = map[protocol.Outcome]Outcome{
	protocol.Outcome_OUTCOME_DONE: Done, protocol.Outcome_OUTCOME_FAILED: Failed,
	protocol.Outcome_OUTCOME_PERMANENT: Permanent, protocol.Outcome_OUTCOME_SNOOZE: Snoozed,
}

// Attempt is what came of running a job once.
type Attempt struct {
	Outcome Outcome
	Output  []byte
	// OutputTruncated is set if the job produced more output than Output holds.
	OutputTruncated bool
	// Cause and Error are set for a failure.
	Cause job.Cause
	Error string
	// Delay is how long the plugin asked for the next attempt to wait.
	Delay time.Duration
	// FollowUps are the jobs that a host would have stored.
	FollowUps []job.Job
	Ran       time.Duration
}

// ExecOptions says how to run a job. The zero value makes a first attempt in silence.
type ExecOptions struct {
	Attempt int
	// Logger gets what the plugin prints.
	Logger hclog.Logger
	// OnNote hears the job's log lines and progress as they come, one at a time.
	OnNote func(*protocol.Note)
}

// Exec runs j once in a new process of the executor, under the time and memory
// limits that a host keeps. It stores nothing. The error says that the plugin did
// not start or that ctx ended; the job's own failure is in the Attempt.
func Exec(ctx context.Context, e config.Executor, j job.Job, options ExecOptions) (Attempt, error) {
	launcher := launch.New(options.Logger)
	defer launcher.Close()

	// In a shared process, a job that crashed would be run again to see if it was to blame.
	e.Workers, e.JobsPerProcess = 1, 1
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	workers := pool.New(pool.Options{Executor: e, Launcher: launcher, OnEvent: func(happened event.Event) {
		if happened.Kind == event.WorkerStartFailed {
			stop(errors.New(happened.Error))
		}
	}})
	defer workers.Drain(ctx) //nolint:errcheck // once ctx has ended, killing the plugin is no news
	if err := workers.Start(ctx); err != nil {
		return Attempt{}, cmp.Or(context.Cause(ctx), err)
	}

	watcher := owner{noted: options.OnNote, finished: make(chan pool.Outcome, 1)}
	task := &pool.Task{Owner: watcher, Isolation: pool.Exclusive, Job: wireJob(j, options.Attempt, e.Timeout)}
	workers.Submit([]*pool.Task{task})
	defer context.AfterFunc(running, func() { workers.Abort(task, e.KillGrace) })()
	switch outcome := <-watcher.finished; outcome.Ending {
	case pool.Answered:
		return readResult(outcome, j, e.Targets), nil
	case pool.Failed:
		return Attempt{Outcome: Failed, Cause: outcome.Cause, Error: outcome.Message, Ran: outcome.Ran}, nil
	}
	return Attempt{}, cmp.Or(context.Cause(running), errors.New("the plugin was stopped before it ran the job"))
}

func wireJob(j job.Job, attempt int, timeout time.Duration) *protocol.Job {
	return &protocol.Job{
		Id: cmp.Or(j.ID, job.NewID()), Queue: j.Queue, Kind: j.Kind, Payload: j.Payload, Meta: j.Meta,
		Attempt: uint32(max(attempt, 1)), Timeout: int64(cmp.Or(j.Timeout, timeout)),
	}
}

type owner struct {
	noted    func(*protocol.Note)
	finished chan pool.Outcome
}

func (owner) KillTime() int64 { return 0 }

func (owner) Started() {}

func (o owner) Noted(note *protocol.Note) {
	if o.noted != nil {
		o.noted(note)
	}
}

func (o owner) Finished(outcome pool.Outcome) { o.finished <- outcome }

func readResult(outcome pool.Outcome, parent job.Job, targets []string) Attempt {
	result := outcome.Result
	attempt := Attempt{Outcome: outcomes[result.Outcome], Output: result.Output, Delay: time.Duration(result.GetDelay()), Ran: outcome.Ran}
	attempt.OutputTruncated = result.OutputTruncated
	switch attempt.Outcome {
	case Done:
		var err error
		if attempt.FollowUps, err = readFollowUps(result, parent, targets); err != nil {
			attempt.Outcome, attempt.Cause, attempt.Error = Permanent, job.CauseError, err.Error()
		}
	case Failed, Permanent:
		attempt.Cause, attempt.Error = job.CauseError, text.Clean(string(result.Error), job.MaxErrorBytes)
		if result.OutOfMemory {
			attempt.Cause = job.CauseMemory
		}
	}
	return attempt
}

// readFollowUps refuses those that would make a host bury their parent.
func readFollowUps(result *protocol.Result, parent job.Job, targets []string) ([]job.Job, error) {
	var jobs []job.Job
	for i, encoded := range result.FollowUps {
		next, err := completer.ReadFollowUp(encoded, &parent, targets)
		if err = cmp.Or(err, next.Validate()); err != nil {
			return nil, fmt.Errorf("follow-up job %d: %w", i+1, err)
		}
		jobs = append(jobs, next)
	}
	return jobs, nil
}
