package launch

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// descriptorsPerStart is the most descriptors that the host has open for one process
// while it starts: the journal, pipes, sockets and the fork's own.
const descriptorsPerStart = 14

// CheckResources reports a fault of the machine that would stop a worker from starting
// or journalling: a temporary directory that is unwritable or has no free blocks or
// inodes, or too few free file descriptors. It allocates what a start does, and frees it.
//
// To learn why a process died, call it before [Process.Close], which frees resources.
func (l *Launcher) CheckResources() error {
	// Concurrent checks, as from a flood of /readyz requests, would exhaust what they measure.
	l.resourceCheck.Lock()
	defer l.resourceCheck.Unlock()
	if err := checkDescriptors(); err != nil {
		return err
	}
	return l.folder.checkSpace()
}

func checkDescriptors() error {
	const message = "the host has fewer than %d free file descriptors (see ulimit -n): %w"
	file, err := os.Open(os.DevNull)
	if err != nil {
		return fmt.Errorf(message, descriptorsPerStart, err)
	}
	defer file.Close()
	for range descriptorsPerStart - 1 {
		duplicate, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf(message, descriptorsPerStart, err)
		}
		defer unix.Close(duplicate)
	}
	return nil
}

// checkSpace creates a journal, and verifies that inodes remain for a process's other files.
func (f *runFolder) checkSpace() error {
	// Two directories, the socket and a job's scratch directory.
	const otherInodeCount = 4
	stem, err := f.nextStem(false)
	if err != nil {
		return err
	}
	file, err := createJournal(stem)
	if err != nil {
		return wrapTempDirError(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var stat unix.Statfs_t
	// A file system that has no inode limit reports a total of 0.
	if err := unix.Fstatfs(int(file.Fd()), &stat); err == nil && stat.Files > 0 && stat.Ffree < otherInodeCount {
		return wrapTempDirError(fmt.Errorf("only %d inodes are free: %w", stat.Ffree, unix.ENOSPC))
	}
	return nil
}

func wrapTempDirError(err error) error {
	return fmt.Errorf("cannot write to the temporary directory %s: %w", getTempDir(), err)
}
