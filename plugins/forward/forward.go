// Package forward is the built-in plugin that publishes jobs to other queues. It
// only names the follow-up job: the host stores that before it acknowledges the source.
package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

// Serve runs the plugin. It is called from main.
func Serve() { sdk.Serve(New(), sdk.Summary("Publishes each job to another queue.")) }

// New returns the executor, for use with package sdktest.
func New() sdk.Executor { return &executor{} }

type executor struct {
	To string `hcl:"to,optional" doc:"The queue that every job is relayed to, unchanged. Without it, each payload is a job as JSON."`

	targets []string
}

func (e *executor) SetInfo(info sdk.Info) { e.targets = info.Targets }

func (e *executor) Validate() error {
	switch {
	case e.To != "" && !slices.Contains(e.targets, e.To):
		return sdk.BadSetting("to", "names %q, which is not among the executor's targets; add it to them", e.To)
	case len(e.targets) == 0:
		return errors.New("the executor has no targets; list the queues that it may publish to")
	}
	return nil
}

func (e *executor) Execute(_ context.Context, source *sdk.Job) ([]byte, error) {
	if e.To != "" {
		return nil, source.Relay(e.To)
	}
	described, err := job.ParseJSON(source.Payload)
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("payload: %w", err))
	}
	return nil, source.Enqueue(described)
}
