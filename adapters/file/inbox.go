//go:build unix

package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/job"
)

const draftSuffix = ".tmp"

// inbox is a folder that other programs put files in.
type inbox struct {
	dir string
	// taken holds the files that are on their way into the log, each named
	// ID.OLD-NAME, and the drafts of pushes. kept holds those that could not go in.
	taken, kept string

	// mu guards the rest.
	mu sync.Mutex
	// waiting is what is left of the last listing. Using it up before listing again
	// keeps the cost of a drain in proportion to its size.
	waiting []waitingFile
	counted tally
}

type waitingFile struct {
	name     string
	size     int64
	modified time.Time
}

type tally struct {
	files      int
	oldest     time.Time
	validUntil time.Time
}

func (in *inbox) draft(name string) string { return filepath.Join(in.taken, name+draftSuffix) }

// makeOwnFolder makes a folder inside an inbox.
func makeOwnFolder(path string) error {
	if err := makeFolder(path); err != nil {
		return err
	}
	return checkOwnFolder(path)
}

// checkOwnFolder refuses a symbolic link in the place of a folder inside an inbox.
func checkOwnFolder(path string) error {
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder; move it away", path)
	}
	return err
}

// isMessage leaves out what programs commonly write before they rename it.
func isMessage(entry fs.DirEntry) bool {
	name := entry.Name()
	return entry.Type().IsRegular() && !strings.HasPrefix(name, ".") &&
		!strings.HasSuffix(name, draftSuffix) && !strings.HasSuffix(name, ".part") && !strings.HasSuffix(name, "~")
}

func isTaken(entry fs.DirEntry) bool {
	_, _, ok := parseTaken(entry.Name())
	return ok
}

// listFolder returns the wanted files, oldest first.
func listFolder(dir string, wanted func(fs.DirEntry) bool) ([]waitingFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []waitingFile
	for _, entry := range entries {
		if !wanted(entry) {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		files = append(files, waitingFile{entry.Name(), info.Size(), info.ModTime()})
	}
	slices.SortFunc(files, func(a, b waitingFile) int {
		return cmp.Or(a.modified.Compare(b.modified), strings.Compare(a.name, b.name))
	})
	return files, nil
}

// count reuses a large tally, so that counting takes at most a twentieth of the time.
func (in *inbox) count() (files int, oldest time.Time, err error) {
	const large, rest = 1000, 20
	in.mu.Lock()
	defer in.mu.Unlock()
	if start := time.Now(); !start.Before(in.counted.validUntil) {
		waiting, err := listFolder(in.dir, isMessage)
		if err != nil {
			return 0, time.Time{}, err
		}
		taken, err := listFolder(in.taken, isTaken)
		if err != nil {
			return 0, time.Time{}, err
		}
		all := slices.Concat(taken, waiting)
		in.counted = tally{files: len(all)}
		if len(all) > 0 {
			in.counted.oldest = all[0].modified
		}
		if len(all) > large {
			in.counted.validUntil = time.Now().Add(rest * time.Since(start))
		}
	}
	return in.counted.files, in.counted.oldest, nil
}

// take moves up to most files to the taken folder, stopping with the one that uses
// up room. It passes over a file that it cannot move, and returns that error.
func (in *inbox) take(most, room int) (took int, failure error) {
	const maxOldName = 200
	in.mu.Lock()
	defer in.mu.Unlock()
	for listed := false; took < most && room >= 0; {
		if len(in.waiting) == 0 {
			in.counted = tally{}
			if listed {
				break
			}
			var err error
			if in.waiting, err = listFolder(in.dir, isMessage); err != nil {
				return took, err
			}
			listed = true
			continue
		}
		file := in.waiting[0]
		in.waiting = in.waiting[1:]
		name := job.NewID() + "." + strings.ToValidUTF8(file.name[:min(len(file.name), maxOldName)], "") + takenSuffix
		if err := os.Rename(filepath.Join(in.dir, file.name), filepath.Join(in.taken, name)); err == nil {
			took++
			room -= int(min(file.size, job.MaxPayload))
		} else if !errors.Is(err, fs.ErrNotExist) { // else another consumer was first
			failure = err
		}
	}
	return took, failure
}
