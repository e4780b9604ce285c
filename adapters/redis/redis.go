// Package redis keeps jobs in Redis 7 or Valkey: a single server, Sentinel or Cluster.
//
// Every change is one Lua script that is safe to send twice. The files in lua/
// describe the stored form.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/hostler-dev/hostler/adapters"
)

// format is the version of the stored form. It is kept for the whole prefix, and
// beside each queue, where scripts can check it on a cluster too.
const format = "1"

// go-redis has one logger for the process, which writes to stderr what it also
// returns as errors. A program that wants that back calls SetLogger in main.
func init() { logging.Disable() }

// Driver opens redis:, redis+sentinel: and redis+cluster: URLs, the same over TLS as
// rediss:, and redis+unix: URLs. valkey and valkeys are synonyms of redis and rediss.
func Driver() adapters.Driver {
	return adapters.Driver{
		Schemes: []string{
			"redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster", "redis+unix",
			"valkey", "valkeys", "valkey+sentinel", "valkeys+sentinel", "valkey+cluster", "valkeys+cluster", "valkey+unix",
		},
		Open: open,
	}
}

var errClosed = errors.New("redis: the backend is closed")

type backend struct {
	prefix        string
	manualMigrate bool
	target        target
	// client is made on first use, since go-redis may dial as it makes one.
	client  func() goredis.UniversalClient
	used    atomic.Bool
	checked atomic.Bool // the store's format is ours
	// initialClock is set before checked, and serves a queue's first claim.
	initialClock atomic.Pointer[clockSample]
	callers      callers
	watch        watchers

	closed     context.Context
	markClosed context.CancelFunc
	spawning   sync.RWMutex
	goroutines sync.WaitGroup
}

func open(options adapters.Options) (adapters.Backend, error) {
	target, err := parseTarget(options)
	if err != nil {
		return nil, err
	}
	b := &backend{prefix: options.Prefix, manualMigrate: options.ManualMigrate, target: target}
	b.closed, b.markClosed = context.WithCancel(context.Background())
	b.client = sync.OnceValue(func() goredis.UniversalClient {
		b.used.Store(true)
		return target.connect()
	})
	return b, nil
}

func (b *backend) Schema() string { return "" }

func (b *backend) Migrate(ctx context.Context) error {
	_, err := await(ctx, b, func() (struct{}, error) { return struct{}{}, b.checkFormat(ctx, true) }, nil)
	return err
}

func (b *backend) checkFormat(ctx context.Context, create bool) error {
	key := b.prefix + ":format"
	values, err := b.client().Eval(ctx, readFormatSource, []string{key}).Slice()
	if err != nil {
		return err
	}
	found := reply(values).text(0)
	b.initialClock.Store(newClockSample(reply(values).time(1)))
	if found == "" {
		if !create {
			return fmt.Errorf("%w: prefix %q has not been set up; run hostler migrate", adapters.ErrFormat, b.prefix)
		}
		found, err = b.client().SetArgs(ctx, key, format, goredis.SetArgs{Mode: "NX", Get: true}).Result()
		// A full server must still be drained, and the next process will write the key.
		if errors.Is(err, goredis.Nil) || goredis.IsOOMError(err) {
			found, err = format, nil
		}
	}
	if err != nil {
		return err
	}
	b.checked.Store(found == format)
	if found != format {
		return formatError(found)
	}
	return nil
}

func formatError(found string) error {
	return fmt.Errorf("%w: the store has format %q and this version reads %s; upgrade Hostler", adapters.ErrFormat, found, format)
}

func (b *backend) Close() error {
	b.spawning.Lock()
	again := b.closed.Err() != nil
	b.markClosed()
	b.spawning.Unlock()
	var err error
	if !again && b.used.Load() {
		err = b.client().Close()
	}
	b.goroutines.Wait()
	return err
}

// spawn runs work, which may use the client, in a goroutine that Close waits for.
func (b *backend) spawn(work func()) bool {
	b.spawning.RLock()
	defer b.spawning.RUnlock()
	if b.closed.Err() != nil {
		return false
	}
	b.client()
	b.goroutines.Go(work)
	return true
}

// use runs work on a store of our format.
func use[T any](ctx context.Context, b *backend, work func() (T, error), undo func(T)) (T, error) {
	return await(ctx, b, func() (none T, _ error) {
		if !b.checked.Load() {
			if err := b.checkFormat(ctx, !b.manualMigrate); err != nil {
				return none, err
			}
		}
		return work()
	}, undo)
}

// await returns when work does or ctx ends, since go-redis does not interrupt a
// read for a cancelled context. A result that comes too late goes to undo, if set.
func await[T any](ctx context.Context, b *backend, work func() (T, error), undo func(T)) (none T, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	var result T
	done := make(chan error)
	started := b.spawn(func() {
		var err error
		result, err = work()
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil && undo != nil {
				undo(result)
			}
		}
	})
	if !started {
		return none, errClosed
	}
	select {
	case err := <-done:
		if err != nil {
			return none, explain(err)
		}
		return result, nil
	case <-ctx.Done():
		return none, fmt.Errorf("redis: %w", ctx.Err())
	}
}

// explain adds the way out to the server's terser errors.
func explain(err error) error {
	if found, ok := strings.CutPrefix(err.Error(), "FORMAT "); ok {
		return formatError(found)
	}
	_, moved := goredis.IsMovedError(err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, adapters.ErrFormat):
		return err
	case goredis.IsOOMError(err):
		return fmt.Errorf("redis is full; raise maxmemory or let workers drain it: %w", err)
	case unverified:
		return fmt.Errorf(`redis: %w; set the url parameter "ca" or "server_name", or else skip_verify=true`, err)
	case moved || goredis.HasErrorPrefix(err, "CROSSSLOT"):
		return fmt.Errorf("redis is a cluster, which needs a redis+cluster:// url: %w", err)
	case goredis.HasErrorPrefix(err, "Error compiling script"):
		return fmt.Errorf("redis 7.0 or later is needed: %w", err)
	}
	return fmt.Errorf("redis: %w", err)
}
