package e2e_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// enterMountNamespace runs the calling test again in a process that may mount file
// systems, and returns true only in that process.
func enterMountNamespace(t *testing.T) bool {
	t.Helper()
	if harness.IsApart() {
		return true
	}
	namespace := strings.Fields("unshare --user --map-root-user --mount")
	if output, err := exec.Command(namespace[0], append(namespace[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this system allows no mount namespace: %v %s", err, output)
	}
	harness.Apart(t, nil, namespace...)
	return false
}

// mountSmallDisk mounts a tmpfs on directory. fill exhausts it with a file named "ballast".
func mountSmallDisk(t *testing.T, directory string) (fill func()) {
	t.Helper()
	must(t, syscall.Mount("tmpfs", directory, "tmpfs", 0, "size=8m"))
	t.Cleanup(func() { must(t, syscall.Unmount(directory, syscall.MNT_DETACH)) })
	return func() {
		if err := os.WriteFile(directory+"/ballast", make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	harness.On(t, []harness.Backend{harness.SQLite, harness.File}, func(t *testing.T, b harness.Backend) {
		if !enterMountNamespace(t) {
			return
		}
		disk := t.TempDir()
		fill := mountSmallDisk(t, disk)
		refusal := map[string]string{"sqlite": "disk is full", "file": "no space left"}[b.Name]
		runOutOfRoom(t, harness.At(b.Name, b.Name+":"+disk+"/store"), refusal, fill, func() { must(t, os.Remove(disk+"/ballast")) })
	})
}

func TestAFullRedisLosesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	limit := func(bytes string) func() {
		return func() {
			_, err := testserver.RedisDo(t.Context(), server, "CONFIG", "SET", "maxmemory", bytes)
			must(t, err)
		}
	}
	runOutOfRoom(t, harness.At("redis", server.URL), "redis is full", limit("1"), limit("0"))
}

// runOutOfRoom fills a store while jobs run, fail and fall due, and then frees it.
func runOutOfRoom(t *testing.T, b harness.Backend, refusal string, fill, free func()) {
	f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 2", Queue: quickRetry + "lease = \"10m\"\nkeep_done = \"1h\""})
	large := strings.Repeat("x", 20<<10)
	running := f.DoMany(2, script.Script{Await: f.Path("go"), Result: large})
	host := f.Start()
	f.AwaitRun(running[0], 1)
	f.AwaitRun(running[1], 1)
	failing := f.DoMany(10, script.Script{Fail: 1})
	once := append(f.Add(job.Job{Delay: time.Second}, job.Job{}), running...)

	fill()
	// Pushes succeed while they fit in room that the store already has.
	var err error
	for err == nil && len(once) < 1000 {
		id := job.NewID()
		if _, err = f.Enqueue(t.Context(), job.Job{Queue: harness.Queue, ID: id, Payload: []byte(large)}); err == nil {
			once = append(once, id)
		}
	}
	if err == nil || !strings.Contains(err.Error(), refusal) {
		t.Fatalf("a push to a full store gave %v", err)
	}
	stdout, stderr, code := f.Try("enqueue", harness.Queue, large+large)
	want(t, "the command's exit code", code, 1)
	want(t, "the command's output", stdout, "")
	wantContains(t, stderr, refusal)
	f.Write("go", "")
	f.AwaitEnded(running...)
	if b.Name == "redis" {
		f.AwaitEmpty(harness.Queue) // a full Redis refuses only new jobs
	} else {
		host.AwaitLog(refusal)
	}

	free()
	once = append(once, f.Do(script.Script{}))
	want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
	host.Stop()
	f.WantRanOnce(once...)
	want(t, "runs", len(f.Runs()), len(once)+2*len(failing))
	f.Reconnect()
	want(t, "done jobs", int(f.Counts(harness.Queue).Done), len(once)+len(failing))
	want(t, "a result that came while it was full", string(f.AwaitState(harness.Queue, running[0], job.Done).Status.Result), large)
}
