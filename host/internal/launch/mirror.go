package launch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// mirror is a directory tree that repeats a plugin's absolute path below its root. The
// plugin's file is a copy of the snapshot, and every other entry of the directories on
// that path is a symbolic link to the original. A plugin that runs from it therefore
// finds its sibling files, and those of parent directories, relative to its own path.
type mirror struct {
	root string
	// entryPath is the path to execute. It is a link to copyPath if the plugin's path is a link.
	entryPath, copyPath string
	copyVersion         fileVersion
	// directories maps each original directory to its modification time when it was last linked.
	directories map[string]time.Time
}

// createMirror writes the snapshot below root. user, if not nil, may read but not modify it.
func createMirror(root string, s *snapshot, user *syscall.Credential) (*mirror, error) {
	m := &mirror{root: root, entryPath: filepath.Join(root, s.path), copyPath: filepath.Join(root, s.target), directories: map[string]time.Time{}}
	for _, path := range []string{s.path, s.target} {
		for path != "/" {
			path = filepath.Dir(path)
			m.directories[path] = time.Time{}
		}
	}
	if err := m.populate(s.newReader(), user); err != nil {
		return nil, errors.Join(err, removeAll(root))
	}
	return m, nil
}

func (m *mirror) populate(contents io.Reader, user *syscall.Credential) (err error) {
	for directory := range m.directories {
		path := filepath.Join(m.root, directory)
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
		if directory != "/" {
			if err := os.Chmod(path, 0o755); err != nil { //nolint:gosec // the root restricts access
				return err
			}
		}
	}
	if user != nil {
		if err := errors.Join(os.Chown(m.root, -1, int(user.Gid)), os.Chmod(m.root, 0o750)); err != nil { //nolint:gosec // for the user's group
			return err
		}
	}
	if m.entryPath != m.copyPath {
		if err := os.Symlink(m.copyPath, m.entryPath); err != nil {
			return err
		}
	}
	if err := writeExecutable(m.copyPath, contents); err != nil {
		return err
	}
	m.copyVersion, err = getFileVersion(m.copyPath)
	return err
}

func writeExecutable(path string, contents io.Reader) error {
	// A child that is forked while the file is open for writing would make the exec fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Chmod(0o555), file.Close())
}

// isIntact is false once the copy has been modified or removed, as by a cleaner of temporary files.
func (m *mirror) isIntact() bool {
	version, err := getFileVersion(m.entryPath)
	return err == nil && version == m.copyVersion
}

// linkSiblings links the entries that the original directories have gained since the last call.
func (m *mirror) linkSiblings() error {
	for directory, linkedAt := range m.directories {
		info, err := os.Stat(directory)
		if err != nil || info.ModTime().Equal(linkedAt) {
			continue
		}
		// A shared directory such as /tmp is large and changes constantly. Unless the plugin
		// is directly in it, its entries are unrelated.
		mirrored := filepath.Join(m.root, directory)
		if info.Mode()&fs.ModeSticky != 0 && mirrored != filepath.Dir(m.entryPath) && mirrored != filepath.Dir(m.copyPath) {
			continue
		}
		entries, err := os.ReadDir(directory)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			err := os.Symlink(filepath.Join(directory, entry.Name()), filepath.Join(mirrored, entry.Name()))
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		m.directories[directory] = info.ModTime()
	}
	return nil
}
