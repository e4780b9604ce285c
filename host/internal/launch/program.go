package launch

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/shim"
)

// Program is an executor's plugin as it was when [Launcher.Load] accepted it. It is
// safe for concurrent use.
//
// While the plugin's file is unmodified it runs from its own path, so that it behaves
// as it does outside Hostler. Otherwise it runs from a snapshot. A plugin with a sha256
// always does, since a file can be modified between any check and the exec.
type Program struct {
	launcher *Launcher
	executor config.Executor
	spec     shim.Spec
	// snapshot is nil for a built-in plugin.
	snapshot *snapshot
	// directory is what the executor's dir resolved to, or nil if it has none.
	directory fs.FileInfo
	// startedElsewhere is set once a process has started in any other directory.
	startedElsewhere atomic.Bool

	mu     sync.Mutex
	closed bool
	// referenceCount is one for each process and start in progress, plus one until Close.
	referenceCount int
}

// Load validates the executor against this machine and accepts the plugin's current
// bytes. The error is a [*config.Problems] if the executor's block is at fault; any
// other is a fault of the machine, and a later call may succeed. On Linux it does not
// use the temporary directory. The caller must close the program.
func (l *Launcher) Load(executor config.Executor) (*Program, error) {
	// Without descriptors, the lookups below would blame the configuration.
	if err := checkDescriptors(); err != nil {
		return nil, fmt.Errorf("load executor %q: %w", executor.Name, err)
	}
	spec, err := specFor(executor)
	if err != nil {
		return nil, err
	}
	p := &Program{launcher: l, executor: executor, spec: spec, referenceCount: 1}
	if p.directory, err = statDirectory(executor); err != nil {
		return nil, err
	}
	if !executor.Builtin {
		if p.snapshot, err = takeSnapshot(executor); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Start returns a process that runs the accepted bytes and is ready for jobs; ctx
// bounds only the start. The error is a [*config.Problems] if the executor's block is
// at fault, and never for a fault that [Launcher.CheckResources] reports.
func (p *Program) Start(ctx context.Context) (*Process, error) {
	return p.open(ctx, func(ctx context.Context, process *Process) error {
		if err := process.configure(ctx, false); err != nil {
			return err
		}
		return process.openStream()
	})
}

// Changed reports whether a reload should replace this program's processes: the
// plugin's file was modified, or the executor's dir resolves to another directory.
func (p *Program) Changed() bool {
	directory, err := statDirectory(p.executor)
	return err != nil || p.isOtherDirectory(directory) || p.startedElsewhere.Load() || p.snapshot != nil && p.snapshot.isSourceModified()
}

func (p *Program) isOtherDirectory(directory fs.FileInfo) bool {
	return directory != nil && !os.SameFile(directory, p.directory)
}

// Close makes later starts fail. Running processes are unaffected, and the snapshot
// is freed when the last of them is closed. It is idempotent.
func (p *Program) Close() {
	p.mu.Lock()
	wasClosed := p.closed
	p.closed = true
	p.mu.Unlock()
	if !wasClosed {
		p.removeReference()
	}
}

func (p *Program) addReference() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fs.ErrClosed
	}
	p.referenceCount++
	return nil
}

func (p *Program) removeReference() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.referenceCount--; p.referenceCount == 0 && p.snapshot != nil {
		if err := p.snapshot.close(); err != nil {
			p.launcher.logger.Warn("could not remove the snapshot of a plugin", "executor", p.executor.Name, "error", err)
		}
	}
}

// open starts a process from the accepted bytes and takes it through one more step.
func (p *Program) open(ctx context.Context, then step) (*Process, error) {
	if err := p.addReference(); err != nil {
		return nil, fmt.Errorf("start executor %q: %w", p.executor.Name, err)
	}
	process, err := p.openAcceptedBytes(ctx, then)
	if err != nil {
		p.removeReference()
		return nil, err
	}
	process.releaseProgram = sync.OnceFunc(p.removeReference)
	return process, nil
}

func (p *Program) openAcceptedBytes(ctx context.Context, then step) (*Process, error) {
	directory, err := statDirectory(p.executor)
	if err != nil {
		return nil, err
	}
	if p.isOtherDirectory(directory) {
		p.startedElsewhere.Store(true)
	}
	if p.snapshot == nil || p.executor.SHA256 == "" && !p.snapshot.isSourceModified() {
		process, err := p.launcher.open(ctx, p.executor, command{Spec: p.spec}, then)
		if p.snapshot == nil || !p.snapshot.isSourceModified() {
			return process, err
		}
		// The file was modified during the start, so this process may have other bytes.
		if err == nil {
			process.Close()
		}
	}
	fromSnapshot, err := p.snapshot.buildCommand(p.spec, &p.launcher.folder)
	if err != nil {
		return nil, fmt.Errorf("start executor %q from the snapshot of %s: %w", p.executor.Name, p.executor.Plugin, err)
	}
	return p.launcher.open(ctx, p.executor, fromSnapshot, then)
}
