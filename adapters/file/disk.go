//go:build unix

package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	folderMode = 0o700
	fileMode   = 0o600
)

// makeFolder durably creates a folder and its parents, where they are missing.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	inheritOwner(path)
	return syncFolder(parent)
}

// inheritOwner gives what root creates to the owner of its folder, so that a command
// run with sudo does not lock the hosts out. Root may be refused, and carries on.
func inheritOwner(path string) {
	if os.Geteuid() != 0 {
		return
	}
	if parent, err := os.Stat(filepath.Dir(path)); err == nil {
		owner := parent.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// writeFile durably creates a file's content, and leaves no file if it fails.
func writeFile(path string, write func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	inheritOwner(path)
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path) // the first error says more
	}
	return err
}

// replaceFile atomically and durably sets a file's content. The caller must hold
// the lock of its folder.
func replaceFile(path string, write func(*os.File) error) error {
	draft := path + ".new"
	if err := removeIfThere(draft); err != nil {
		return err
	}
	if err := writeFile(draft, write); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// lockFolder opens a folder and takes its lock, which lasts until the file is
// closed or the process dies.
func lockFolder(ctx context.Context, path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, folder); err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

// lock polls, since a blocked flock cannot be cancelled.
func lock(ctx context.Context, folder *os.File) error {
	retry := backoff.Policy{Initial: 100 * time.Microsecond, Max: 5 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return os.NewSyscallError("lock "+folder.Name(), err)
		}
		if !clock.Sleep(ctx, retry.Delay(attempt)) {
			return fmt.Errorf("wait for the process that has locked %s: %w", folder.Name(), ctx.Err())
		}
	}
}

// unlock cannot fail on an open file.
func unlock(folder *os.File) { _ = syscall.Flock(int(folder.Fd()), syscall.LOCK_UN) }
