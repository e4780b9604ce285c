// Package process is the built-in plugin that runs commands.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/internal/oomkill"
	"github.com/hostler-dev/hostler/internal/resource"
	"github.com/hostler-dev/hostler/sdk"
)

// Serve runs the plugin. It is called from main.
func Serve() {
	// A signal that this process was started ignoring, as under nohup, would stay
	// ignored in commands. A caught one does not. Go catches the others itself.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	e := &executor{directory: getExecutorDirectory(), oom: oomDetector{counter: oomkill.FindCounter()}}
	defer e.signals.watchSignals()()
	sdk.Serve(e, sdk.Summary("Runs a command for each job, or keeps one up and sends it jobs."), sdk.CancelBeforeShutdown())
}

// New returns the executor, for use with package sdktest.
func New() sdk.Executor { return &executor{} }

type executor struct {
	Command            []string `hcl:"command,optional" doc:"The program and its arguments. It gets the payload on stdin."`
	Persistent         bool     `hcl:"persistent,optional" doc:"Keep command up, and trade one JSON line per job."`
	Prefix             []string `hcl:"prefix,optional" doc:"The start of a command that each payload completes."`
	AnyCommand         bool     `hcl:"any_command,optional" doc:"Run whatever command the payload gives."`
	PermanentExitCodes []int    `hcl:"permanent_exit_codes,optional" doc:"Exit codes that make the job dead at once."`

	jobsPerProcess int
	// directory is where commands start, or "" for this process's working directory.
	directory string
	signals   signalWatcher
	oom       oomDetector
	// base is what the settings fix of every command.
	base     command
	resident *resident
}

func (e *executor) SetInfo(info sdk.Info) { e.jobsPerProcess = info.JobsPerProcess }

func (e *executor) Validate() error {
	var problems []error
	modes := []bool{e.Command != nil, e.Prefix != nil, e.AnyCommand}
	if len(slices.DeleteFunc(modes, func(set bool) bool { return !set })) != 1 {
		problems = append(problems, errors.New("set exactly one of command, prefix and any_command"))
	}
	if err := checkArgs(e.Command); e.Command != nil && err != nil {
		problems = append(problems, sdk.BadSetting("command", "%v", err))
	}
	if err := checkArgs(e.Prefix); e.Prefix != nil && err != nil {
		problems = append(problems, sdk.BadSetting("prefix", "%v", err))
	}
	if e.Persistent && e.Command == nil {
		problems = append(problems, sdk.BadSetting("persistent", "needs command"))
	}
	if e.Persistent && e.jobsPerProcess > 1 {
		problems = append(problems, sdk.BadSetting("persistent", "runs one job at a time; raise workers, not jobs_per_process"))
	}
	if slices.ContainsFunc(e.PermanentExitCodes, func(code int) bool { return code < 1 || code > 255 }) {
		problems = append(problems, sdk.BadSetting("permanent_exit_codes", "must be between 1 and 255"))
	}
	return errors.Join(problems...)
}

// Start fails if the configured program is missing, which then costs no job an attempt.
func (e *executor) Start(ctx context.Context) (err error) {
	e.base = command{args: slices.Concat(e.Command, e.Prefix), dir: e.directory, env: slices.DeleteFunc(os.Environ(), isJobVariable)}
	if e.AnyCommand {
		return nil
	}
	if e.base.path, err = e.base.findProgram(); err != nil {
		return err
	}
	if e.Persistent {
		e.resident, err = boot(ctx, e.base)
	}
	return err
}

func (e *executor) Execute(ctx context.Context, job *sdk.Job) ([]byte, error) {
	shutdown := &shutdownDetector{draining: job.Draining(), startTime: time.Now(), signal: e.signals.getNextSignal()}
	oomBaseline := e.oom.getBaseline()
	output, err := e.execute(ctx, job, shutdown)
	exit, exited := errors.AsType[*exitError](err)
	switch {
	case err == nil || ctx.Err() != nil:
	case resource.IsExhausted(err):
		err = sdk.Interrupted(err)
	case !exited:
	case exit.isCausedBy(syscall.SIGKILL) && e.oom.hasKilledSince(oomBaseline):
		err = sdk.OutOfMemory(fmt.Errorf("out of memory: %w", err))
	case shutdown.isFailureInterrupted(ctx, exit):
		err = sdk.Interrupted(err)
	case slices.Contains(e.PermanentExitCodes, exit.status.ExitStatus()):
		err = sdk.Permanent(err)
	}
	return output, err
}

func (e *executor) execute(ctx context.Context, job *sdk.Job, shutdown *shutdownDetector) ([]byte, error) {
	if e.Persistent {
		return e.askResident(ctx, job, shutdown)
	}
	cmd, err := e.commandFor(job)
	if err != nil {
		return nil, err
	}
	cmd.env = withTrace(ctx, cmd.env)
	output, err := runOnce(ctx, job, cmd, shutdown)
	if e.AnyCommand || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return output, err
	}
	// The command did not start. A deployment may have moved or removed the configured program.
	if cmd.path, err = e.base.findProgram(); err != nil {
		// The next process fails in Start, so no job is claimed until the program is back.
		job.Retire()
		return nil, sdk.Interrupted(err)
	}
	return runOnce(ctx, job, cmd, shutdown)
}

func (e *executor) Close() error {
	if e.resident != nil {
		e.resident.stop()
	}
	return nil
}
