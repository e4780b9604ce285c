package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
)

// servePluginArgument makes the test binary serve the shell plugin, as a plugin file would.
const servePluginArgument = "serve-plugin"

const brokenBuild = "#!/bin/sh\ntouch \"$MARKER\"\nexit 1\n"

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, contents string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	syscall.ForkLock.RLock() // see writeExecutable
	defer syscall.ForkLock.RUnlock()
	requireNoError(t, os.WriteFile(path, []byte(contents), 0o755))
}

// createPublicDirectory returns a resolved temporary directory that any user may read.
func createPublicDirectory(t *testing.T) string {
	t.Helper()
	directory, err := os.MkdirTemp("/tmp", "program")
	requireNoError(t, err)
	t.Cleanup(func() { os.RemoveAll(directory) })
	requireNoError(t, os.Chmod(directory, 0o755))
	directory, err = filepath.EvalSymlinks(directory)
	requireNoError(t, err)
	return directory
}

func readTestBinary(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	requireNoError(t, err)
	contents, err := os.ReadFile(path)
	requireNoError(t, err)
	return string(contents)
}

// installScript writes a script that reads files beside it and in its parent directory,
// and exports their contents as FOUND.
func installScript(t *testing.T) config.Executor {
	t.Helper()
	root := createPublicDirectory(t)
	server, err := os.Executable()
	requireNoError(t, err)
	path := filepath.Join(root, "bin", "plugin")
	writeFile(t, filepath.Join(root, "bin", "sibling"), "sibling")
	writeFile(t, filepath.Join(root, "lib", "module"), "module")
	writeFile(t, path, `#!/bin/sh -e
directory=$(dirname "$(realpath "$0")")
FOUND="$(cat "$directory/sibling") $(cat "$directory/../lib/module") $1" exec "$SERVER" `+servePluginArgument+"\n")
	return config.Executor{
		Name: "resize", Plugin: path, Args: []string{"argument"}, Dir: root, PassEnv: []string{"PATH"},
		Env: map[string]string{"SERVER": server, "MARKER": filepath.Join(root, "broken-build-ran")},
	}
}

func installBinary(t *testing.T) config.Executor {
	t.Helper()
	path := filepath.Join(createPublicDirectory(t), "plugin")
	writeFile(t, path, readTestBinary(t))
	writeFile(t, filepath.Join(filepath.Dir(path), "sibling"), "sibling")
	return config.Executor{Name: "resize", Plugin: path, Args: []string{servePluginArgument}, Dir: "/", PassEnv: []string{"PATH"}}
}

func loadProgram(t *testing.T, l *Launcher, e config.Executor) *Program {
	t.Helper()
	program, err := l.Load(e)
	requireNoError(t, err)
	t.Cleanup(program.Close)
	return program
}

func startProgram(t *testing.T, program *Program) *Process {
	t.Helper()
	process, err := program.Start(t.Context())
	requireNoError(t, err)
	t.Cleanup(process.Close)
	return process
}

func assertScriptFindsItsFiles(t *testing.T, process *Process) {
	t.Helper()
	if found := run(t, process, "", "echo $FOUND"); found != "sibling module argument" {
		t.Errorf("the script found %q", found)
	}
}

func assertBinaryFindsItsFiles(t *testing.T, process *Process) {
	t.Helper()
	directory := run(t, process, "executable", "")
	if found := run(t, process, "", `cat "`+directory+`/sibling" "$(dirname "$0")/sibling"`); found != "siblingsibling" {
		t.Errorf("the binary found %q", found)
	}
}

func renameBrokenBuildOver(t *testing.T, path string) {
	t.Helper()
	writeFile(t, path+".new", brokenBuild)
	requireNoError(t, os.Rename(path+".new", path))
}

func TestStartRunsTheAcceptedBytes(t *testing.T) {
	t.Parallel()
	for name, modify := range map[string]func(*testing.T, string){
		"renamed over": renameBrokenBuildOver,
		"deleted":      func(t *testing.T, path string) { requireNoError(t, os.Remove(path)) },
		"overwritten":  func(t *testing.T, path string) { writeFile(t, path, brokenBuild) },
		"overwritten with the same size and modification time": func(t *testing.T, path string) {
			info, err := os.Stat(path)
			requireNoError(t, err)
			writeFile(t, path, brokenBuild+strings.Repeat("#", int(info.Size())-len(brokenBuild)))
			requireNoError(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, _ := newLauncher(t)
			script, binary := loadProgram(t, l, installScript(t)), loadProgram(t, l, installBinary(t))
			for _, program := range []*Program{script, binary} {
				changedBefore := program.Changed()
				modify(t, program.executor.Plugin)
				if changedBefore || !program.Changed() {
					t.Errorf("Changed was %t before the modification and %t after", changedBefore, program.Changed())
				}
			}
			assertScriptFindsItsFiles(t, startProgram(t, script))
			assertBinaryFindsItsFiles(t, startProgram(t, binary))
		})
	}
}

func TestAnUnmodifiedPluginRunsFromItsOwnPath(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := installBinary(t)
	program := loadProgram(t, l, e)
	requireNoError(t, os.Link(e.Plugin, e.Plugin+".hardlink"))
	if directory := run(t, startProgram(t, program), "executable", ""); directory != filepath.Dir(e.Plugin) || program.Changed() {
		t.Errorf("the plugin runs from %s, and Changed is %t", directory, program.Changed())
	}
}

func TestARetargetedSymlinkRunsTheAcceptedTarget(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := installScript(t)
	link := filepath.Join(createPublicDirectory(t), "current")
	requireNoError(t, os.Symlink(e.Plugin, link))
	e.Plugin = link
	program := loadProgram(t, l, e)
	writeFile(t, link+".broken", brokenBuild)
	requireNoError(t, errors.Join(os.Remove(link), os.Symlink(link+".broken", link)))
	assertScriptFindsItsFiles(t, startProgram(t, program))
	if !program.Changed() {
		t.Error("Changed is false after the link was retargeted")
	}
}

func TestAPluginThatIsModifiedDuringItsStartIsRestartedFromTheSnapshot(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := installScript(t)
	// The first start replaces the file, and would then serve with FOUND unset.
	contents, err := os.ReadFile(e.Plugin)
	requireNoError(t, err)
	writeFile(t, e.Plugin+".new", brokenBuild)
	replace := `if mv bin/plugin.new bin/plugin; then exec "$SERVER" ` + servePluginArgument + "; fi\n"
	writeFile(t, e.Plugin, strings.Replace(string(contents), "\n", "\n"+replace, 1))
	assertScriptFindsItsFiles(t, startProgram(t, loadProgram(t, l, e)))
}

func TestAPinnedPluginNeverRunsOtherBytes(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := installScript(t)
	accepted, err := os.ReadFile(e.Plugin)
	requireNoError(t, err)
	e.SHA256, err = computeFileDigest(e.Plugin)
	requireNoError(t, err)
	program := loadProgram(t, l, e)

	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(done)
	writer.Go(func() {
		for index := 0; !within(100*time.Microsecond, done); index++ {
			_ = os.WriteFile(e.Plugin, [][]byte{[]byte(brokenBuild), accepted}[index%2], 0o755)
		}
	})
	for range 5 {
		assertScriptFindsItsFiles(t, startProgram(t, program))
	}
	if _, err := os.Stat(e.Env["MARKER"]); err == nil {
		t.Error("the unverified bytes were run")
	}
}

func TestTheMirrorIsRebuiltAndGainsNewSiblings(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := installScript(t)
	program := loadProgram(t, l, e)
	renameBrokenBuildOver(t, e.Plugin)
	startProgram(t, program)

	copyPath := program.snapshot.mirror.copyPath
	renameBrokenBuildOver(t, copyPath)
	assertScriptFindsItsFiles(t, startProgram(t, program))

	writeFile(t, filepath.Join(filepath.Dir(e.Plugin), "added"), "added")
	startProgram(t, program)
	if _, err := os.Stat(filepath.Join(filepath.Dir(program.snapshot.mirror.copyPath), "added")); err != nil {
		t.Error(err)
	}
}

func TestCloseKeepsTheSnapshotForRunningProcesses(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	e := installScript(t)
	program := loadProgram(t, l, e)
	renameBrokenBuildOver(t, e.Plugin)
	process, err := program.Start(t.Context())
	requireNoError(t, err)
	program.Close()
	if _, err := program.Start(t.Context()); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Start after Close returned %v", err)
	}
	_, whileRunning := os.Stat(program.snapshot.mirror.copyPath)
	process.Close()
	if _, afterwards := os.Stat(program.snapshot.mirror.root); whileRunning != nil || afterwards == nil {
		t.Errorf("stat of the mirror returned %v while the process ran, and %v afterwards", whileRunning, afterwards)
	}
	if _, err := os.Stat(filepath.Join(e.Dir, "lib", "module")); err != nil {
		t.Errorf("removing the mirror removed an original: %v", err)
	}
}

func TestADirThatResolvesElsewhereCountsAsChanged(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	first, second := createPublicDirectory(t), createPublicDirectory(t)
	e := builtin("shell")
	e.Dir = filepath.Join(t.TempDir(), "current")
	retarget := func(target string) {
		requireNoError(t, errors.Join(os.Symlink(target, e.Dir+".new"), os.Rename(e.Dir+".new", e.Dir)))
	}
	retarget(first)
	program := loadProgram(t, l, e)
	changes := []bool{program.Changed()}
	retarget(second)
	changes = append(changes, program.Changed())
	if actual, expected := run(t, startProgram(t, program), "", "echo $PWD $(pwd -P)"), e.Dir+" "+second; actual != expected {
		t.Errorf("PWD and the working directory are %q, expected %q", actual, expected)
	}
	retarget(first) // the process that is running is still in second
	if changes = append(changes, program.Changed()); !slices.Equal(changes, []bool{false, true, true}) {
		t.Errorf("Changed returned %v", changes)
	}
}

func TestParseShebang(t *testing.T) {
	for contents, expected := range map[string][]string{
		"#!/bin/sh\necho":                    {"/bin/sh"},
		"#! /usr/bin/env \t-S python3 -u \n": {"/usr/bin/env", "-S python3 -u"},
		"\x7fELF":                            nil,
		"":                                   nil,
	} {
		if actual := parseShebang(strings.NewReader(contents)); !slices.Equal(actual, expected) {
			t.Errorf("parseShebang(%q) = %q, expected %q", contents, actual, expected)
		}
	}
}

func FuzzParseShebang(f *testing.F) {
	f.Add("#! /usr/bin/env python3\n")
	f.Fuzz(func(t *testing.T, contents string) {
		words := parseShebang(strings.NewReader(contents))
		if (words != nil) != strings.HasPrefix(contents, "#!") || len(words) > 2 || strings.Contains(strings.Join(words, ""), "\n") {
			t.Errorf("parseShebang(%q) = %q", contents, words)
		}
	})
}
