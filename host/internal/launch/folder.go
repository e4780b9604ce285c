package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

const (
	folderPrefix = "hostler-run-"
	// A socket's path may have 103 bytes on macOS, and the names below this take up to 55.
	longestTempDir = 48
)

// runFolder holds the files of a launcher's processes. A lock on it tells other
// hosts, and systemd's cleaner of temporary files, that it is in use.
type runFolder struct {
	mu sync.Mutex
	// lock is nil until the directory has been created.
	lock   *os.File
	made   int
	closed bool
}

// getTempDir returns the parent of run directories.
func getTempDir() string {
	base, err := filepath.Abs(os.TempDir())
	if err != nil || len(base) > longestTempDir {
		return "/tmp"
	}
	return base
}

func (f *runFolder) create() error {
	for {
		path, err := os.MkdirTemp(getTempDir(), folderPrefix)
		if err != nil {
			return err
		}
		// Until it is locked, another host's sweep may take it. Then make another.
		lock, err := lockFolder(path)
		if err == nil {
			f.lock = lock
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EWOULDBLOCK) {
			return errors.Join(err, os.Remove(path))
		}
	}
}

func lockFolder(path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

// sweep removes this user's run folders that no live host has locked.
func (f *runFolder) sweep() {
	base := getTempDir()
	entries, _ := os.ReadDir(base) // what cannot be listed is left for the system
	for _, entry := range entries {
		digits, matches := strings.CutPrefix(entry.Name(), folderPrefix)
		if _, err := strconv.ParseUint(digits, 10, 64); !matches || err != nil {
			continue
		}
		lock, err := lockFolder(filepath.Join(base, entry.Name()))
		if err != nil {
			continue
		}
		if info, err := lock.Stat(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			_ = removeAll(lock.Name()) // the next host tries again
		}
		lock.Close()
	}
}

func (f *runFolder) remove() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	if f.lock == nil {
		return nil
	}
	err := errors.Join(removeAll(f.lock.Name()), f.lock.Close())
	f.lock = nil
	return err
}

// files are one process's own. They lie directly in the run folder, where a plugin
// that runs as another user cannot swap them for links.
type files struct {
	sockets, scratch string
	journal          *os.File
}

// newFiles makes a process's files, for the given user if that is not nil.
func (f *runFolder) newFiles(user *syscall.Credential) (made files, err error) {
	stem, err := f.nextStem(user != nil)
	if err != nil {
		return files{}, err
	}
	made = files{sockets: stem, scratch: stem + ".scratch"}
	if made.journal, err = createJournal(stem); err != nil {
		return files{}, wrapTempDirError(err)
	}
	err = errors.Join(os.Mkdir(made.sockets, 0o700), os.Mkdir(made.scratch, 0o700))
	if user != nil {
		for _, path := range made.paths() {
			err = errors.Join(err, os.Chown(path, int(user.Uid), int(user.Gid)))
		}
	}
	if err != nil {
		return files{}, wrapTempDirError(errors.Join(err, made.remove()))
	}
	return made, nil
}

func createJournal(stem string) (*os.File, error) { return journal.Create(stem + ".journal") }

func (f *runFolder) nextStem(forOtherUser bool) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return "", fs.ErrClosed
	}
	if f.lock == nil {
		if err := f.create(); err != nil {
			return "", wrapTempDirError(err)
		}
	}
	// A cleaner of temporary files may have taken the folder of a long-idle host.
	if _, err := os.Lstat(f.lock.Name()); errors.Is(err, fs.ErrNotExist) {
		gone := f.lock
		if err := f.create(); err != nil {
			return "", wrapTempDirError(err)
		}
		gone.Close()
	}
	if forOtherUser {
		if err := f.lock.Chmod(0o711); err != nil {
			return "", err
		}
	}
	f.made++
	return filepath.Join(f.lock.Name(), strconv.Itoa(f.made)), nil
}

func (f files) paths() []string { return []string{f.sockets, f.scratch, f.journal.Name()} }

func (f files) remove() error {
	err := f.journal.Close()
	for _, path := range f.paths() {
		err = errors.Join(err, removeAll(path))
	}
	return err
}

// removeAll also removes the folders that a job has made read-only.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Whatever goes wrong here, the second try reports it.
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
