package launch

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// copyToAnonymousFile returns a sealed in-memory copy of the file at path.
func copyToAnonymousFile(source io.Reader, path string) (*os.File, error) {
	// /proc/self/exe shows "/memfd:" and then this name, so a program that cleans that
	// path, as filepath.Dir does, arrives at its own directory.
	const maxNameLength = 249
	name := "/.." + path
	name = name[:min(len(name), maxNameLength)]
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	descriptor, err := unix.MemfdCreate(name, flags|unix.MFD_EXEC)
	if err != nil { // MFD_EXEC needs Linux 6.3, and vm.memfd_noexec may forbid it
		descriptor, err = unix.MemfdCreate(name, flags)
	}
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(descriptor), name)
	if _, err = io.Copy(file, source); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// canHoldExecutable reports whether a binary of size bytes can run from directory and
// leave at least as much space for journals.
func canHoldExecutable(directory string, size int64) bool {
	var stat unix.Statfs_t
	return unix.Statfs(directory, &stat) == nil && stat.Flags&unix.ST_NOEXEC == 0 && stat.Bavail*uint64(stat.Bsize) >= 2*uint64(size)
}
