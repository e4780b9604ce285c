// Package memory keeps jobs in the process, for tests and for embedded hosts whose
// jobs may be lost. It starts no goroutine or timer, so it works under
// testing/synctest.
//
// The URL "memory:" opens a private store. Backends opened with "memory:NAME" share
// one, which lasts while any of them is open.
package memory

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/table"
	"github.com/hostler-dev/hostler/job"
)

// Driver opens "memory:" and "memory:NAME".
func Driver() adapters.Driver {
	return adapters.Driver{Schemes: []string{"memory"}, Open: open}
}

var errClosed = errors.New("the memory backend is closed")

type backend struct {
	space  *space
	prefix string
	closed atomic.Bool
}

func open(options adapters.Options) (adapters.Backend, error) {
	name, err := parseName(options.URL)
	if err != nil {
		return nil, err
	}
	return &backend{space: join(name), prefix: options.Prefix}, nil
}

func (b *backend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	if options.Raw {
		return nil, &job.FieldError{Field: "format", Problem: `cannot be "raw" in memory, where no other program can write`}
	}
	return &table.Queue{Store: b.handle("queue/" + cmp.Or(options.Source, options.Name)), Poll: time.Second}, nil
}

func (b *backend) State() adapters.State { return table.State{Store: b.handle("state")} }

func (b *backend) handle(name string) handle {
	return handle{store: b.space.store(b.prefix + "/" + name), backend: b}
}

func (b *backend) Ping(ctx context.Context) (adapters.Health, error) {
	if err := b.usable(ctx); err != nil {
		return adapters.Health{}, err
	}
	return adapters.Health{
		Server: "memory",
		Risks:  []string{`Jobs in memory are lost when the process ends; use url = "sqlite:PATH" to keep them.`},
	}, nil
}

func (b *backend) Migrate(ctx context.Context) error { return b.usable(ctx) }

func (b *backend) Schema() string { return "" }

func (b *backend) Close() error {
	if !b.closed.Swap(true) {
		b.space.leave()
	}
	return nil
}

func (b *backend) usable(ctx context.Context) error {
	if b.closed.Load() {
		return errClosed
	}
	return ctx.Err()
}

// handle is a store as one backend sees it.
type handle struct {
	*store
	backend *backend
}

func (h handle) Use(ctx context.Context, _ bool, f func(*table.Table) error) error {
	if err := h.backend.usable(ctx); err != nil {
		return err
	}
	return h.run(f)
}
