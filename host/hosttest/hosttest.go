// Package hosttest lets an application test what it enqueues, and what then comes of
// it. It is the real client and the real host on queues in memory, so signing, unique
// keys, retries, follow-up jobs and hooks work as they do in production.
//
// Executors run inside the test's own process, where they can share its fakes, and no
// TestMain is needed. The price is that a job which ignores its context cannot be
// killed. To test an executor by itself, package sdktest is simpler.
package hosttest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

// Plugins makes executors by name. A function is called for each process that a host
// would start, so again at each Drain and after a panic or a timeout.
type Plugins map[string]func() sdk.Executor

// Options says which queues there are and what works them.
type Options struct {
	// Plugins each work a queue of their name, and may send follow-up jobs to any queue.
	Plugins Plugins
	// Queues are further queues, which nothing works.
	Queues []string
	// Config, if set, declares the executors and queues instead. It is HCL with no backend
	// block, in which `plugin = "NAME"` names one of Plugins. Each executor has one worker.
	Config string
}

// Host is a set of queues in memory. Jobs wait in them until [Host.Drain].
type Host struct {
	// Client is what to give to the code under test.
	Client *client.Client

	config  *config.Config
	plugins Plugins
}

// New is [Open] for a test: an error ends the test, and the host is closed with it.
func New(t testing.TB, options Options) *Host {
	t.Helper()
	h, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

// Open makes empty queues that no other Host shares.
func Open(options Options) (*Host, error) {
	names := slices.Sorted(maps.Keys(options.Plugins))
	source := options.Config
	if source == "" {
		source = workedQueues(names, options.Queues)
	}
	for _, name := range options.Queues {
		source += fmt.Sprintf("\nqueue %q {}", name)
	}
	source += fmt.Sprintf("\nbackend \"test\" { url = \"memory:%s\" }\n", job.NewID())
	cfg, err := config.Parse("hosttest.hcl", []byte(source), config.Options{Drivers: []adapters.Driver{memory.Driver()}, Builtins: names, Work: true})
	if err != nil {
		return nil, err
	}
	for i := range cfg.Queues {
		cfg.Queues[i].KeepDone = max(cfg.Queues[i].KeepDone, 24*time.Hour)
	}
	c, err := client.New(cfg.ClientOptions())
	if err != nil {
		return nil, err
	}
	return &Host{Client: c, config: cfg, plugins: options.Plugins}, nil
}

func workedQueues(worked, others []string) string {
	var targets, blocks strings.Builder
	for _, name := range slices.Concat(worked, others) {
		fmt.Fprintf(&targets, "%q, ", name)
	}
	for _, name := range worked {
		fmt.Fprintf(&blocks, "executor %q {\n plugin = %[1]q\n targets = [%s]\n}\nqueue %[1]q { executor = %[1]q }\n", name, targets.String())
	}
	return blocks.String()
}

// Close drops the queues.
func (h *Host) Close() error { return h.Client.Close() }

// Enqueued returns the jobs that wait in a queue: the ready ones in the order in which
// they would run, then the delayed ones. It panics if the queue is not declared.
func (h *Host) Enqueued(queue string) []job.Info { return h.list(queue, job.Ready, job.Delayed) }

// Done returns a queue's jobs that have succeeded, with their results and logs.
func (h *Host) Done(queue string) []job.Info { return h.list(queue, job.Done) }

// Dead returns a queue's jobs that have failed for good, with their errors.
func (h *Host) Dead(queue string) []job.Info { return h.list(queue, job.Dead) }

func (h *Host) list(queue string, states ...job.State) (jobs []job.Info) {
	for _, state := range states {
		for info, err := range h.Client.Jobs(context.Background(), client.Query{Queue: queue, State: state}) {
			if err != nil {
				// Memory does not fail, so this is a mistake in the test.
				panic(fmt.Errorf("hosttest: %w", err))
			}
			jobs = append(jobs, info)
		}
	}
	return jobs
}

// JobError is a failed attempt at a job.
type JobError struct {
	Queue, ID, Message string
	Attempt            int
	// Dead says that there will be no other.
	Dead bool
}

func (e *JobError) Error() string {
	return fmt.Sprintf("job %q of queue %q failed at attempt %d: %s", e.ID, e.Queue, e.Attempt, e.Message)
}

// Drain runs jobs, and their follow-ups, until none is ready or running. It fires no
// schedule and waits for no delayed job, so a retry runs only if its backoff is "0s".
//
// So that no failure goes unseen, the error holds a [*JobError] for each failed
// attempt. It also says if an executor did not start, or ctx ended first.
func (h *Host) Drain(ctx context.Context) error {
	cfg := *h.config
	cfg.Executors = slices.Clone(cfg.Executors)
	for i := range cfg.Executors {
		e := &cfg.Executors[i]
		if e.Workers = 1; e.Builtin {
			stop, err := serveInProcess(e, h.plugins[e.Plugin])
			if err != nil {
				return err
			}
			defer stop()
		}
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var mu sync.Mutex
	var failures []error
	running := host.New(&cfg, host.Options{Drain: true, NoSchedules: true, Logger: hclog.NewNullLogger(), OnEvent: func(e event.Event) {
		switch e.Kind {
		case event.WorkerStartFailed: // which a host would wait out
			stop(errors.New(e.Error))
		case event.JobFailed, event.JobDead:
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, &JobError{Queue: e.Queue, ID: e.JobID, Message: e.Error, Attempt: e.Attempt, Dead: e.Kind == event.JobDead})
		}
	}})
	defer context.AfterFunc(ctx, running.Hurry)()
	if err := running.Run(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	return errors.Join(append(failures, context.Cause(ctx))...)
}
