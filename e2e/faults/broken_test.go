package faults_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

// breakage is one edit to the product's source, and the promise that it must be
// seen to break.
type breakage struct {
	name, file, old, new string
	store                string
	jobs, faults         int
	kinds                []faultKind
	breaks               promise
}

var breakages = []breakage{
	{
		name: "renewal", file: "host/internal/lease/renewer.go",
		old: "r.store.Extend(ctx, extensions, r.duration)", new: "adapters.Errors(nil), ctx.Err()",
		store: "redis", jobs: 1000, breaks: noOverlap,
	},
	{
		name: "fencing", file: "adapters/internal/sqlstore/settle.go",
		old: "r != nil && r.token == s.tickets[i].token {", new: "r != nil {",
		store: "postgres", jobs: 12_000, faults: 12, kinds: []faultKind{freezeHost}, breaks: noLateResult,
	},
	{
		name: "journal", file: "host/internal/pool/serial.go",
		old: "_ := r.process.Journal.Read(r.sequence,", new: "_ := r.process.Journal.Read(r.sequence+1,",
		store: "redis", jobs: 12_000, breaks: explained,
	},
}

// The long run needs these edits to apply, so that is checked at every change.
func TestBreakagesStillApply(t *testing.T) {
	for _, b := range breakages {
		b.apply(t)
	}
}

func TestCheckerDetectsBrokenHost(t *testing.T) {
	if !*long {
		t.Skip("scripts/faults runs it")
	}
	for _, b := range breakages {
		t.Run(b.name, func(t *testing.T) {
			h := trial{store: storeNamed(t, b.store), seed: *seed, jobs: b.jobs, faults: b.faults, kinds: b.kinds, program: b.build(t)}.run(t)
			violations := check(h).violations[b.breaks]
			if len(violations) == 0 {
				t.Fatalf("the checker found nothing against %q", b.breaks)
			}
			fmt.Printf("with %s broken, %d violations of %q\n", b.name, len(violations), b.breaks)
			t.Log(violations[0])
		})
	}
}

// apply returns the path of the file and its broken text.
func (b breakage) apply(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "..", b.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Count(string(source), b.old) != 1 {
		t.Fatalf("%s should have %q once; find another way to break %s", b.file, b.old, b.name)
	}
	return path, strings.Replace(string(source), b.old, b.new, 1)
}

// build compiles hostler with the edit laid over the source, which stays as it is.
func (b breakage) build(t *testing.T) string {
	dir := t.TempDir()
	broken, overlay, program := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "hostler")
	path, text := b.apply(t)
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: broken}})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{broken: []byte(text), overlay: replacements} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-overlay", overlay, "-o", program, "../../cmd/hostler").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return program
}

func TestOnlyARestartExcusesAZeroedJob(t *testing.T) {
	zeroed := job.Info{State: job.Dead}
	zeroed.Payload = make([]byte, 152)
	restarted := []*fault{{kind: restart}}
	for name, c := range map[string]struct {
		history
		violations int
	}{
		"one for a restart":  {history{store: store{tears: true}, faults: restarted, records: []job.Info{zeroed}}, 0},
		"two for a restart":  {history{store: store{tears: true}, faults: restarted, records: []job.Info{zeroed, zeroed}}, 1},
		"with no restart":    {history{store: store{tears: true}, records: []job.Info{zeroed}}, 1},
		"on another backend": {history{faults: restarted, records: []job.Info{zeroed}}, 1},
	} {
		if got := check(&c.history).violations[nothingLost]; len(got) != c.violations {
			t.Errorf("%s: got the violations %q, want %d", name, got, c.violations)
		}
	}
}
