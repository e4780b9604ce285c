//go:build unix

package file_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/adaptertest"
	"github.com/hostler-dev/hostler/adapters/file"
	"github.com/hostler-dev/hostler/job"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	adaptertest.Run(t, func(t *testing.T, prefix string) adapters.Backend {
		return openWith(t, adapters.Options{URL: "file:" + dir, Prefix: prefix})
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openWith(t testing.TB, options adapters.Options) adapters.Backend {
	t.Helper()
	backend, err := adapters.Open([]adapters.Driver{file.Driver()}, options)
	check(t, err)
	t.Cleanup(func() { backend.Close() })
	return backend
}

// spool is a newly opened view of the queue "mail".
type spool struct {
	adapters.Queue
	t       testing.TB
	backend adapters.Backend
}

func openSpool(t testing.TB, dir string, raw bool) spool {
	t.Helper()
	backend := openWith(t, adapters.Options{URL: "file:" + dir})
	queue, err := backend.Queue(adapters.QueueOptions{Name: "mail", Raw: raw})
	check(t, err)
	return spool{queue, t, backend}
}

func logPath(dir string) string { return filepath.Join(dir, "@hostler", "queue.mail", "log") }

func bodyOf(id string, size int) []byte {
	return []byte(strings.Repeat("<"+id+">", size/(len(id)+2)+1))
}

func (s spool) push(size int, ids ...string) {
	s.t.Helper()
	var pushes []adapters.Push
	for _, id := range ids {
		pushes = append(pushes, adapters.Push{ID: id, Body: bodyOf(id, size)})
	}
	errs, err := s.Push(s.t.Context(), pushes)
	check(s.t, errors.Join(append(errs, err)...))
}

func (s spool) claim(most int) []adapters.Delivery {
	s.t.Helper()
	batch, err := s.Claim(s.t.Context(), adapters.Claim{Max: most, Lease: time.Hour})
	check(s.t, err)
	return batch.Deliveries
}

func (s spool) delete(deliveries []adapters.Delivery) {
	s.t.Helper()
	var changes []adapters.Change
	for _, d := range deliveries {
		changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Delete})
	}
	errs, err := s.Settle(s.t.Context(), changes)
	check(s.t, errors.Join(append(errs, err)...))
}

func (s spool) list(state job.State) []adapters.Record {
	s.t.Helper()
	page, err := s.List(s.t.Context(), adapters.Query{State: state, Limit: adapters.MaxBatch})
	check(s.t, err)
	return page.Records
}

func (s spool) wantReady(want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range s.list(job.Ready) {
		got = append(got, r.ID)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the ready jobs are %q, want %q", got, want)
	}
}

// contents maps each path under dir to its mode and bytes.
func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		check(t, err)
		var data []byte
		if !info.IsDir() {
			data, err = os.ReadFile(path)
		}
		found[path] = fmt.Sprintf("%s %s", info.Mode(), data)
		return err
	}))
	return found
}

func TestOpeningTouchesNothingAndFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new folder", "spool")
	s, raw := openSpool(t, dir, false), openSpool(t, dir, true)
	if _, err := os.Stat(filepath.Dir(dir)); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("before first use: %v", err)
	}
	s.push(10, "a")
	raw.pushPayloads("b")
	for path, content := range contents(t, filepath.Dir(dir)) {
		if !strings.HasPrefix(content, "drwx------ ") && !strings.HasPrefix(content, "-rw------- ") {
			t.Errorf("%s has mode %.10s", path, content)
		}
	}
}

func TestWhatRootCreatesBelongsToTheFoldersOwner(t *testing.T) {
	dir, owner := t.TempDir(), os.Geteuid()
	if owner == 0 {
		owner = 12345
		check(t, os.Chown(dir, owner, owner))
	}
	openSpool(t, dir, false).push(10, "a")
	for path := range contents(t, dir) {
		info, err := os.Stat(path)
		check(t, err)
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); uid != owner {
			t.Errorf("%s belongs to %d, want %d", path, uid, owner)
		}
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	openSpool(t, dir, false).push(10, "a")
	check(t, os.WriteFile(filepath.Join(dir, "@hostler", "format"), []byte("2\n"), 0o600))
	before := contents(t, dir)
	for _, raw := range []bool{false, true} {
		s := openSpool(t, dir, raw)
		_, pushErr := s.Push(t.Context(), []adapters.Push{{ID: "b"}})
		_, claimErr := s.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour})
		_, readErr := s.backend.State().Read(t.Context())
		_, pingErr := s.backend.Ping(t.Context())
		for i, err := range []error{pushErr, claimErr, readErr, pingErr, s.backend.Migrate(t.Context())} {
			if !errors.Is(err, adapters.ErrFormat) {
				t.Errorf("call %d: got %v, want ErrFormat", i, err)
			}
		}
	}
	if !maps.Equal(before, contents(t, dir)) {
		t.Error("the store was changed")
	}
}

func TestManualMigrateWaitsForMigrate(t *testing.T) {
	backend := openWith(t, adapters.Options{URL: "file:spool", Dir: t.TempDir(), ManualMigrate: true})
	if _, err := backend.State().Read(t.Context()); !errors.Is(err, adapters.ErrFormat) {
		t.Fatalf("got %v, want ErrFormat", err)
	}
	check(t, backend.Migrate(t.Context()))
	_, err := backend.State().Read(t.Context())
	check(t, err)
}

func TestUnusableSourcesAreRefused(t *testing.T) {
	backend := openWith(t, adapters.Options{URL: "file:" + t.TempDir()})
	for _, options := range []adapters.QueueOptions{{Name: "a", Source: "in"}, {Name: "a", Source: "x/../@hostler", Raw: true}} {
		_, err := backend.Queue(options)
		if field, ok := errors.AsType[*job.FieldError](err); !ok || field.Field != "source" {
			t.Errorf("%+v: got %v, want an error about source", options, err)
		}
	}
}

func TestWaitingForTheLockHonoursTheContext(t *testing.T) {
	dir := t.TempDir()
	s := openSpool(t, dir, false)
	s.push(10, "a")
	holder, err := os.Open(filepath.Dir(logPath(dir)))
	check(t, err)
	defer holder.Close()
	check(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_EX))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.Count(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the deadline", err)
	}
	check(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_UN))
	s.wantReady("a")
}

func TestRemovedFolderIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "spool")
	s := openSpool(t, dir, false)
	s.push(10, "a")
	check(t, os.RemoveAll(dir))
	s.push(10, "b")
	openSpool(t, dir, false).wantReady("b")
}

func BenchmarkDrain(b *testing.B) {
	const batch = 500
	for _, raw := range []bool{false, true} {
		for _, jobs := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("raw=%t/jobs=%d", raw, jobs), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					dir := b.TempDir()
					s := openSpool(b, dir, false)
					for range jobs / batch {
						ids := make([]string, batch)
						for i := range ids {
							if ids[i] = job.NewID(); raw {
								drop(b, dir, ids[i], string(bodyOf(ids[i], 100)))
							}
						}
						if !raw {
							s.push(100, ids...)
						}
					}
					b.StartTimer()
					s = openSpool(b, dir, raw)
					for range jobs / batch {
						s.delete(s.claim(batch))
					}
				}
				b.ReportMetric(float64(b.N*jobs)/b.Elapsed().Seconds(), "jobs/s")
			})
		}
	}
}
