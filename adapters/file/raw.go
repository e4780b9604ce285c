//go:build unix

package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/table"
	"github.com/hostler-dev/hostler/job"
)

// rawQueue is an inbox in front of an ordinary queue. A file stays in the inbox
// until a claim needs it, and is an ordinary job from then on.
type rawQueue struct {
	*table.Queue
	store *store
	name  string
	inbox *inbox
}

func newRawQueue(b *backend, queue *table.Queue, store *store, options adapters.QueueOptions) (adapters.Queue, error) {
	dir := filepath.Clean(cmp.Or(options.Source, options.Name))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(b.dir, dir)
	}
	if inside, err := filepath.Rel(b.dir, dir); err == nil && strings.HasPrefix(inside, storeMark) {
		return nil, &job.FieldError{Field: "source", Problem: fmt.Sprintf("%q is among Hostler's own folders; name another", options.Source)}
	}
	// These are in the inbox because a rename cannot leave its file system.
	own := filepath.Join(dir, "."+keepCase(b.prefix)+"."+keepCase(options.Name))
	return &rawQueue{Queue: queue, store: store, name: options.Name, inbox: &inbox{dir: dir, taken: own + ".taken", kept: own + ".kept"}}, nil
}

func (q *rawQueue) Limits() adapters.Limits {
	return adapters.Limits{Ordered: true, Keep: true, Fenced: true, Shared: true, Poll: q.Poll}
}

// prepare makes the folders, unless the store is one to leave untouched.
func (q *rawQueue) prepare(ctx context.Context) error {
	if err := q.store.backend.checkFormat(ctx, !q.store.backend.manual); err != nil {
		return err
	}
	return makeOwnFolder(q.inbox.taken)
}

// Push writes each payload as a file, for this queue or another program to take.
func (q *rawQueue) Push(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	if err := q.prepare(ctx); err != nil {
		return nil, err
	}
	var errs adapters.Errors
	var names []string
	// Syncs that overlap share a flush of the disk.
	const atOnce = 16
	var writers errgroup.Group
	writers.SetLimit(atOnce)
	now := time.Now()
	for i, p := range jobs {
		body, err := job.DecodeBody(p.Body)
		if err != nil {
			errs.Set(i, len(jobs), &job.FieldError{Field: "payload", Problem: "cannot be read: " + err.Error()})
			continue
		}
		// With the same time, files are taken in the order of their names.
		name := job.NewID()
		names = append(names, name)
		writers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return writeFile(q.inbox.draft(name), func(f *os.File) error {
				_, err := f.Write(body.Payload)
				return cmp.Or(err, os.Chtimes(f.Name(), now, now))
			})
		})
	}
	err := writers.Wait()
	for _, name := range names {
		if err == nil {
			err = os.Rename(q.inbox.draft(name), filepath.Join(q.inbox.dir, name))
		}
		if err != nil {
			_ = os.Remove(q.inbox.draft(name)) // it may not have been written
		}
	}
	if err != nil {
		return nil, err
	}
	return errs, syncFolder(q.inbox.dir)
}

// Claim holds the lock of the taken folder throughout. So no job is run before
// the file that it came from, left there by a killed process, has been cleared away.
func (q *rawQueue) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	if err := q.prepare(ctx); err != nil {
		return adapters.Batch{}, err
	}
	folder, err := lockFolder(ctx, q.inbox.taken)
	if err != nil {
		return adapters.Batch{}, err
	}
	defer folder.Close()
	defer unlock(folder)
	for {
		counts, err := q.Queue.Count(ctx)
		if err != nil {
			return adapters.Batch{}, err
		}
		// Taking at least one keeps a stream of retries from starving the inbox.
		took, takeErr := q.inbox.take(max(claim.Max-int(counts.Ready), 1), cmp.Or(claim.MaxBytes, adapters.MaxBatchBytes))
		if err := q.admit(ctx); err != nil {
			return adapters.Batch{}, err
		}
		batch, err := q.Queue.Claim(ctx, claim)
		if err != nil || len(batch.Deliveries) > 0 {
			return batch, err
		}
		if took == 0 {
			return batch, takeErr
		}
	}
}

// Settle also removes the file that was kept for a job that it deletes.
func (q *rawQueue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	errs, err := q.Queue.Settle(ctx, changes)
	if err != nil || checkOwnFolder(q.inbox.kept) != nil {
		return errs, err
	}
	for i, c := range changes {
		if _, err := ulid.ParseStrict(c.ID); err == nil && c.Action == adapters.Delete && errs.At(i) == nil {
			_ = os.Remove(filepath.Join(q.inbox.kept, c.ID)) // most jobs have none
		}
	}
	return errs, nil
}

func (q *rawQueue) Count(ctx context.Context) (adapters.Counts, error) {
	counts, err := q.Queue.Count(ctx)
	if err != nil {
		return counts, err
	}
	files, oldest, err := q.inbox.count()
	counts.Ready += int64(files)
	if files > 0 {
		counts.OldestWait = max(counts.OldestWait, time.Since(oldest))
	}
	return counts, err
}

func (q *rawQueue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	unsupported := fmt.Errorf("a raw queue lists only finished jobs: %w", errors.ErrUnsupported)
	if query.State != "" && !query.State.Final() {
		return adapters.Page{}, unsupported
	}
	page, err := q.Queue.List(ctx, query)
	if err == nil && query.State == "" && len(page.Records) == 0 {
		return page, unsupported
	}
	return page, err
}

func (q *rawQueue) Watch(ctx context.Context, wake func()) {
	q.store.backend.watch(ctx, wake, q.store.logPath(), q.inbox.dir)
}
