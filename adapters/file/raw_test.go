//go:build unix

package file_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// drop enqueues as another program would.
func drop(t testing.TB, dir, name, content string) string {
	inbox := filepath.Join(dir, "mail")
	check(t, os.MkdirAll(inbox, 0o700))
	draft, path := filepath.Join(inbox, ".draft"), filepath.Join(inbox, name)
	check(t, os.WriteFile(draft, []byte(content), 0o600))
	check(t, os.Rename(draft, path))
	return path
}

func (s spool) pushPayloads(payloads ...string) {
	var pushes []adapters.Push
	for _, payload := range payloads {
		body := job.NewBody(job.Job{Queue: "mail", Payload: []byte(payload)}, time.Now())
		data, err := body.Encode(nil)
		check(s.t, err)
		pushes = append(pushes, adapters.Push{ID: body.ID, Body: data})
	}
	errs, err := s.Push(s.t.Context(), pushes)
	check(s.t, errors.Join(append(errs, err)...))
}

func payloadOf(t testing.TB, d adapters.Delivery) string {
	body, err := job.DecodeBody(d.Body)
	check(t, err)
	return string(body.Payload)
}

// wantPayloads claims one at a time until there are no more.
func (s spool) wantPayloads(want ...string) {
	s.t.Helper()
	var got []string
	for next := s.claim(1); len(next) > 0; next = s.claim(1) {
		got = append(got, payloadOf(s.t, next[0]))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got payloads %.60q, want %.60q", got, want)
	}
}

func TestFilesAreTakenOldestFirst(t *testing.T) {
	dir := t.TempDir()
	want := []string{"\x00\xff\r\n", "", "third"}
	for i, name := range []string{"z", "é with spaces\n", strings.Repeat("n", 255)} {
		at := time.Now().Add(time.Duration(i-3) * time.Hour)
		check(t, os.Chtimes(drop(t, dir, name, want[i]), at, at))
	}
	s := openSpool(t, dir, true)
	if counts, err := s.Count(t.Context()); err != nil || counts.Ready != 3 || counts.OldestWait < 3*time.Hour {
		t.Fatalf("Count = %+v, %v", counts, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "mail", "z")); err != nil {
		t.Fatalf("counting took a file: %v", err)
	}
	s.wantPayloads(want...)
	drop(t, dir, "z", "a name used again")
	s.wantPayloads("a name used again")
}

func TestPushedFilesHoldThePayloadAloneInOrder(t *testing.T) {
	dir, source := t.TempDir(), t.TempDir()
	backend := openWith(t, adapters.Options{URL: "file:" + dir})
	queue, err := backend.Queue(adapters.QueueOptions{Name: "mail", Source: source, Raw: true})
	check(t, err)
	s := spool{queue, t, backend}
	var want []string
	for i := range 40 {
		want = append(want, fmt.Sprint(i))
	}
	s.pushPayloads(want...)
	paths, _ := filepath.Glob(filepath.Join(source, "[^.]*"))
	if data, err := os.ReadFile(paths[0]); err != nil || len(paths) != len(want) || string(data) != "0" {
		t.Fatalf("there are %d files, and the first holds %q (%v)", len(paths), data, err)
	}
	s.wantPayloads(want...)
}

func TestWhatIsNoMessageIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	var paths []string
	for _, name := range []string{".hidden", "a.tmp", "a.part", "a~"} {
		paths = append(paths, drop(t, dir, name, "unfinished"))
	}
	link, folder, pipe := filepath.Join(dir, "mail", "link"), filepath.Join(dir, "mail", "folder"), filepath.Join(dir, "mail", "pipe")
	check(t, errors.Join(os.Symlink(paths[0], link), os.Mkdir(folder, 0o700), syscall.Mkfifo(pipe, 0o600)))
	drop(t, dir, "message", "real")
	s := openSpool(t, dir, true)
	s.wantPayloads("real")
	for _, path := range append(paths, link, folder, pipe) {
		_, err := os.Lstat(path)
		check(t, err)
	}
	if counts, err := s.Count(t.Context()); err != nil || counts.Ready != 0 || counts.Dead != 0 {
		t.Errorf("Count = %+v, %v", counts, err)
	}
}

func TestFileThatCannotBeAPayloadIsDeliveredAsUnreadableAndKept(t *testing.T) {
	tests := map[string]struct {
		spoil  func(path string) error
		reason string
	}{
		"oversized": {func(path string) error { return os.Truncate(path, job.MaxPayload+1) }, "8 MiB"},
		"replaced by a link": {func(path string) error {
			target := filepath.Join(filepath.Dir(path), ".elsewhere")
			return errors.Join(os.Rename(path, target), os.Symlink(target, path))
		}, "symbolic link"},
	}
	if os.Geteuid() != 0 { // root can read anything
		test := tests["oversized"]
		test.spoil, test.reason = func(path string) error { return os.Chmod(path, 0) }, "permission denied"
		tests["unreadable"] = test
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			drop(t, dir, "1", "first")
			bad := drop(t, dir, "2", "precious")
			drop(t, dir, "3", "last")
			s := openSpool(t, dir, true)
			s.claim(1)
			check(t, test.spoil(bad))
			delivery := s.claim(1)[0]
			s.wantPayloads("last")

			_, err := job.DecodeBody(delivery.Body)
			reason, kept, _ := strings.Cut(fmt.Sprint(err), "; it is kept as ")
			errs, err := s.Settle(t.Context(), []adapters.Change{{Receipt: delivery.Receipt, Action: adapters.Dead}})
			check(t, errors.Join(append(errs, err)...))
			dead := s.list(job.Dead)
			if !strings.Contains(reason, test.reason) || !strings.Contains(reason, `"2"`) {
				t.Errorf("the reason is %q", reason)
			}
			check(t, os.Chmod(kept, 0o600))
			if data, err := os.ReadFile(kept); err != nil || !strings.HasPrefix(string(data), "precious") {
				t.Fatalf("the kept file holds %.20q (%v)", data, err)
			}
			s.delete([]adapters.Delivery{{Receipt: dead[0].Receipt}})
			if _, err := os.Lstat(kept); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("after the job was deleted: %v", err)
			}
		})
	}
}

func TestLinkInPlaceOfTheTakenFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	path := drop(t, dir, "a", "x")
	check(t, os.Symlink(t.TempDir(), filepath.Join(dir, "mail", ".hostler.mail.taken")))
	if _, err := openSpool(t, dir, true).Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour}); err == nil {
		t.Error("the claim went through a link")
	}
	_, err := os.Stat(path)
	check(t, err)
}

func TestWatchSeesADroppedFile(t *testing.T) {
	dir := t.TempDir()
	woken := make(chan struct{}, 100)
	go openSpool(t, dir, true).Watch(t.Context(), func() { woken <- struct{}{} })
	for range 2 {
		select {
		case <-woken:
			drop(t, dir, "a", "x")
		case <-time.After(2 * time.Minute):
			t.Fatal("no wake")
		}
	}
}
