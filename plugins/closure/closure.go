// Package closure is the built-in plugin that runs Starlark source carried by the job.
package closure

import (
	"context"
	"runtime/metrics"
	"time"

	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
)

const (
	// killMemory is the only bound on a script's memory, since Starlark has none.
	killMemory = 512 << 20
	// retireMemory keeps one script's garbage from counting against the next.
	retireMemory = killMemory / 4
	// measureAfter is a run too short to have filled much memory.
	measureAfter = 2 * time.Millisecond
	// defaultMaxSteps is a few seconds of pure computing.
	defaultMaxSteps = 250_000_000
)

// Serve runs the plugin. It is called from main.
func Serve() {
	sdk.Serve(New(),
		sdk.Summary("Runs the Starlark source that each job carries."),
		sdk.DefaultKillMemory(killMemory),
		// A script can be stopped only with its process, so it shares that with no other.
		sdk.MaxJobsPerProcess(1),
	)
}

// New returns the executor, for use with package sdktest.
func New() sdk.Executor { return &executor{MaxSteps: defaultMaxSteps} }

type executor struct {
	AllowHosts []string `hcl:"allow_hosts,optional" doc:"The hosts that scripts may reach with http."`
	MaxSteps   uint64   `hcl:"max_steps,optional" doc:"The instructions after which a script is dead; 0 for no limit."`

	allowed  httpcall.Allowed
	client   *httpcall.Client
	programs *programs
	library  library
}

func (e *executor) Validate() (err error) {
	if e.allowed, err = httpcall.ParseAllowed(e.AllowHosts); err != nil {
		return sdk.BadSetting("allow_hosts", "%v", err)
	}
	return nil
}

func (e *executor) Start(context.Context) (err error) {
	e.client = httpcall.New(e.allowed, 1)
	e.library = newLibrary(e.client)
	e.programs, err = newPrograms()
	return err
}

func (e *executor) Execute(ctx context.Context, job *sdk.Job) ([]byte, error) {
	started := time.Now()
	result, err := e.run(ctx, job)
	if time.Since(started) > measureAfter && memoryHeld() > retireMemory {
		job.Retire()
	}
	return result, err
}

func (e *executor) Close() error {
	e.client.Close()
	return nil
}

func memoryHeld() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
