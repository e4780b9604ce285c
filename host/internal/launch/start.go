package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

// step is a part of a process's start.
type step func(context.Context, *Process) error

// open starts a process, learns what it is, and takes it through one more step.
func (l *Launcher) open(ctx context.Context, executor config.Executor, command command, then step) (*Process, error) {
	p, err := l.spawn(executor, command)
	if err == nil {
		if err = p.prepare(ctx, then); err == nil {
			return p, nil
		}
		// A plugin that fails for lack of resources may blame anything, even its settings.
		if fault := l.CheckResources(); fault != nil {
			err = fmt.Errorf("%w; %s", fault, err.Error())
		}
		p.Close()
	}
	if problems, ok := errors.AsType[*config.Problems](err); ok {
		return nil, problems
	}
	var lastStderr string
	if p != nil {
		lastStderr = p.output.lastStderr()
	}
	return nil, fmt.Errorf("start executor %q: %w%s", executor.Name, cmp.Or(ctx.Err(), err), lastStderr)
}

// spawn starts the shim and the readers of the plugin's output.
func (l *Launcher) spawn(executor config.Executor, command command) (_ *Process, err error) {
	p := &Process{launcher: l, executor: executor, handshakes: make(chan handshake, 1)}
	if p.files, err = l.folder.newFiles(command.User); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			for _, pipe := range p.pipes {
				pipe.Close()
			}
			err = errors.Join(err, p.files.remove())
		}
	}()
	var theirs [2]*os.File
	for i := range theirs {
		if p.pipes[i], theirs[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		defer theirs[i].Close()
	}
	command.Env = append(slices.Clip(command.Env), plugin.EnvUnixSocketDir+"="+p.files.sockets)
	if p.tree, err = startTree(executor.Name, command, theirs[0], theirs[1], l.oomKills); err != nil {
		return nil, err
	}
	if !within(l.HandshakeTimeout, p.tree.started) {
		p.tree.kill()
		<-p.tree.started
	}

	p.output = newOutput(l.logger.With("executor", executor.Name, "pid", p.tree.pid))
	p.relayedStdout.emit, p.relayedStderr.emit = p.output.stdout, p.output.stderr
	finder := &handshakeFinder{found: p.handshakes, rest: p.output.stdout}
	p.readers.Go(func() { (&lineWriter{emit: finder.line}).drain(p.pipes[0]) })
	p.readers.Go(func() { (&lineWriter{emit: p.output.stderr}).drain(p.pipes[1]) })
	return p, nil
}

// prepare bounds each step by killing the process, which is the one thing that
// ends every call of go-plugin's.
func (p *Process) prepare(ctx context.Context, then step) error {
	bounded, cancel := context.WithTimeout(ctx, p.launcher.HandshakeTimeout)
	defer cancel()
	spare := context.AfterFunc(bounded, p.tree.kill)
	err := p.describe(bounded)
	if !spare() {
		return fmt.Errorf("plugin is silent: it did not finish its handshake within %s%s", p.launcher.HandshakeTimeout, p.strayStdout())
	}
	if err != nil {
		return err
	}

	bounded, cancel = context.WithTimeout(ctx, p.launcher.ConfigureTimeout)
	defer cancel()
	spare = context.AfterFunc(bounded, p.tree.kill)
	err = then(ctx, p)
	if !spare() {
		return fmt.Errorf("plugin did not get ready within %s", p.launcher.ConfigureTimeout)
	}
	return err
}

func (p *Process) describe(ctx context.Context) error {
	var h handshake
	select {
	case h = <-p.handshakes:
	case <-p.tree.gone:
		p.finishOutput()
		if len(p.handshakes) == 0 {
			return p.earlyExit()
		}
		h = <-p.handshakes
	}
	if err := h.check(); err != nil {
		return err
	}
	connection, err := p.attach(h)
	if err != nil {
		return p.callError("accept a connection", err)
	}
	p.service = protocol.NewExecutorClient(connection)
	// The kill ends the call: with the deadline too, it would race to be the cause.
	p.Description, err = p.service.Describe(context.WithoutCancel(ctx), &protocol.DescribeRequest{})
	if status.Code(err) == codes.Unimplemented {
		return fmt.Errorf("%s is not a plugin for Hostler: it does not serve %s", p.executor.Plugin, protocol.Executor_ServiceDesc.ServiceName)
	}
	return p.callError("describe itself", err)
}

// earlyExit explains an end without a handshake.
func (p *Process) earlyExit() error {
	last := p.tree.last
	switch {
	case last.Event == shim.NotStarted:
		return execError(p.executor, p.tree.errno)
	case last.Event == shim.Exited && last.Value == 0:
		return fmt.Errorf("%s is not a plugin: it exited with status 0 and no handshake%s", p.executor.Plugin, p.strayStdout())
	}
	return fmt.Errorf("plugin %s before its handshake%s", p.tree.describe(), p.strayStdout())
}

func (p *Process) strayStdout() string {
	if line := p.output.firstStdout(); line != "" {
		return "\n  first stdout: " + line
	}
	return ""
}

// callError explains a failed call, or returns nil for one that worked.
func (p *Process) callError(purpose string, err error) error {
	if err == nil {
		return nil
	}
	if connectionLost(err) && within(exitPatience, p.tree.gone) {
		return fmt.Errorf("plugin %s before it was ready", p.tree.describe())
	}
	return fmt.Errorf("plugin failed to %s: %s", purpose, statusText(err))
}

// connectionLost reports whether an error may only mean that the plugin is dying.
func connectionLost(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled
}

func statusText(err error) string { return text.Clean(status.Convert(err).Message(), tailSize) }

func (p *Process) configure(ctx context.Context, checkOnly bool) error {
	e, d := p.executor, p.Description
	most := max(1, int(d.GetMaxJobsPerProcess()))
	if e.JobsPerProcess > most {
		return e.Problem("jobs_per_process", fmt.Sprintf("jobs_per_process is %d, but the plugin can run at most %d at once", e.JobsPerProcess, most))
	}
	p.JobsPerProcess = cmp.Or(e.JobsPerProcess, min(most, int(d.GetDefaultJobsPerProcess())), 1)
	p.KillMemory = cmp.Or(e.KillMemory, int64(d.GetDefaultKillMemory()))
	settings, err := e.EncodeSettings(d.GetSettings())
	if err != nil {
		return err
	}
	configuration := &protocol.Configuration{
		Settings: settings, Executor: e.Name, Targets: e.Targets,
		JobsPerProcess: uint32(p.JobsPerProcess), Scratch: p.files.scratch, CheckOnly: checkOnly,
	}
	if d.GetWindows() && p.JobsPerProcess == 1 {
		configuration.Journal, p.Journal = p.files.journal.Name(), journal.NewReader(p.files.journal)
	}
	problems, err := p.service.Configure(ctx, configuration)
	if err != nil {
		return p.callError("get ready", err)
	}
	return e.SettingProblems(problems.GetProblems())
}
