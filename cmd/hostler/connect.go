package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/store"
)

const (
	// reachTimeout is how long a command waits for a server's first answer, and
	// requestTimeout for each later one, which may carry megabytes.
	reachTimeout   = 5 * time.Second
	requestTimeout = 30 * time.Second
	// interruptGrace is how long a command has to say what it did after a signal.
	// Another signal after that kills it.
	interruptGrace = 5 * time.Second
)

// loadConfig reads the configuration that the global flags name. It fills in the
// drivers, built-in plugins and variables of options.
func (a *app) loadConfig(options config.Options) (*config.Config, error) {
	options.Drivers, options.Builtins, options.Vars = drivers(), builtinNames(), map[string]string{}
	options.BuiltinSettings = listBuiltinSettings()
	for _, pair := range a.vars {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			// The text is left out, since it may be a secret that lacks its name.
			return nil, usagef("--var takes NAME=VALUE")
		}
		options.Vars[name] = value
	}
	loaded, err := config.LoadAll(a.configPaths, options)
	if errors.Is(err, fs.ErrNotExist) && a.usesDefaultConfig() {
		return nil, fmt.Errorf("%w\nWrite one with \"hostler init\", or name another with -c or $HOSTLER_CONFIG", err)
	}
	return loaded, err
}

// connection is a client and the configuration that it was made from.
type connection struct {
	*client.Client
	store  *store.Store
	config *config.Config
	// pinged holds what each backend has answered, which is nil if all is well.
	pinged map[string]error
}

// withClient loads the configuration and calls use with a client, and with a
// context that SIGINT and SIGTERM end. The queues of options are reached first.
func (a *app) withClient(cmd *cobra.Command, options config.Options, use func(context.Context, *connection) error) error {
	loaded, err := a.loadConfig(options)
	if err != nil {
		return err
	}
	clientOptions := loaded.ClientOptions()
	clientOptions.Timeout = requestTimeout
	opened, adapterStore, err := client.NewWithStore(clientOptions, nil)
	if err != nil {
		return err
	}
	// Every change is durable by the time its call returns, so closing has nothing to report.
	defer opened.Close()
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	c := &connection{Client: opened, store: adapterStore, config: loaded, pinged: map[string]error{}}
	for _, queue := range options.Queues {
		if err := c.reachQueue(ctx, queue); err != nil {
			return err
		}
	}
	err = use(ctx, c)
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, context.Canceled) && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

// withQueue is [app.withClient] for a command about one queue.
func (a *app) withQueue(cmd *cobra.Command, queue string, use func(context.Context, *connection) error) error {
	return a.withClient(cmd, config.Options{Queues: []string{queue}, NoSchedules: true}, use)
}

func interruptible(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case <-signals:
			cancel(interruptedError{})
			time.AfterFunc(interruptGrace, func() { signal.Stop(signals) })
		case <-ctx.Done():
			signal.Stop(signals)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// queue returns a declared queue's block.
func (c *connection) queue(name string) (*config.Queue, error) {
	i := slices.IndexFunc(c.config.Queues, func(q config.Queue) bool { return q.Name == name })
	if i < 0 {
		return nil, &client.UnknownQueueError{Name: name, Known: c.QueueNames()}
	}
	return &c.config.Queues[i], nil
}

// shared reports whether a declared queue holds the same jobs for every process.
func (c *connection) shared(queue string) bool {
	limits, err := c.Limits(queue)
	return err == nil && limits.Shared
}

// reachQueue checks that this process can see a queue's jobs.
func (c *connection) reachQueue(ctx context.Context, name string) error {
	q, err := c.queue(name)
	if err != nil {
		return err
	}
	if !c.shared(name) {
		return usagef("queue %q is on a memory: backend, whose jobs no other process can see; use one such as sqlite:hostler.db", name)
	}
	return c.reach(ctx, q.Backend)
}

// readyFor fails unless a queue's backend is fit to take jobs. Asking first tells a
// server that is down from a push whose outcome is unknown.
func (c *connection) readyFor(ctx context.Context, queue string) error {
	if err := c.reachQueue(ctx, queue); err != nil {
		return err
	}
	q, _ := c.queue(queue)
	return c.pinged[q.Backend]
}

// reach fails within seconds if a backend does not answer. One that answers with a
// complaint passes, since the command may be what mends it.
func (c *connection) reach(ctx context.Context, backends ...string) error {
	for _, name := range backends {
		if _, asked := c.pinged[name]; !asked {
			err := c.ping(ctx, name)[0].Err
			if err != nil {
				err = fmt.Errorf("backend %q: %w", name, err)
			}
			c.pinged[name] = err
		}
		if _, unreachable := errors.AsType[net.Error](c.pinged[name]); unreachable {
			return c.pinged[name]
		}
	}
	return context.Cause(ctx)
}

func (c *connection) ping(ctx context.Context, backends ...string) []client.Health {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	all := c.Ping(ctx, backends...)
	for i, health := range all {
		if errors.Is(health.Err, context.DeadlineExceeded) || errors.Is(health.Err, os.ErrDeadlineExceeded) {
			all[i].Err = fmt.Errorf("no answer within %s: %w", reachTimeout, health.Err)
		}
	}
	return all
}
