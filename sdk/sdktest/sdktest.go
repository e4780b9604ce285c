// Package sdktest runs an executor inside a unit test, with no host and no process.
// Jobs take the path that they take in a plugin: settings are checked, Start and
// Close are called, panics are caught and limits apply.
package sdktest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/internal/options"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Config stands for the executor block. The zero value is an empty one.
type Config struct {
	// Settings is the config block. Write durations as strings.
	Settings map[string]any
	// Targets are the queues that follow-up jobs may go to.
	Targets []string
	// JobsPerProcess is how many calls of [Plugin.Run] run at once; 0 means 1.
	JobsPerProcess int
}

// Plugin is a started executor. Its methods are safe for concurrent use.
type Plugin struct {
	t      testing.TB
	stream *stream
	slots  chan struct{}
}

// Run starts executor with an empty config block and runs one job.
func Run(t testing.TB, executor sdk.Executor, job sdk.Job) Result {
	t.Helper()
	return Start(t, executor, Config{}).Run(job)
}

// Start is [Open], but an error ends the test.
func Start(t testing.TB, executor sdk.Executor, config Config) *Plugin {
	t.Helper()
	plugin, err := Open(t, executor, config)
	if err != nil {
		t.Fatalf("start the executor: %v", err)
	}
	return plugin
}

// Open configures and starts executor, and closes it when the test ends. The error
// has every problem with the settings, or is the one from its Start.
func Open(t testing.TB, executor sdk.Executor, config Config) (*Plugin, error) {
	slots := cmp.Or(config.JobsPerProcess, 1)
	settings, err := json.Marshal(config.Settings)
	if err != nil {
		return nil, fmt.Errorf("encode the settings: %w", err)
	}
	configuration := &protocol.Configuration{
		Settings: settings, Executor: "test", Targets: config.Targets,
		JobsPerProcess: uint32(slots), Scratch: t.TempDir(),
	}
	plugin := &Plugin{t: t, stream: newStream(), slots: make(chan struct{}, slots)}
	started := make(chan error)
	serve := func(server protocol.ExecutorServer) {
		err := configure(t, server, configuration)
		started <- err
		if err != nil {
			return
		}
		if err := server.Run(plugin.stream); err != nil {
			t.Error(err)
		}
	}
	var serving sync.WaitGroup
	serving.Go(func() { sdk.Serve(executor, func(o *options.Options) { o.InProcess = serve }) })
	t.Cleanup(func() {
		close(plugin.stream.closed)
		serving.Wait()
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return plugin, nil
}

func configure(t testing.TB, server protocol.ExecutorServer, configuration *protocol.Configuration) error {
	if _, err := server.Describe(t.Context(), &protocol.DescribeRequest{}); err != nil {
		return err
	}
	problems, err := server.Configure(t.Context(), configuration)
	for _, problem := range problems.GetProblems() {
		err = errors.Join(err, errors.New(problem.GetMessage()))
	}
	return err
}

// Drain tells the executor that the host is shutting down.
func (p *Plugin) Drain() {
	p.stream.tell(&protocol.HostMessage{Message: &protocol.HostMessage_Drain{Drain: &protocol.Drain{}}})
}
