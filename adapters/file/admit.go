//go:build unix

package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/job"
)

const takenSuffix = ".job"

func parseTaken(name string) (id, oldName string, ok bool) {
	name, ok = strings.CutSuffix(name, takenSuffix)
	id, oldName, _ = strings.Cut(name, ".")
	_, err := ulid.ParseStrict(id)
	return id, oldName, ok && err == nil
}

// admit turns the taken files into jobs. A file has its job's id in its name and
// goes only once the job is durable, so after a kill this finishes the work and
// adds nothing twice.
func (q *rawQueue) admit(ctx context.Context) error {
	entries, err := os.ReadDir(q.inbox.taken)
	if err != nil {
		return err
	}
	var pending []takenFile
	limit, totalBytes := batch.Limit{Bytes: adapters.MaxBatchBytes}, 0
	for _, entry := range entries {
		path := filepath.Join(q.inbox.taken, entry.Name())
		id, oldName, ok := parseTaken(entry.Name())
		if !ok {
			removeAbandonedDraft(path)
			continue
		}
		file, err := q.readTakenFile(path, id, oldName)
		if err != nil {
			return err
		}
		if !limit.Fits(len(pending), totalBytes, len(file.push.Body)) {
			if err := q.commit(ctx, pending); err != nil {
				return err
			}
			pending, totalBytes = nil, 0
		}
		pending, totalBytes = append(pending, file), totalBytes+len(file.push.Body)
	}
	return q.commit(ctx, pending)
}

// takenFile is a file and the job that it becomes.
type takenFile struct {
	path string
	push adapters.Push
	// keepPath is where the file is moved if the job does not hold its bytes.
	keepPath string
}

func removeAbandonedDraft(path string) {
	const abandonedAfter = time.Hour
	if info, err := os.Lstat(path); err == nil && strings.HasSuffix(path, draftSuffix) && time.Since(info.ModTime()) > abandonedAfter {
		_ = os.Remove(path) // the next claim tries again
	}
}

// readTakenFile makes the job for a file. One that cannot be a payload gives an unreadable
// job that names the cause and keepPath. A host makes that job dead, so its hooks run.
func (q *rawQueue) readTakenFile(path, id, oldName string) (takenFile, error) {
	file := takenFile{path: path, push: adapters.Push{ID: id}}
	payload, modified, err := readPayload(path)
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		return file, err // the process is at fault, not the file
	}
	if err != nil {
		file.keepPath = filepath.Join(q.inbox.kept, id)
		file.push.Body = job.EncodeUnreadableBody(fmt.Sprintf("file %q: %v; it is kept as %s", oldName, err, file.keepPath))
		return file, nil
	}
	body := job.Body{Queue: q.name, ID: id, Payload: payload, Enqueued: modified}
	file.push.Body, err = body.Encode(nil)
	return file, err
}

func readPayload(path string) (payload []byte, modified time.Time, err error) {
	// The file may have been replaced by a link or a pipe since it was listed.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, modified, errors.Unwrap(err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, modified, err
	case !info.Mode().IsRegular():
		return nil, modified, errors.New("not a regular file")
	case info.Size() > job.MaxPayload:
		return nil, modified, fmt.Errorf("it is %d bytes, and the limit is %d (8 MiB)", info.Size(), job.MaxPayload)
	}
	payload = make([]byte, info.Size())
	_, err = io.ReadFull(f, payload)
	return payload, info.ModTime(), err
}

func (q *rawQueue) commit(ctx context.Context, files []takenFile) error {
	if len(files) == 0 {
		return nil
	}
	pushes := make([]adapters.Push, len(files))
	for i := range files {
		pushes[i] = files[i].push
	}
	// An item can fail only as a duplicate, which means that it is stored.
	if _, err := q.Queue.Push(ctx, pushes); err != nil {
		return err
	}
	for _, file := range files {
		var err error
		if file.keepPath == "" {
			err = os.Remove(file.path)
		} else if err = makeOwnFolder(q.inbox.kept); err == nil {
			err = os.Rename(file.path, file.keepPath)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
