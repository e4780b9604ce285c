package harness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

// Queue is the name of the queue that every fleet has, on the test plugin.
const Queue = "work"

// Setup is HCL to add to a fleet's configuration.
type Setup struct {
	// Executor goes inside the block of the executor "test", and Queue inside that of [Queue].
	Executor, Queue string
	// More is further blocks.
	More string
}

// Fleet is a folder with a configuration, and the hosts that run it.
type Fleet struct {
	t   testing.TB
	Dir string
	// Env is added to the environment of hosts and commands.
	Env []string
	// Program, if set, is run in place of the hostler binary.
	Program  string
	backends string
	// Client follows the latest good configuration.
	*client.Client
	store *store.Store
}

// NewFleet writes a configuration, and starts no host.
func NewFleet(t testing.TB, backend Backend, setup Setup) *Fleet {
	t.Helper()
	f := &Fleet{t: t, Dir: t.TempDir(), Program: *program, backends: backend.blocks(t)}
	if err := os.Link(Binary(t, "testplugin"), f.Path("testplugin")); err != nil {
		t.Fatal(err)
	}
	f.Configure(setup)
	return f
}

// Path is where the named file of the fleet's folder is.
func (f *Fleet) Path(name string) string { return filepath.Join(f.Dir, name) }

// Write makes a file in the fleet's folder, all at once.
func (f *Fleet) Write(name, content string) {
	f.t.Helper()
	temporary := f.Path(name + ".new")
	f.Must(os.WriteFile(temporary, []byte(content), 0o700))
	f.Must(os.Rename(temporary, f.Path(name)))
}

// Remove deletes a file of the fleet's folder.
func (f *Fleet) Remove(name string) {
	f.t.Helper()
	f.Must(os.Remove(f.Path(name)))
}

// Must fails the test on an error.
func (f *Fleet) Must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Configure replaces the configuration. The plugin cannot start while the fleet's
// folder holds a file named "broken".
func (f *Fleet) Configure(setup Setup) {
	f.t.Helper()
	f.Write("hostler.hcl", fmt.Sprintf(`%s
locals {
  fleet_directory = %q
}
%s
queue %q {
  backend  = "main"
  executor = "test"
  %s
}
%s
`, f.backends, f.Dir, ExecutorBlock("test", setup.Executor), Queue, setup.Queue, setup.More))
	f.Reconnect()
}

// ExecutorBlock declares an executor on the test plugin, with settings inside its block.
// All such executors record their runs in the same file.
func ExecutorBlock(name, settings string) string {
	return fmt.Sprintf(`executor %q {
  plugin = "./testplugin"
  env    = { GORACE = %q }
  %s
  config {
    ledger = "${local.fleet_directory}/ledger"
    broken = "${local.fleet_directory}/broken"
  }
}
`, name, raceOptions, settings)
}

// QueueBlock declares a queue on the backend "main". With an empty executor, its jobs do not run.
func QueueBlock(name, executor, settings string) string {
	if executor != "" {
		settings = fmt.Sprintf("executor = %q\n%s", executor, settings)
	}
	return fmt.Sprintf("queue %q {\nbackend = \"main\"\n%s\n}\n", name, settings)
}

// Reconnect replaces the client with a new one.
func (f *Fleet) Reconnect() {
	f.t.Helper()
	loaded, err := config.Load(f.Path("hostler.hcl"), config.Options{
		Drivers: Drivers(), Builtins: []string{"process", "http", "forward", "closure"},
	})
	f.Must(err)
	c, s, err := client.NewWithStore(loaded.ClientOptions(), nil)
	f.Must(err)
	f.Client, f.store = c, s
	f.t.Cleanup(func() { _ = c.Close() })
}

// Store returns the adapter of the named queue.
func (f *Fleet) Store(queue string) (adapters.Queue, error) {
	adapter, _, err := f.store.Queue(queue)
	return adapter, err
}

// State is [store.Store.State] of the client's store.
func (f *Fleet) State(queue string) (adapters.State, string, error) { return f.store.State(queue) }

// raceOptions spares race-enabled processes the second that they sleep on exit.
const raceOptions = "atexit_sleep_ms=0"

// Command returns a hostler command, not yet started, in the fleet's folder.
func (f *Fleet) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(f.Program, Binary(f.t, "hostler")), args...)
	cmd.Dir = f.Dir
	cmd.Env = slices.Concat(os.Environ(), []string{"HOSTLER_CONFIG=", "GORACE=" + raceOptions}, f.Env)
	return cmd
}

// Try runs a hostler command and returns its output and exit code.
func (f *Fleet) Try(args ...string) (stdout, stderr string, code int) {
	f.t.Helper()
	var out, errOut bytes.Buffer
	cmd := f.Command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil && cmd.ProcessState == nil {
		f.t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// CLI runs a hostler command that must succeed, and returns its stdout.
func (f *Fleet) CLI(args ...string) string {
	f.t.Helper()
	stdout, stderr, code := f.Try(args...)
	if code != 0 {
		f.t.Fatalf("hostler %q exited with %d:\n%s%s", args, code, stdout, stderr)
	}
	return stdout
}

// Add enqueues jobs, in [Queue] unless they name another, and returns their ids.
func (f *Fleet) Add(jobs ...job.Job) []string {
	f.t.Helper()
	jobs = slices.Clone(jobs)
	for i := range jobs {
		if jobs[i].Queue == "" {
			jobs[i].Queue = Queue
		}
	}
	ids := make([]string, len(jobs))
	for i, result := range f.EnqueueBatch(f.t.Context(), jobs) {
		f.Must(result.Err)
		ids[i] = result.ID
	}
	return ids
}

// Do enqueues one job that follows s, and returns its id.
func (f *Fleet) Do(s script.Script) string {
	f.t.Helper()
	return f.DoMany(1, s)[0]
}

// DoMany enqueues n jobs that follow s.
func (f *Fleet) DoMany(n int, s script.Script) []string {
	f.t.Helper()
	return f.Add(slices.Repeat([]job.Job{{Payload: s.Payload()}}, n)...)
}

// AwaitDead waits until the job is dead, and returns it.
func (f *Fleet) AwaitDead(queue, id string) job.Info { return f.AwaitState(queue, id, job.Dead) }

// AwaitState waits until the job is stored in the given state, and returns it.
func (f *Fleet) AwaitState(queue, id string, state job.State) (info job.Info) {
	f.t.Helper()
	poll.Until(f.t, fmt.Sprintf("job %s is %s", id, state), func() bool {
		var err error
		info, err = f.Job(f.t.Context(), queue, id)
		if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, client.ErrNotFound) {
			f.Must(err)
		}
		return err == nil && info.State == state
	})
	return info
}

// Counts returns the statistics of a queue.
func (f *Fleet) Counts(queue string) client.Stats {
	f.t.Helper()
	stats, err := f.Stats(f.t.Context(), queue)
	f.Must(err)
	return stats
}

// AwaitEmpty waits until a queue has no unfinished job, and returns how many are dead.
func (f *Fleet) AwaitEmpty(queue string) int {
	f.t.Helper()
	var stats client.Stats
	poll.Until(f.t, "queue "+queue+" is empty", func() bool {
		stats = f.Counts(queue)
		return stats.Ready == 0 && stats.Delayed == 0 && stats.Running == 0
	})
	return int(stats.Dead)
}
