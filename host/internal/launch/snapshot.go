package launch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/shim"
)

// command is what a shim is to run.
type command struct {
	shim.Spec
	// executable, if set, is the open file that Spec.Path refers to by descriptor.
	executable *os.File
}

// fileVersion changes whenever a path gets other contents. It includes the change
// time because, unlike the modification time, that cannot be restored.
type fileVersion struct {
	device, inode     uint64
	mode              uint32
	size              int64
	modified, changed unix.Timespec
}

func getFileVersion(path string) (fileVersion, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fileVersion{uint64(stat.Dev), stat.Ino, uint32(stat.Mode), stat.Size, stat.Mtim, stat.Ctim}, err //nolint:unconvert // the types depend on the system
}

// snapshot is a private copy of a plugin's file.
type snapshot struct {
	// path is the plugin's path with its directory resolved, and target with every link resolved.
	source, path, target string
	version              fileVersion
	// contents is nil if the host may execute the file but not read it.
	contents *os.File
	// getDigest hashes contents on first use, which most plugins never need.
	getDigest func() (string, error)
	// interpreter is a script's interpreter and optional argument, and nil for a binary.
	interpreter []string

	mu     sync.Mutex
	mirror *mirror
	// contentsDiffer is the result of comparing the source when its change time was comparedAt.
	comparedAt     unix.Timespec
	contentsDiffer bool
}

// takeSnapshot copies the executor's plugin, and verifies the copy against its sha256.
func takeSnapshot(e config.Executor) (*snapshot, error) {
	s := &snapshot{source: e.Plugin}
	err := s.copySource()
	switch {
	case errors.Is(err, fs.ErrPermission) && e.SHA256 == "":
		return s, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, e.Problem("sha256", fmt.Sprintf("the plugin's sha256 cannot be checked: %v", err))
	case err != nil:
		err = fmt.Errorf("copy plugin %s: %w", e.Plugin, err)
	case s.isSourceModified():
		err = fmt.Errorf("plugin %s was modified while it was being read", e.Plugin)
	case e.SHA256 != "":
		var digest string
		if digest, err = s.getDigest(); err == nil && digest != e.SHA256 {
			err = e.Problem("sha256", fmt.Sprintf("plugin %s has sha256 %s, not the one that is pinned", e.Plugin, digest))
		}
	}
	if err != nil {
		_ = s.close() // there is no mirror yet, and err says more
		return nil, err
	}
	s.interpreter = parseShebang(s.newReader())
	return s, nil
}

func (s *snapshot) copySource() (err error) {
	if s.version, err = getFileVersion(s.source); err != nil {
		return err
	}
	s.comparedAt = s.version.changed
	absolute, err := filepath.Abs(s.source)
	if err != nil {
		return err
	}
	directory, err := filepath.EvalSymlinks(filepath.Dir(absolute))
	if err != nil {
		return err
	}
	s.path = filepath.Join(directory, filepath.Base(absolute))
	if s.target, err = filepath.EvalSymlinks(s.path); err != nil {
		return err
	}
	source, err := os.Open(s.source)
	if err != nil {
		return err
	}
	defer source.Close()
	if s.contents, err = copyToAnonymousFile(source, s.target); err != nil {
		return err
	}
	s.getDigest = sync.OnceValues(func() (string, error) { return computeDigest(s.newReader()) })
	return nil
}

func (s *snapshot) newReader() io.Reader { return io.NewSectionReader(s.contents, 0, s.version.size) }

func (s *snapshot) isSourceModified() bool {
	version, err := getFileVersion(s.source)
	changed := version.changed
	if version.changed = s.version.changed; err != nil || version != s.version {
		return true
	}
	// Adding or removing a hard link also updates the change time, so the contents decide.
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed != s.comparedAt && s.contents != nil {
		digest, err := computeFileDigest(s.source)
		acceptedDigest, acceptedErr := s.getDigest()
		if err != nil || acceptedErr != nil {
			return true
		}
		s.comparedAt, s.contentsDiffer = changed, digest != acceptedDigest
	}
	return s.contentsDiffer
}

// buildCommand changes spec to run the snapshot, from a mirror of the plugin's directory.
// A binary runs from memory if the temporary directory is too small or mounted noexec.
func (s *snapshot) buildCommand(spec shim.Spec, folder *runFolder) (command, error) {
	if s.contents == nil {
		return command{}, errors.New("the file was modified, and the host had no permission to read it; reload to accept the new file")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mirror == nil || !s.mirror.isIntact() {
		root, err := folder.nextStem(spec.User != nil)
		if err != nil {
			return command{}, err
		}
		if s.interpreter == nil && !canHoldExecutable(filepath.Dir(root), s.version.size) {
			spec.Path = shim.ExecutablePath
			return command{Spec: spec, executable: s.contents}, nil
		}
		if s.mirror != nil {
			_ = removeAll(s.mirror.root) // what is left goes with the run directory
		}
		if s.mirror, err = createMirror(root+".plugin", s, spec.User); err != nil {
			return command{}, err
		}
	}
	if err := s.mirror.linkSiblings(); err != nil {
		return command{}, err
	}
	spec.Path = s.mirror.entryPath
	if s.interpreter != nil && unix.Access(spec.Path, unix.X_OK) != nil {
		// An interpreter can read a script on a noexec mount.
		spec.Path, spec.Args = s.interpreter[0], slices.Concat(s.interpreter, []string{spec.Path}, spec.Args[1:])
	}
	return command{Spec: spec}, nil
}

func (s *snapshot) close() (err error) {
	if s.contents != nil {
		err = s.contents.Close()
	}
	if s.mirror != nil {
		err = errors.Join(err, removeAll(s.mirror.root))
	}
	return err
}

// parseShebang returns the interpreter and optional argument of a #! line as Linux
// splits it, or nil if there is no such line.
func parseShebang(contents io.Reader) []string {
	var head [256]byte
	length, _ := io.ReadFull(contents, head[:]) // a script may be shorter
	line, _, _ := bytes.Cut(head[:length], []byte("\n"))
	rest, isScript := strings.CutPrefix(string(line), "#!")
	if !isScript {
		return nil
	}
	const blanks = " \t"
	rest = strings.Trim(rest, blanks)
	if index := strings.IndexAny(rest, blanks); index >= 0 {
		return []string{rest[:index], strings.TrimLeft(rest[index:], blanks)}
	}
	return []string{rest}
}

func computeFileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return computeDigest(file)
}

func computeDigest(contents io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, contents)
	return hex.EncodeToString(hash.Sum(nil)), err
}
