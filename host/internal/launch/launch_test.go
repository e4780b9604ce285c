package launch

import (
	"bytes"
	"context"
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
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func TestMain(m *testing.M) {
	serve := func() { sdk.Serve(new(shell), sdk.Summary("Runs scripts."), sdk.DefaultKillMemory(1<<30)) }
	if len(os.Args) == 2 && os.Args[1] == servePluginArgument {
		serve()
		os.Exit(0)
	}
	Init(map[string]func(){
		"shell": serve,
		"noisy": func() {
			fmt.Print("a banner\n", strings.Repeat("x", 25*longestLine-9), "42")
			fmt.Fprint(os.Stderr, `{"@level":30,"@message":[]}`+"\n\x1b[2Jcleared\n")
			serve()
		},
		"foreign": func() {
			plugin.Serve(&plugin.ServeConfig{
				ProtocolVersion: 1, MagicCookieKey: protocol.CookieKey, MagicCookieValue: protocol.CookieValue,
				Plugins:    plugin.PluginSet{"other": new(foreign)},
				GRPCServer: plugin.DefaultGRPCServer,
			})
		},
	})
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hostler-dev/hostler/host/internal/launch.reapAdopted"))
}

// foreign is a go-plugin plugin of some other program's.
type foreign struct{ plugin.NetRPCUnsupportedPlugin }

func (*foreign) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return nil }

func (*foreign) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

// shell runs each payload as a script, with the plugin's own arguments.
type shell struct {
	OnStart string `hcl:"on_start,optional"`
}

func (s *shell) Validate() error {
	if s.OnStart == "nonsense" {
		return sdk.BadSetting("on_start", "makes no sense")
	}
	return nil
}

func (s *shell) Start(context.Context) error { return exec.Command("/bin/sh", "-c", s.OnStart).Run() }

func (*shell) Execute(_ context.Context, job *sdk.Job) ([]byte, error) {
	if job.Kind == "executable" {
		path, err := os.Executable()
		return []byte(filepath.Dir(path)), err
	}
	if job.Kind == "scratch" {
		dir, err := job.Scratch()
		return []byte(dir), err
	}
	command := exec.Command("/bin/sh", append([]string{"-c", string(job.Payload)}, os.Args...)...)
	command.Stderr = os.Stderr
	return command.Output()
}

// logBuffer is a log that can be read while it is written.
type logBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (l *logBuffer) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.Write(data)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.String()
}

// newLauncher checks in the end that its processes have left no file.
func newLauncher(t *testing.T) (*Launcher, *logBuffer) {
	t.Helper()
	log := new(logBuffer)
	l := New(hclog.New(&hclog.LoggerOptions{Output: log}))
	l.HandshakeTimeout = time.Minute
	t.Cleanup(func() {
		folder := l.folder.lock.Name()
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("left in the run folder: %v", left)
		}
		l.Close()
		if _, err := os.Stat(folder); err == nil {
			t.Error("the run folder is left")
		}
	})
	return l, log
}

func builtin(name string) config.Executor {
	return config.Executor{Name: "resize", Plugin: name, Builtin: true, PassEnv: []string{"PATH"}}
}

func onStart(script string) config.Executor {
	e := builtin("shell")
	e.Settings = []config.Setting{{Name: "on_start", Value: cty.StringVal(script), Range: hcl.Range{Filename: "hostler.hcl", Start: hcl.Pos{Line: 7, Column: 5}}}}
	return e
}

func file(t *testing.T, content string, mode os.FileMode) config.Executor {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plugin")
	// A fork while the file is open for writing would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		t.Fatal(err)
	}
	return config.Executor{Name: "resize", Plugin: path, PassEnv: []string{"PATH"}}
}

func script(t *testing.T, body string) config.Executor { return file(t, "#!/bin/sh\n"+body, 0o700) }

func start(t *testing.T, l *Launcher, e config.Executor) *Process {
	t.Helper()
	p, err := l.Start(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// run returns the output of a job that must succeed.
func run(t *testing.T, p *Process, kind, payload string) string {
	t.Helper()
	id := uint64(protocol.Now())
	window := &protocol.Window{Sequence: id, Jobs: []*protocol.Job{{Ticket: id, Kind: kind, Payload: []byte(payload)}}}
	if err := p.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Window{Window: window}}); err != nil {
		t.Fatal(err)
	}
	results := (<-p.Messages()).GetResults()
	if len(results) != 1 || results[0].Outcome != protocol.Outcome_OUTCOME_DONE {
		t.Fatalf("%q gave %v", payload, results)
	}
	return strings.TrimSpace(string(results[0].Output))
}

func TestStartErrorsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	with := func(change func(*config.Executor)) config.Executor {
		e := builtin("shell")
		change(&e)
		return e
	}
	handshake := func(line string) config.Executor { return script(t, "echo '"+line+"'; exec sleep 3600") }
	for _, test := range []struct {
		executor config.Executor
		words    string
		problem  bool
	}{
		{config.Executor{Plugin: filepath.Join(t.TempDir(), "absent")}, "absent is missing", true},
		{config.Executor{Plugin: t.TempDir()}, "it is not a file", true},
		{file(t, "#!/bin/sh\n", 0o600), "is not executable; try chmod +x", true},
		{file(t, "some text\n", 0o700), "is not a plugin: it is neither a program", true},
		{file(t, "#!/bin/sh\r\nexit\r\n", 0o700), "Unix line endings", true},
		{builtin("absent"), `no built-in plugin "absent"`, true},
		{with(func(e *config.Executor) { *e = script(t, ""); e.SHA256 = strings.Repeat("0", 64) }), "not the one that is pinned", true},
		{with(func(e *config.Executor) { e.Dir = filepath.Join(t.TempDir(), "absent") }), "there is no folder", true},
		{with(func(e *config.Executor) { e.User = "no-such-user" }), `no user "no-such-user"`, true},
		{with(func(e *config.Executor) { e.JobsPerProcess = 1 << 30 }), "the plugin can run at most", true},
		{onStart("nonsense"), "hostler.hcl:7:5: ", true},
		{script(t, "echo usage: resize"), "is not a plugin: it exited with status 0 and no handshake\n  first stdout: usage: resize", false},
		{script(t, "sleep 3600 & printf oops >&2; exit 2"), "start executor \"resize\": plugin exited with status 2 before its handshake\n  last stderr: oops", false},
		{builtin("foreign"), "is not a plugin for Hostler", false},
		{handshake("1|2|unix|absent|grpc"), "upgrade the host", false},
		{handshake("1|0|unix|absent|grpc"), "upgrade the plugin", false},
		{handshake("1|1|unix|absent"), "does not offer gRPC", false},
		{handshake("1|1|tcp|127.0.0.1:0|grpc"), "must use a Unix socket", false},
		{script(t, `echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/absent|grpc"; exec sleep 3600`), "plugin failed to describe itself", false},
		{onStart("exit 4"), "exit status 4", false},
		{onStart("kill -KILL $PPID"), "(SIGKILL) before it was ready", false},
	} {
		p, err := l.Start(t.Context(), test.executor)
		if err == nil {
			p.Close()
		}
		if _, problem := errors.AsType[*config.Problems](err); err == nil || problem != test.problem || !strings.Contains(err.Error(), test.words) {
			t.Errorf("got %v (a problem: %t), want %q", err, problem, test.words)
		}
	}
}

func TestAStartThatHangsIsEnded(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	l.ConfigureTimeout = 200 * time.Millisecond
	if _, err := l.Start(t.Context(), onStart("kill -STOP $PPID")); err == nil || !strings.Contains(err.Error(), "did not get ready within 200ms") {
		t.Errorf("a frozen plugin gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := l.Start(ctx, script(t, "sleep 3600")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a start that was given up gave %v", err)
	}
	l.HandshakeTimeout = 200 * time.Millisecond
	if _, err := l.Start(t.Context(), script(t, "sleep 3600")); err == nil || !strings.Contains(err.Error(), "plugin is silent") {
		t.Errorf("a silent plugin gave %v", err)
	}
}

func TestCheckTriesTheSettingsAndStartsNothing(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	if description, err := l.Check(t.Context(), onStart("exit 1")); err != nil || description.Summary != "Runs scripts." {
		t.Errorf("got %v, %v", description, err)
	}
	if _, err := l.Check(t.Context(), onStart("nonsense")); err == nil {
		t.Error("Check passed a bad setting")
	}
	if description, err := l.Describe(t.Context(), onStart("nonsense")); err != nil || len(description.Settings) != 1 {
		t.Errorf("got %v, %v", description, err)
	}
}

func TestAPluginGetsOnlyWhatItsBlockGivesIt(t *testing.T) {
	t.Setenv("QUEUE_URL", "redis://:secret@localhost")
	t.Setenv("PASSED", "yes")
	t.Setenv("BOTH", "host")
	t.Setenv("PASSED_NOT", "no")
	t.Setenv("PREFIX_ONE", "1")
	l, _ := newLauncher(t)
	e := builtin("shell")
	e.PassEnv, e.Env = []string{"PATH", "PASSED", "BOTH", "UNSET", "PREFIX_*"}, map[string]string{"BOTH": "block"}
	e.Args = []string{"two words", ""}
	e.Dir, _ = filepath.EvalSymlinks(t.TempDir())
	p := start(t, l, e)

	got := strings.Fields(run(t, p, "", "env | grep -v -e ^PATH= -e ^_= -e ^SHLVL= | sort"))
	if want := []string{"BOTH=block", "PASSED=yes", "PREFIX_ONE=1", "PWD=" + e.Dir}; !slices.Equal(got, want) {
		t.Errorf("the environment is %q, want %q", got, want)
	}
	if got := run(t, p, "", `echo "$# $1"; cat`); got != "2 two words" {
		t.Errorf("the arguments are %q", got)
	}
	if info, err := os.Stat(l.folder.lock.Name()); err != nil || info.Mode().Perm() != 0o700 || p.KillMemory != 1<<30 || p.JobsPerProcess != 1 {
		t.Errorf("the run folder is %v, %v; kill_memory %d; jobs_per_process %d", info.Mode(), err, p.KillMemory, p.JobsPerProcess)
	}
}

func TestStrayOutputBreaksNothingAndIsLoggedAsBoundedText(t *testing.T) {
	t.Parallel()
	l, log := newLauncher(t)
	p := start(t, l, builtin("noisy"))
	for deadline := time.Now().Add(time.Minute); !strings.Contains(log.String(), "cleared") && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	run(t, p, "", "yes flood | head -n 200000 >&2; echo the end >&2")
	p.Stop()
	for range p.Messages() {
		t.Error("a message came after the last result")
	}
	logged := log.String()
	for _, want := range []string{"a banner", "@level", "x1b[2Jcleared", "lines were left out"} {
		if !strings.Contains(logged, want) {
			t.Errorf("the log lacks %q", want)
		}
	}
	if lines := strings.Count(logged, "\n"); lines > 20_000 || strings.Contains(logged, "\x1b") {
		t.Errorf("the log has %d lines, or an escape", lines)
	}
	if exit := p.Exit(); !strings.HasSuffix(exit.LastStderr, "flood\nthe end") || len(exit.LastStderr) > tailSize+100 || exit.Fault != "" {
		t.Errorf("the exit is %+v", exit)
	}
}

func TestTheHeadOfAPanicIsKept(t *testing.T) {
	o := newOutput(hclog.NewNullLogger())
	fmt.Fprint(&lineWriter{emit: o.stderr}, "earlier\nfatal error: concurrent map writes\n", strings.Repeat("goroutine 7 [select]:\n", 1000))
	if got := o.lastStderr(); !strings.HasPrefix(got, "\n  last stderr: fatal error: concurrent map writes\ngoroutine") {
		t.Errorf("got %.100q", got)
	}
	o.panickedAt = o.panickedAt.Add(-panicLife)
	if got := o.lastStderr(); strings.Contains(got, "fatal") {
		t.Errorf("an old panic is blamed: %.100q", got)
	}
}

func TestTheShimKeepsTheLatestDeadline(t *testing.T) {
	t.Parallel()
	l, _ := newLauncher(t)
	p := start(t, l, builtin("shell"))
	p.SetDeadline(protocol.Now() + int64(2*time.Second))
	last := protocol.Now() + int64(2200*time.Millisecond)
	p.SetDeadline(last)
	<-p.Messages()
	if exit := p.Exit(); !exit.Lapsed || exit.At < last {
		t.Errorf("the exit is %+v, with the deadline at %d", exit, last)
	}
}

func TestRunFoldersOfDeadHostsAreSwept(t *testing.T) {
	base, err := os.MkdirTemp("/tmp", "sweep")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(base) })
	t.Setenv("TMPDIR", base)
	live, _ := newLauncher(t)
	dead, other := filepath.Join(base, folderPrefix+"123"), filepath.Join(base, folderPrefix+"notes")
	if err := errors.Join(os.MkdirAll(filepath.Join(dead, "1.scratch"), 0o700), os.Mkdir(other, 0o700)); err != nil {
		t.Fatal(err)
	}
	newLauncher(t)
	for path, want := range map[string]bool{dead: false, other: true, live.folder.lock.Name(): true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestALongTempDirOrALostFolderStopsNoStart(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", long)
	l, _ := newLauncher(t)
	if err := os.Remove(l.folder.lock.Name()); err != nil {
		t.Fatal(err)
	}
	run(t, start(t, l, builtin("shell")), "", "true")
}

func FuzzHandshakeAfterAnyOutput(f *testing.F) {
	f.Add([]byte("no newline 1"), 3)
	f.Add(bytes.Repeat([]byte("x"), longestLine-5), 1000)
	f.Fuzz(func(t *testing.T, stray []byte, chunk int) {
		if bytes.Contains(stray, []byte("|")) {
			return // it could be a handshake itself
		}
		finder := &handshakeFinder{found: make(chan handshake, 1), rest: func([]byte) {}}
		writer := &lineWriter{emit: finder.line}
		for piece := range slices.Chunk(slices.Concat(stray, []byte("1|1|unix|/run/a b|grpc|\r\n")), max(1, chunk)) {
			_, _ = writer.Write(piece)
		}
		if len(finder.found) == 0 || <-finder.found != (handshake{1, "unix", "/run/a b", "grpc"}) {
			t.Error("the handshake was missed or misread")
		}
	})
}
