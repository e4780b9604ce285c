//go:build unix

// Package file keeps jobs in a folder that the processes of one machine share.
//
// Each queue is a log of changes. A process takes the queue's lock, reads what
// others have appended into its own index, and appends one frame for a whole batch.
// A raw queue also has an inbox, into which any program may rename files.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/table"
	"github.com/hostler-dev/hostler/job"
)

// Driver opens "file:DIR".
func Driver() adapters.Driver {
	return adapters.Driver{Schemes: []string{"file"}, Open: open}
}

// storeMark starts the name of a prefix's folder. No queue's name can start with it.
const storeMark = "@"

var errClosed = errors.New("the file backend is closed")

type backend struct {
	dir, prefix string
	// root holds the format file and a folder for each store.
	root   string
	manual bool

	mu     sync.Mutex
	stores map[string]*store
	closed chan struct{}
}

func open(options adapters.Options) (adapters.Backend, error) {
	dir, _, err := adapters.ParsePath(options)
	if err != nil {
		return nil, err
	}
	return &backend{
		dir: dir, prefix: options.Prefix, root: filepath.Join(dir, storeMark+keepCase(options.Prefix)),
		manual: options.ManualMigrate, stores: map[string]*store{}, closed: make(chan struct{}),
	}, nil
}

// keepCase marks capitals, so that names stay apart where the file system ignores case.
func keepCase(name string) string {
	var marked strings.Builder
	for _, r := range name {
		if r >= 'A' && r <= 'Z' {
			marked.WriteByte('+')
		}
		marked.WriteRune(r)
	}
	return marked.String()
}

func (b *backend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	if options.Source != "" && !options.Raw {
		return nil, &job.FieldError{Field: "source", Problem: `names a folder that other programs write to, so it needs format = "raw"`}
	}
	store := b.store("queue." + keepCase(options.Name))
	queue := &table.Queue{Store: store, Shared: true, Poll: time.Second}
	if options.Raw {
		return newRawQueue(b, queue, store, options)
	}
	return queue, nil
}

func (b *backend) State() adapters.State { return table.State{Store: b.store("state")} }

func (b *backend) store(name string) *store {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stores[name] == nil {
		b.stores[name] = &store{backend: b, dir: filepath.Join(b.root, name), turn: make(chan struct{}, 1)}
	}
	return b.stores[name]
}

func (b *backend) Ping(ctx context.Context) (adapters.Health, error) {
	if err := b.checkFormat(ctx, !b.manual); err != nil {
		return adapters.Health{}, err
	}
	health := adapters.Health{Server: fmt.Sprintf("files, format %d", format)}
	damaged, err := fs.Glob(os.DirFS(b.root), "*/"+damagedPrefix+"*")
	for _, name := range damaged {
		health.Risks = append(health.Risks, fmt.Sprintf(
			"Part of a log was unreadable and was passed over, so jobs may be missing; check the disk, then delete the copy at %s.",
			filepath.Join(b.root, name)))
	}
	return health, err
}

func (b *backend) Migrate(ctx context.Context) error { return b.checkFormat(ctx, true) }

func (b *backend) Schema() string { return "" }

func (b *backend) usable(ctx context.Context) error {
	select {
	case <-b.closed:
		return errClosed
	default:
		return ctx.Err()
	}
}

func (b *backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.usable(context.Background()) != nil {
		return nil //nolint:nilerr // closing twice is harmless
	}
	close(b.closed)
	for _, s := range b.stores {
		s.turn <- struct{}{}
		s.forget()
		<-s.turn
	}
	return nil
}
