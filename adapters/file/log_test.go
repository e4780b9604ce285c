//go:build unix

package file_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

func readLog(t *testing.T, dir string) []byte {
	data, err := os.ReadFile(logPath(dir))
	check(t, err)
	return data
}

func (s spool) wantRisks(n int) {
	s.t.Helper()
	health, err := s.backend.Ping(s.t.Context())
	if err != nil || len(health.Risks) != n {
		s.t.Fatalf("Ping = %q, %v; want %d risks", health.Risks, err, n)
	}
}

func TestBatchCutShortAtAnyByteIsDroppedWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openSpool(t, dir, false)
	s.push(1, "a")
	before := len(readLog(t, dir))
	s.push(1, "b", "c")
	whole := readLog(t, dir)
	for cut := before; cut < len(whole); cut++ {
		check(t, os.WriteFile(logPath(dir), whole[:cut], 0o600))
		next, later := openSpool(t, dir, false), openSpool(t, dir, false)
		next.push(1, "d")
		later.wantReady("a", "d")
		later.wantRisks(0)
		next.backend.Close()
		later.backend.Close()
	}
}

func TestDamageCostsOnlyItsOwnBatchAndIsReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openSpool(t, dir, false)
	s.push(1, "a")
	start := len(readLog(t, dir))
	s.push(1, "b")
	end := len(readLog(t, dir))
	s.push(1, "c")
	whole := readLog(t, dir)
	body := bytes.Index(whole, bodyOf("b", 1))
	for at := start; at < end; at++ {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0x40
		check(t, os.WriteFile(logPath(dir), damaged, 0o600))
		s := openSpool(t, dir, false)
		if at >= body && at < body+len(bodyOf("b", 1)) {
			s.wantReady("a", "b", "c")
			if got := s.list(job.Ready)[1].Body; got != nil {
				t.Fatalf("a damaged body came back as %q", got)
			}
		} else {
			s.wantReady("a", "c")
		}
		s.wantRisks(1)
		s.backend.Close()
		copies, _ := filepath.Glob(filepath.Join(filepath.Dir(logPath(dir)), "damaged.*"))
		check(t, os.Remove(copies[0]))
	}
}

func TestLogWithADamagedStartIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	openSpool(t, dir, false).push(1, "a")
	damaged := readLog(t, dir)
	damaged[0]++
	check(t, os.WriteFile(logPath(dir), damaged, 0o600))
	_, err := openSpool(t, dir, false).Push(t.Context(), []adapters.Push{{ID: "b"}})
	if err == nil || !strings.Contains(err.Error(), logPath(dir)) || !bytes.Equal(readLog(t, dir), damaged) {
		t.Fatalf("got %v, want an error that names the log, and no change to it", err)
	}
}

func TestCompactionKeepsJobsAndReceipts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	idle, busy := openSpool(t, dir, false), openSpool(t, dir, false)
	idle.push(400_000, "held", "also held")
	held := idle.claim(2)
	for i := range 50 {
		busy.push(400_000, fmt.Sprint(i))
		busy.delete(busy.claim(1))
	}
	if size := len(readLog(t, dir)); size > 4<<20 {
		t.Errorf("the log has %d bytes for two jobs", size)
	}
	busy.push(1, "last")
	idle.wantReady("last")
	for _, r := range idle.list(job.Running) {
		if !bytes.Equal(r.Body, bodyOf(r.ID, 400_000)) {
			t.Errorf("the body of %q changed", r.ID)
		}
	}
	idle.delete(held)
}

// The store in testdata pins format 1, and must never be written again.
func TestOpensAStoreOfFormatOne(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	s := openSpool(t, dir, false)
	s.wantReady("urgent", "ready")
	dead := s.list(job.Dead)
	if len(dead) != 1 || string(dead[0].Body) != "dead body" || string(dead[0].Status) != "why" {
		t.Errorf("the dead jobs are %+v", dead)
	}
	if errs, err := s.Push(t.Context(), []adapters.Push{{ID: "new", Unique: "key"}}); err != nil || errs == nil {
		t.Errorf("a push with a held key gave %v, %v", errs, err)
	}
	snapshot, err := s.backend.State().Read(t.Context(), "paused")
	if err != nil || len(snapshot.Entries) != 1 || string(snapshot.Entries[0].Value) != "yes" {
		t.Errorf("the state is %+v, %v", snapshot.Entries, err)
	}
	s.wantRisks(0)
}
