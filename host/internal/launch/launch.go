// Package launch starts plugin processes, each under its shim, and speaks the
// executor protocol to them. What to run on them, and when, is package pool's affair.
package launch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/internal/oomkill"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// builtinProgram is the first argument of a built-in plugin's process, and the
// plugin's name the second. Unlike the environment, a job's children do not inherit them.
const builtinProgram = "hostler-plugin"

// registered is what Init was given.
var registered map[string]func()

// Init must come first in main or TestMain. If this process was started to be one
// of the built-in plugins, Init serves it and exits. A shim never gets this far.
func Init(builtins map[string]func()) {
	registered = builtins
	if len(os.Args) < 2 || os.Args[0] != builtinProgram {
		return
	}
	name := os.Args[1]
	serve, known := builtins[name]
	if !known {
		fmt.Fprintf(os.Stderr, "this program has no built-in plugin %q\n", name)
		os.Exit(2)
	}
	os.Args = slices.Delete(os.Args, 1, 2)
	shim.SetName("hostler-" + name)
	serve()
	os.Exit(0)
}

// Launcher starts plugin processes. It is safe for concurrent use.
type Launcher struct {
	// HandshakeTimeout is how long a new process may take to say that it is a plugin,
	// and ConfigureTimeout how long it may then take to get ready, which may include
	// booting an application. They may be changed before the first start.
	HandshakeTimeout, ConfigureTimeout time.Duration

	logger hclog.Logger
	folder runFolder
	trees  treeIndex
	// resourceCheck is held during CheckResources.
	resourceCheck sync.Mutex

	oomKills       *oomTracker
	stopBackground context.CancelFunc
	background     sync.WaitGroup
}

// New returns a launcher with a private directory for sockets, journals and scratch
// files, and removes those that dead hosts have left. If the directory cannot be created
// yet, each start and [Launcher.CheckResources] try again and report why.
func New(logger hclog.Logger) *Launcher {
	if logger == nil {
		logger = hclog.NewNullLogger()
	}
	l := &Launcher{HandshakeTimeout: 15 * time.Second, ConfigureTimeout: time.Minute, logger: logger}
	ctx, cancel := context.WithCancel(context.Background())
	oomKills := newOOMTracker(oomkill.FindCounter())
	l.oomKills, l.stopBackground = oomKills, cancel
	l.background.Go(func() { oomKills.expireKills(ctx) })
	l.folder.sweep()
	_ = l.folder.create() // retried on first use
	return l
}

// Close removes the launcher's folder. Its processes must have been closed.
func (l *Launcher) Close() {
	l.stopBackground()
	l.background.Wait()
	if err := l.folder.remove(); err != nil {
		l.logger.Warn("could not remove the folder for plugin sockets", "error", err)
	}
}

// Start is [Launcher.Load] and [Program.Start], for a caller that needs only one process.
func (l *Launcher) Start(ctx context.Context, executor config.Executor) (*Process, error) {
	program, err := l.Load(executor)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	return program.Start(ctx)
}

// Check starts the plugin, has it check the executor's settings, and stops it.
func (l *Launcher) Check(ctx context.Context, executor config.Executor) (*protocol.Description, error) {
	return l.inspect(ctx, executor, func(ctx context.Context, p *Process) error { return p.configure(ctx, true) })
}

// Describe starts the plugin, asks what it is, and stops it. It needs no settings.
func (l *Launcher) Describe(ctx context.Context, executor config.Executor) (*protocol.Description, error) {
	return l.inspect(ctx, executor, func(context.Context, *Process) error { return nil })
}

func (l *Launcher) inspect(ctx context.Context, executor config.Executor, look step) (*protocol.Description, error) {
	program, err := l.Load(executor)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	p, err := program.open(ctx, look)
	if err != nil {
		return nil, err
	}
	p.Close()
	return p.Description, nil
}
