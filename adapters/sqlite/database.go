package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

const (
	readers = 4
	// Readers wait only while the file is being switched to WAL or recovered.
	readerPragmas = "_pragma=busy_timeout(30000)&_pragma=query_only(1)"
	// The writer does not wait inside SQLite, whose sleeps grow until a busy
	// neighbour starves it. The store asks again instead.
	writerPragmas = "_pragma=busy_timeout(0)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)" +
		"&_pragma=cache_size(-8192)&_pragma=temp_store(MEMORY)&_pragma=journal_size_limit(67108864)" +
		// A longer log lets one checkpoint cover many writes to a page, as when jobs of mixed priority share it.
		"&_pragma=wal_autocheckpoint(8000)"
)

// database is one connection that writes and a few that read.
type database struct {
	path            string
	writer, readers chan *session
	closing         sync.Once
}

func newDatabase(path string) *database {
	d := &database{path: path, writer: make(chan *session, 1), readers: make(chan *session, readers)}
	d.writer <- &session{home: d.writer, pragmas: writerPragmas}
	for range readers {
		d.readers <- &session{home: d.readers, pragmas: readerPragmas}
	}
	return d
}

func (d *database) Session(ctx context.Context, write bool) (sqlstore.Session, error) {
	pool := d.readers
	if write {
		pool = d.writer
	}
	select {
	case s, open := <-pool:
		if !open {
			return nil, errors.New("the backend is closed")
		}
		if err := s.connect(ctx, d.path); err != nil {
			s.Release(false)
			return nil, fmt.Errorf("open %s: %w", d.path, err)
		}
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *database) Health(ctx context.Context, r sqlstore.Runner) (adapters.Health, error) {
	var version string
	err := r.Run(ctx, []sqlstore.Statement{{SQL: "SELECT sqlite_version()", Row: sqlstore.Into(&version)}})
	return adapters.Health{Server: "SQLite " + version}, err
}

// Close waits for the sessions that are on loan.
func (d *database) Close() (err error) {
	d.closing.Do(func() {
		for _, pool := range []chan *session{d.readers, d.writer} {
			for range cap(pool) {
				err = errors.Join(err, (<-pool).disconnect())
			}
			close(pool)
		}
	})
	return err
}

// session is a connection, opened on first use, with its prepared statements.
type session struct {
	home    chan *session
	pragmas string

	db       *sql.DB
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func (s *session) connect(ctx context.Context, path string) (err error) {
	if s.conn != nil {
		return nil
	}
	if err := createPrivate(path); err != nil {
		return err
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: s.pragmas}
	if s.db, err = sql.Open("sqlite", dsn.String()); err != nil {
		return err
	}
	s.prepared = map[string]*sql.Stmt{}
	s.conn, err = s.db.Conn(ctx)
	return err
}

func (s *session) disconnect() (err error) {
	for _, statement := range s.prepared {
		err = errors.Join(err, statement.Close())
	}
	if s.conn != nil {
		err = errors.Join(err, s.conn.Close())
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	s.db, s.conn, s.prepared = nil, nil, nil
	return err
}

// creating keeps connections from opening a file that createPrivate still has
// open, since closing any descriptor drops all of the process's locks on a file.
var creating sync.Mutex

// createPrivate makes a missing file for its owner alone. SQLite gives the -wal
// and -shm files the same permissions.
func createPrivate(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (s *session) Run(ctx context.Context, statements []sqlstore.Statement) error {
	return sqlstore.Serial{Querier: s, Bind: bind}.Run(ctx, statements)
}

func (s *session) Release(reusable bool) {
	if !reusable {
		_ = s.disconnect() // the failure that led here is the one to report
	}
	s.home <- s
}

func (s *session) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement := s.prepared[query]; statement != nil {
		return statement, nil
	}
	statement, err := s.conn.PrepareContext(ctx, query)
	if err == nil {
		s.prepared[query] = statement
	}
	return statement, err
}

func (s *session) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := s.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (s *session) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := s.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}
