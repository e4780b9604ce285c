package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var errClosed = errors.New("the backend is closed")

// Store is an [adapters.Backend] in an SQL database.
type Store struct {
	db      Database
	dialect *Dialect
	prefix  string
	manual  bool

	migrations       []Migration
	renderer         atomic.Pointer[renderer]
	transactionStart atomic.Pointer[transactionStart]

	// usable is set while the format is known to be right.
	usable atomic.Bool
	// formatLock is held during a first format check, and during a migration.
	formatLock *semaphore.Weighted
	// formatCheckedAt is when the last successful check began, as a duration since created.
	formatCheckedAt atomic.Int64
	created         time.Time

	writer  *sharedWriter // only for a SingleWriter
	watcher watcher
	// bookmarks holds a *bookmark for each queue name.
	bookmarks sync.Map

	life context.Context
	end  context.CancelFunc
}

// New does no I/O. The store closes db.
func New(db Database, dialect *Dialect, options adapters.Options) *Store {
	return NewWithMigrations(db, dialect, options, Migrations())
}

// NewWithMigrations is [New] for the format that migrations lead to.
func NewWithMigrations(db Database, dialect *Dialect, options adapters.Options, migrations []Migration) *Store {
	s := &Store{
		db: db, dialect: dialect, prefix: options.Prefix, manual: options.ManualMigrate,
		migrations: migrations, formatLock: semaphore.NewWeighted(1), created: time.Now(),
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.watcher.store = s
	if dialect.SingleWriter {
		s.writer = newSharedWriter(s)
	}
	s.renderer.Store(s.newRenderer(s.getDefaultSchema()))
	s.limitIdleTimeout(maxIdleTimeout)
	return s
}

// Queue implements [adapters.Backend].
func (s *Store) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	switch {
	case options.Raw:
		return nil, &job.FieldError{Field: "format", Problem: `cannot be "raw" in an SQL database, whose tables only Hostler writes`}
	case len(options.Source) > maxName:
		return nil, tooLong("source")
	}
	s.limitIdleTimeout(options.Lease)
	name := cmp.Or(options.Source, options.Name)
	mark, _ := s.bookmarks.LoadOrStore(name, new(bookmark))
	return &queue{store: s, name: name, key: []byte(name), seed: crc32.ChecksumIEEE([]byte(name)), bookmark: mark.(*bookmark)}, nil
}

// State implements [adapters.Backend].
func (s *Store) State() adapters.State { return state{s} }

// Ping implements [adapters.Backend]. The server is checked before the format, because
// a failed migration would not name the setting at fault.
func (s *Store) Ping(ctx context.Context) (health adapters.Health, err error) {
	if s.life.Err() != nil {
		return health, errClosed
	}
	s.usable.Store(false)
	err = s.attempt(ctx, false, func(t *tx) (err error) {
		health, err = s.db.Health(ctx, t.runner)
		return err
	})
	if err != nil {
		return health, s.outcome(ctx, err)
	}
	return health, s.open(ctx)
}

// Close implements [adapters.Backend].
func (s *Store) Close() error {
	s.end()
	s.watcher.close()
	if s.writer != nil {
		s.writer.close()
	}
	// This waits for a migration to see that s.life has ended.
	if s.formatLock.Acquire(context.Background(), 1) == nil {
		defer s.formatLock.Release(1)
	}
	return s.db.Close()
}

// queue is an [adapters.Queue].
type queue struct {
	store *Store
	name  string
	// key is the name as an argument.
	key []byte
	// seed ties receipts to this queue.
	seed     uint32
	bookmark *bookmark
}

func (q *queue) Limits() adapters.Limits {
	return adapters.Limits{
		Ordered: true, LIFO: true, Priority: true, Delay: true, Options: true, IDs: true,
		Unique: true, Keep: true, Browse: true, Fenced: true, Shared: true,
		// Watch polls once for all queues and misses nothing, so this is only a net under it.
		Poll: 20 * time.Second,
	}
}
