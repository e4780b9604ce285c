//go:build unix

package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/adapters/internal/table"
)

// store is one queue, or the state: a folder, which is also its lock, and a log in it.
type store struct {
	backend *backend
	dir     string

	// turn guards the rest. It is a channel so that waiting for it can be cancelled.
	turn   chan struct{}
	folder *os.File
	log    *log // nil, as is folder, until first use and after a failure
	// syncing counts the calls that still need the log's file.
	syncing sync.WaitGroup
	// compactAfter holds back another try at a compaction that failed.
	compactAfter int64
}

func (s *store) logPath() string { return filepath.Join(s.dir, logName) }

// Use syncs after it has let go of the lock, so that other calls go ahead meanwhile
// and can share the same flush of the disk.
func (s *store) Use(ctx context.Context, durable bool, f func(*table.Table) error) error {
	file, err := s.change(ctx, f)
	if err != nil || file == nil {
		return err
	}
	defer s.syncing.Done()
	if !durable {
		return nil
	}
	// Even a call that changed nothing may report a job that another has yet to sync.
	return file.Sync()
}

// change runs f and logs what it did. If it returns a file, that is not yet
// durable, and stays open until the caller has called s.syncing.Done.
func (s *store) change(ctx context.Context, f func(*table.Table) error) (*os.File, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.leave()
	changes, err := s.log.table.Run(f)
	if len(changes.IDs) > 0 {
		if err == nil {
			err = s.log.append(changes.IDs)
		}
		if err != nil {
			s.forget()
		} else if s.compact() {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	s.syncing.Add(1)
	return s.log.file, nil
}

// enter takes the lock and brings the table up to date.
func (s *store) enter(ctx context.Context) error {
	for {
		if err := s.backend.usable(ctx); err != nil {
			return err
		}
		if err := s.lock(ctx); err != nil {
			return err
		}
		info, err := os.Stat(s.logPath())
		if errors.Is(err, fs.ErrNotExist) || err == nil && (!os.SameFile(info, s.log.info) || info.Size() < s.log.end) {
			s.forget() // it was compacted, removed or restored
			continue
		}
		if err == nil {
			_, err = s.log.table.Run(func(*table.Table) error { return s.log.follow(info.Size()) })
		}
		if err != nil {
			s.forget()
		}
		return err
	}
}

func (s *store) lock(ctx context.Context) (err error) {
	if s.log != nil {
		return lock(ctx, s.folder)
	}
	if err := s.backend.checkFormat(ctx, !s.backend.manual); err != nil {
		return err
	}
	if err := makeFolder(s.dir); err != nil {
		return err
	}
	if s.folder, err = lockFolder(ctx, s.dir); err != nil {
		return err
	}
	if s.log, err = openLog(s.dir); err != nil {
		s.forget()
	}
	return err
}

func (s *store) leave() {
	if s.folder != nil {
		unlock(s.folder)
	}
}

// forget lets go of the lock and the files. The next use reads the log afresh.
func (s *store) forget() {
	if s.folder != nil {
		// Closing would not unlock while a child that is being started has the descriptor.
		unlock(s.folder)
		s.folder.Close()
	}
	if s.log != nil {
		s.syncing.Wait()
		s.log.file.Close()
	}
	s.folder, s.log = nil, nil
}

// compact replaces a wasteful log, and reports whether it did. A failure, such as
// a full disk, does not fail the call: the old log still holds everything.
func (s *store) compact() bool {
	if !s.log.wasteful() || s.log.end < s.compactAfter {
		return false
	}
	if err := replaceFile(s.logPath(), s.log.writeSnapshot); err != nil {
		s.compactAfter = s.log.end + s.log.end/4
		return false
	}
	s.compactAfter = 0
	s.forget()
	return true
}

func (s *store) Watch(ctx context.Context, wake func()) { s.backend.watch(ctx, wake, s.logPath()) }

// watch calls wake at first and whenever one of the paths has changed. Looking costs
// less than a claim, needs no lock, and has none of the limits of kernel watches.
func (b *backend) watch(ctx context.Context, wake func(), paths ...string) {
	const interval = 25 * time.Millisecond
	type stamp struct{ size, modified int64 }
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var last []stamp
	for {
		stamps := make([]stamp, len(paths))
		for i, path := range paths {
			if info, err := os.Stat(path); err == nil {
				stamps[i] = stamp{info.Size(), info.ModTime().UnixNano()}
			}
		}
		if !slices.Equal(stamps, last) {
			wake()
		}
		last = stamps
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		case <-b.closed:
			return
		}
	}
}
