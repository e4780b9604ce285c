package pool

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// unruly leaves four processes behind: a plain one, one deaf to SIGTERM, one in a
// session of its own, and the child of that.
const unruly = `
sleep 3600 & echo $! >> children
(trap '' TERM; exec sleep 3600) & echo $! >> children
setsid sh -c 'echo $$ >> children; setsid sleep 3600 & echo $! >> children; wait' &`

func (r *rig) awaitChildren(scripts int) (pids []int) {
	r.t.Helper()
	poll.Until(r.t, "the children run", func() bool { return strings.Count(r.read("children"), "\n") == 4*scripts })
	for digits := range strings.FieldsSeq(r.read("children")) {
		pid, _ := strconv.Atoi(digits)
		pids = append(pids, pid)
	}
	return pids
}

func expectGone(t *testing.T, pids ...int) {
	t.Helper()
	if left := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return !exists(pid) }); len(left) > 0 {
		t.Errorf("of %v, %v are left", pids, left)
	}
}

func TestATimeoutTakesTheWholeTreeAndNoNeighbour(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(2))
	neighbour := r.occupy(1)[0]
	p := r.submit(r.task("shell then wait", unruly).within(3 * time.Second))[0]
	children := r.awaitChildren(1)
	p.fails(job.CauseTimeout, "3s")
	expectGone(t, children...)
	r.touch("go")
	neighbour.succeeds()
}

func TestRotationTakesTheWholeTree(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	pid := r.run("shell", unruly).succeeds()
	children := r.awaitChildren(1)
	r.run("retire", "").succeeds()
	r.stopsFor(pid, reasonRetired)
	expectGone(t, children...)
}

func TestAFrozenShimDoesNotHoldUpAKill(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	p := r.run("shell then wait", unruly)
	children, pid := r.awaitChildren(1), r.processOf(p)
	freeze(t, shim.Parent(pid))
	r.Abort(&p.Task, 0)
	p.ends(Aborted)
	awaitDeaths(t, append(children, pid))
}

func TestSignalsToEveryProcessLeaveJobsRunning(t *testing.T) {
	t.Parallel()
	r := startRig(t, nil)
	p := r.run("wait", "go")
	pid := r.processOf(p)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		signal(t, pid, sig)
		signal(t, shim.Parent(pid), sig)
	}
	if group, _ := syscall.Getpgid(shim.Parent(pid)); group == syscall.Getpgrp() {
		t.Error("the shim is in the host's process group")
	}
	r.touch("go")
	p.succeeds()
	// What a job starts can still be stopped.
	if result := r.run("shell", "kill -TERM $$").ends(Answered).Result; !strings.Contains(string(result.Error), "terminated") {
		t.Errorf("the command ended with %v", result)
	}
}

// hostDirVariable tells a test that it is the host in a process of its own.
const hostDirVariable = "HOSTLER_TEST_HOST_DIR"

// apart runs host in another process, where this test is run again, and returns that
// process with a rig that can only look at its folder. It returns nil in the other process.
func apart(t *testing.T, host func(dir string), wrapper ...string) (*exec.Cmd, *rig) {
	if dir := os.Getenv(hostDirVariable); dir != "" {
		host(dir)
		return nil, nil
	}
	t.Parallel()
	// A killed host leaves its temporary files, so they go in a folder with a short path.
	dir, err := os.MkdirTemp("/tmp", "host")
	if err != nil {
		t.Fatal(err)
	}
	words := append(wrapper, os.Args[0], "-test.run=^"+t.Name()+"$") //nolint:gocritic // wrapper is not used again
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), hostDirVariable+"="+dir, "TMPDIR="+dir, "GORACE=atexit_sleep_ms=0")
	command.Stdout = new(strings.Builder)
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		_ = os.RemoveAll(dir)
	})
	return command, &rig{t: t, dir: dir}
}

func expectPass(t *testing.T, host *exec.Cmd) {
	t.Helper()
	if host != nil && host.Wait() != nil {
		t.Errorf("the host failed:\n%s", host.Stdout)
	}
}

// dead allows for a zombie, which is the affair of whoever has adopted it.
func dead(pid int) bool { return !exists(pid) || strings.HasPrefix(ps(pid, "stat"), "Z") }

func awaitDeaths(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		poll.Until(t, fmt.Sprintf("process %d is dead", pid), func() bool { return dead(pid) })
	}
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	host, view := apart(t, func(dir string) {
		r := startRig(t, func(e *config.Executor) { e.Dir, e.Workers = dir, 5 })
		idle := r.occupy(2)
		for range 3 {
			r.run("shell then wait", unruly).awaitStart()
		}
		r.touch("go")
		r.allSucceed(idle)
		r.touch("ready")
		time.Sleep(patience)
	})
	if host == nil {
		return
	}
	poll.Until(t, "the host is ready", func() bool { return view.exists("ready") })
	pids, shims := view.awaitChildren(3), shim.Children(host.Process.Pid)
	for _, pid := range shims {
		pids = append(append(pids, pid), shim.Children(pid)...)
	}
	if len(shims) != 5 {
		t.Fatalf("the host has the children %v", shims)
	}
	freeze(t, shims[0])
	signal(t, host.Process.Pid, syscall.SIGKILL)
	awaitDeaths(t, pids)
}

func TestAFrozenHostsJobDiesBeforeItsLeaseEnds(t *testing.T) {
	host, view := apart(t, func(dir string) {
		r := startRig(t, func(e *config.Executor) { e.Dir, e.Workers = dir, 2 })
		// This one finishes in time, although the host learns of it only after its timeout.
		punctual := r.submit(r.task("wait", "go").within(4 * time.Second))[0].awaitStart()
		p := r.task("shell then wait", unruly)
		p.killAt.Store(protocol.Now() + int64(5*time.Second))
		r.submit(p)[0].awaitStart()
		r.touch("ready")
		p.ends(LeaseExpired)
		punctual.succeeds()
		r.run("quick", "").succeeds()
	})
	if host == nil {
		return
	}
	poll.Until(t, "the host is ready", func() bool { return view.exists("ready") })
	freeze(t, host.Process.Pid)
	view.touch("go")
	awaitDeaths(t, view.awaitChildren(1))
	signal(t, host.Process.Pid, syscall.SIGCONT)
	expectPass(t, host)
}

func TestAHardenedHostClearsUpAfterAKilledShim(t *testing.T) {
	host, _ := apart(t, func(string) {
		launch.Harden()
		own := exec.Command("/bin/sh", "-c", "exit 7")
		if err := own.Start(); err != nil {
			t.Fatal(err)
		}
		r := startRig(t, workers(2))
		neighbour, p := r.occupy(1)[0], r.run("shell then wait", unruly)
		children, pid := r.awaitChildren(1), r.processOf(p)
		signal(t, shim.Parent(pid), syscall.SIGKILL)
		p.fails(job.CauseCrash, "its shim was killed")
		expectGone(t, append(children, pid)...)
		r.touch("go")
		neighbour.succeeds()
		if _ = own.Wait(); own.ProcessState.ExitCode() != 7 {
			t.Errorf("the host's own child ended as %v", own.ProcessState)
		}
	})
	expectPass(t, host)
}

func TestReapingOrphansStealsNoExitCode(t *testing.T) {
	// Where the system allows, the host is the first process of its own namespace.
	wrapper := strings.Fields("unshare --user --map-root-user --pid --fork --kill-child --mount-proc")
	if exec.Command(wrapper[0], append(wrapper[1:], "true")...).Run() != nil {
		wrapper = nil
	}
	host, _ := apart(t, func(string) {
		launch.Harden()
		r := startRig(t, workers(4))
		var all []*probe
		for i := range 500 {
			all = append(all, r.run("shell", fmt.Sprintf("true & exit %d", i%2*3)))
		}
		if err := exec.Command("/bin/sh", "-c", "setsid true &").Run(); err != nil { // an orphan for the host itself
			t.Fatal(err)
		}
		for i, p := range all {
			if got, want := string(p.ends(Answered).Result.Error), []string{"", "exit status 3"}[i%2]; got != want {
				t.Fatalf("job %d ended with %q, want %q", i, got, want)
			}
		}
		poll.Until(t, "only shims and plugins are left", func() bool {
			return !slices.ContainsFunc(shim.Children(os.Getpid()), func(pid int) bool { return len(shim.Children(pid)) != 1 })
		})
	}, wrapper...)
	expectPass(t, host)
}

func TestRotationLeavesNothingBehind(t *testing.T) {
	host, _ := apart(t, func(dir string) {
		type holdings struct{ goroutines, descriptors, children, files int }
		count := func() holdings {
			descriptors, _ := os.ReadDir("/proc/self/fd")
			files, _ := filepath.Glob(filepath.Join(dir, "hostler-run-*", "*"))
			return holdings{runtime.NumGoroutine(), len(descriptors), len(shim.Children(os.Getpid())), len(files)}
		}
		round := func(r *rig, jobs int) (heap uint64) {
			all := r.tasks(jobs, "quick", "")
			for i := 0; i < jobs; i += 10 {
				all[i].Job.Kind = "fail"
			}
			for _, p := range r.submit(all...) {
				p.ends(Answered)
			}
			r.run("exit", "").ends(Failed)
			if err := r.Drain(t.Context()); err != nil || len(r.seen(event.WorkerStarted)) < jobs/10 {
				t.Fatalf("Drain returned %v after %d workers", err, len(r.seen(event.WorkerStarted)))
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // empties the pools of buffers
			runtime.ReadMemStats(&stats)
			return stats.HeapAlloc
		}
		rotate := func(e *config.Executor) { e.Workers, e.Rotate.MaxJobs = 2, 10 }
		first, second := newRig(t, rotate), newRig(t, rotate)
		before, heapBefore := count(), round(first, 100)
		heapAfter := round(second, 1000)
		poll.Until(t, "the host holds what it held before", func() bool { return count() == before })
		if heapAfter > heapBefore+1<<20 {
			t.Errorf("the heap grew from %d to %d bytes", heapBefore, heapAfter)
		}
	})
	expectPass(t, host)
}
