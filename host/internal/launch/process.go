package launch

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-plugin"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

const (
	// exitPatience is how long a plugin whose connection has broken gets to die by
	// itself, so that its own exit status is the one reported.
	exitPatience = 2 * time.Second
	// linger is how long pipes and sockets are read once the tree is gone. They end at
	// once, unless something has escaped with a copy.
	linger = time.Second
)

// Process is a running plugin. Its owner reads Messages until that is closed, and
// must call Close. No method but Close waits for the plugin.
type Process struct {
	Description *protocol.Description
	// JobsPerProcess and KillMemory are the executor's, or else the plugin's defaults.
	JobsPerProcess int
	KillMemory     int64
	// Journal is nil unless the process takes windows of several jobs, one after another.
	Journal *journal.Reader

	launcher *Launcher
	executor config.Executor
	files    files
	tree     *tree
	client   *plugin.Client
	service  protocol.ExecutorClient
	stream   *stream
	// releaseProgram is nil until the start has succeeded.
	releaseProgram func()

	output     *output
	handshakes chan handshake
	pipes      [2]*os.File
	readers    sync.WaitGroup
	// go-plugin relays over gRPC what a Go plugin writes to os.Stdout and os.Stderr.
	relayedStdout, relayedStderr lineWriter
}

// PID is the plugin's process id.
func (p *Process) PID() int { return p.tree.pid }

// Kill has the whole tree killed.
func (p *Process) Kill() { p.tree.kill() }

// SetDeadline has the shim kill the tree at this time on protocol.Now's clock,
// whatever becomes of the host. It replaces the deadline before, and 0 sets none.
func (p *Process) SetDeadline(at int64) { p.tree.setDeadline(at) }

// Memory returns the bytes that the plugin and its descendants use. An answer of at
// most enough may be an overestimate, which is far cheaper to come by.
func (p *Process) Memory(enough int64) int64 { return p.launcher.trees.memory(p.tree, enough) }

// RemoveScratch removes a job's scratch folder.
func (p *Process) RemoveScratch(ticket uint64) {
	if err := removeAll(filepath.Join(p.files.scratch, strconv.FormatUint(ticket, 10))); err != nil {
		p.output.logger.Warn("could not remove a job's scratch folder", "error", err)
	}
}

// Exit is how a process ended.
type Exit struct {
	// Cause is a sentence that names the signal or the exit status.
	Cause string
	// Fault is set if the plugin was killed for breaking its Run call, and says how.
	Fault string
	// LastStderr is empty, or ready to be appended to a message.
	LastStderr string
	// Lapsed says that the deadline passed.
	Lapsed bool
	// OutOfMemory says that the kernel's OOM killer killed the plugin.
	OutOfMemory bool
	// At is when the plugin died, on protocol.Now's clock.
	At int64
}

// Exit may be called once Messages is closed.
func (p *Process) Exit() Exit {
	last := p.tree.last
	exit := Exit{Cause: "plugin " + p.tree.describe(), LastStderr: p.output.lastStderr(), Lapsed: last.Event == shim.Lapsed, At: last.At}
	exit.OutOfMemory = p.tree.outOfMemory
	if last.Event == shim.Killed {
		exit.Fault = p.stream.fault
	}
	return exit
}

// Close kills whatever is left of the process, waits for it, and removes its files.
func (p *Process) Close() {
	p.tree.close()
	if p.stream != nil {
		p.stream.close()
	}
	if p.client != nil {
		p.client.Kill() // only tidies up, and might never return while the plugin lived
	}
	p.finishOutput()
	if err := p.files.remove(); err != nil {
		p.output.logger.Warn("could not remove a plugin's files", "error", err)
	}
	if p.releaseProgram != nil {
		p.releaseProgram()
	}
}

// finishOutput reads the last of what the tree printed before it went.
func (p *Process) finishOutput() {
	for _, pipe := range p.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(linger)) // fails if it has already ended
	}
	p.readers.Wait()
	p.relayedStdout.flush()
	p.relayedStderr.flush()
	p.output.logDropped()
}
