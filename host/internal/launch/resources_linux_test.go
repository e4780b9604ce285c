package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hostler-dev/hostler/host/config"
)

// rerunInSubprocess runs the calling test in a process of its own, under the wrapper
// command if there is one. It returns false in that process.
func rerunInSubprocess(t *testing.T, wrapper ...string) bool {
	t.Helper()
	const variable = "HOSTLER_TEST_SUBPROCESS"
	if os.Getenv(variable) != "" {
		return false
	}
	t.Parallel()
	args := slices.Concat(wrapper, []string{os.Args[0], "-test.v", "-test.run=^" + t.Name() + "$"})
	subprocess := exec.Command(args[0], args[1:]...)
	subprocess.Env = append(os.Environ(), variable+"=1")
	if output, err := subprocess.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("in a subprocess: %v\n%s", err, output)
	}
	return true
}

func rerunInMountNamespace(t *testing.T) bool {
	t.Helper()
	wrapper := strings.Fields("unshare --user --map-root-user --mount")
	if output, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this system allows no mount namespace: %v %s", err, output)
	}
	return rerunInSubprocess(t, wrapper...)
}

// mountTempDir makes TMPDIR a new tmpfs.
func mountTempDir(t *testing.T, flags uintptr, options string) string {
	t.Helper()
	directory := createPublicDirectory(t)
	requireNoError(t, syscall.Mount("tmpfs", directory, "tmpfs", flags, options))
	t.Cleanup(func() { requireNoError(t, syscall.Unmount(directory, syscall.MNT_DETACH)) })
	t.Setenv("TMPDIR", directory)
	return directory
}

// fillDirectory writes files of fileSize bytes until that fails, and returns a function that removes them.
func fillDirectory(t *testing.T, directory string, fileSize int) (free func()) {
	t.Helper()
	filler := filepath.Join(directory, "filler")
	err := os.Mkdir(filler, 0o700)
	for index := 0; err == nil; index++ {
		err = os.WriteFile(filepath.Join(filler, fmt.Sprint(index)), make([]byte, fileSize), 0o600)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return func() { requireNoError(t, os.RemoveAll(filler)) }
}

// assertMachineFault checks that CheckResources and Start both fail with errno, and blame no configuration.
func assertMachineFault(t *testing.T, l *Launcher, program *Program, errno syscall.Errno) {
	t.Helper()
	process, startErr := program.Start(t.Context())
	if startErr == nil {
		process.Close()
	}
	for _, err := range []error{l.CheckResources(), startErr} {
		if _, isProblem := errors.AsType[*config.Problems](err); isProblem || !errors.Is(err, errno) {
			t.Errorf("got %v, expected %v", err, errno)
		}
	}
}

func TestAFullTempDirIsAFaultOfTheMachineUntilItIsFreed(t *testing.T) {
	if rerunInMountNamespace(t) {
		return
	}
	e := installScript(t)
	directory := mountTempDir(t, 0, "size=1m,nr_inodes=100")
	for _, fileSize := range []int{1 << 20, 0} {
		free := fillDirectory(t, directory, fileSize)
		l, _ := newLauncher(t)
		program := loadProgram(t, l, e)
		assertMachineFault(t, l, program, syscall.ENOSPC)
		free()
		requireNoError(t, l.CheckResources())
		process := startProgram(t, program)

		// The journal's blocks are already allocated.
		free = fillDirectory(t, directory, fileSize)
		assertScriptFindsItsFiles(t, process)
		assertMachineFault(t, l, program, syscall.ENOSPC)
		free()
	}
}

func TestAReadOnlyTempDirIsAFaultOfTheMachine(t *testing.T) {
	if rerunInMountNamespace(t) {
		return
	}
	directory := mountTempDir(t, syscall.MS_RDONLY, "size=1m")
	l, _ := newLauncher(t)
	assertMachineFault(t, l, loadProgram(t, l, builtin("shell")), syscall.EROFS)
	requireNoError(t, syscall.Mount("", directory, "", syscall.MS_REMOUNT, ""))
	requireNoError(t, l.CheckResources())
}

func TestALackOfDescriptorsIsAFaultOfTheMachine(t *testing.T) {
	if rerunInSubprocess(t) {
		return
	}
	l, _ := newLauncher(t)
	program := loadProgram(t, l, builtin("shell"))
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
	var files []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		files = append(files, file)
	}
	assertMachineFault(t, l, program, syscall.EMFILE)
	if _, err := l.Load(builtin("shell")); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("Load returned %v", err)
	}
	// The fewest descriptors that pass the check are enough for a start.
	for ; l.CheckResources() != nil; files = files[1:] {
		files[0].Close()
	}
	var checks sync.WaitGroup
	for range 8 {
		checks.Go(func() {
			for range 100 {
				if err := l.CheckResources(); err != nil {
					t.Errorf("a concurrent check returned %v", err)
					return
				}
			}
		})
	}
	checks.Wait()
	run(t, startProgram(t, program), "", "true")
	for _, file := range files {
		file.Close()
	}
}

func TestASnapshotRunsFromANoexecOrSmallTempDir(t *testing.T) {
	if rerunInMountNamespace(t) {
		return
	}
	for flags, options := range map[uintptr]string{syscall.MS_NOEXEC: "size=1g", 0: "size=1m"} {
		mountTempDir(t, flags, options)
		l, _ := newLauncher(t)
		script, binary := loadProgram(t, l, installScript(t)), loadProgram(t, l, installBinary(t))
		writeFile(t, script.executor.Plugin, brokenBuild)
		writeFile(t, binary.executor.Plugin, brokenBuild)
		assertScriptFindsItsFiles(t, startProgram(t, script))
		assertBinaryFindsItsFiles(t, startProgram(t, binary))
	}
}

func BenchmarkCheckResources(b *testing.B) {
	l := New(nil)
	defer l.Close()
	for b.Loop() {
		if err := l.CheckResources(); err != nil {
			b.Fatal(err)
		}
	}
}
