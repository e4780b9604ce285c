package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hashicorp/go-plugin"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/shim"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// specFor checks an executor against this machine and says how to start its plugin.
func specFor(e config.Executor) (spec shim.Spec, err error) {
	spec = shim.Spec{Path: e.Plugin, Dir: e.Dir, Args: append([]string{e.Plugin}, e.Args...)}
	if e.Builtin {
		// Without Init, the program would start again as a second host.
		if registered[e.Plugin] == nil {
			return spec, e.Problem("plugin", fmt.Sprintf("this program has no built-in plugin %q", e.Plugin))
		}
		if spec.Path, err = self(); err != nil {
			return spec, err
		}
		spec.Args = append([]string{builtinProgram}, spec.Args...)
	}
	if err := checkProgram(e, spec.Path); err != nil {
		return spec, err
	}
	var home string
	if e.User != "" {
		if spec.User, home, err = findUser(e.User); err != nil {
			return spec, e.Problem("user", err.Error())
		}
	}
	spec.Env = environment(e, home)
	return spec, nil
}

func checkProgram(e config.Executor, path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return e.Problem("plugin", fmt.Sprintf("plugin %s is missing", path))
	case err != nil:
		return e.Problem("plugin", fmt.Sprintf("plugin cannot be reached: %v", err))
	case !info.Mode().IsRegular():
		return e.Problem("plugin", fmt.Sprintf("plugin %s is not executable: it is not a file", path))
	case info.Mode()&0o111 == 0:
		return e.Problem("plugin", fmt.Sprintf("plugin %s is not executable; try chmod +x", path))
	}
	return nil
}

// statDirectory returns what the executor's dir currently resolves to, or nil if it has none.
func statDirectory(e config.Executor) (fs.FileInfo, error) {
	if e.Dir == "" {
		return nil, nil
	}
	info, err := os.Stat(e.Dir)
	if err != nil || !info.IsDir() {
		return nil, e.Problem("dir", fmt.Sprintf("there is no folder %s to run the plugin in", e.Dir))
	}
	return info, nil
}

// findUser takes a name or a number, and returns no credential for the host's own user.
func findUser(name string) (credential *syscall.Credential, home string, err error) {
	account, err := user.Lookup(name)
	if err != nil {
		if account, err = user.LookupId(name); err != nil {
			return nil, "", fmt.Errorf("there is no user %q on this machine", name)
		}
	}
	if account.Uid == strconv.Itoa(os.Geteuid()) {
		return nil, "", nil
	}
	if os.Geteuid() != 0 {
		return nil, "", fmt.Errorf("only a host that runs as root can run a plugin as user %q", name)
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, "", fmt.Errorf("find the groups of user %q: %w", name, err)
	}
	var ids []uint32
	for _, digits := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			return nil, "", fmt.Errorf("read the ids of user %q: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, account.HomeDir, nil
}

// environment holds nothing of the host's but what pass_env names. A plugin that
// runs as another user gets that user's home in place of the host's.
func environment(e config.Executor, home string) []string {
	values := map[string]string{}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); isPassed(e, name) {
			values[name] = os.Getenv(name)
		}
	}
	if home != "" && isPassed(e, "HOME") {
		values["HOME"] = home
	}
	maps.Copy(values, e.Env)
	if e.Dir != "" {
		// Links stay unresolved, so that a plugin can start each command in their current target.
		values["PWD"], _ = filepath.Abs(e.Dir) // fails only for a relative dir in a deleted directory
	}
	values[protocol.CookieKey] = protocol.CookieValue
	values["PLUGIN_PROTOCOL_VERSIONS"] = strconv.Itoa(protocol.Version)
	delete(values, plugin.EnvUnixSocketDir) // each process gets its own

	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env
}

// isPassed reports whether pass_env has name, or a prefix of it followed by "*".
func isPassed(e config.Executor, name string) bool {
	return slices.ContainsFunc(e.PassEnv, func(pattern string) bool {
		prefix, isPattern := strings.CutSuffix(pattern, "*")
		return name == pattern || isPattern && strings.HasPrefix(name, prefix)
	})
}

// execError explains why the system refused to run a file that is there.
func execError(e config.Executor, errno syscall.Errno) error {
	switch errno {
	case syscall.ENOEXEC:
		return e.Problem("plugin", fmt.Sprintf("%s is not a plugin: it is neither a program for this machine nor a script that starts with #!", e.Plugin))
	case syscall.ENOENT:
		return e.Problem("plugin", fmt.Sprintf("the interpreter that plugin %s names is missing; check its first line, and that it has Unix line endings", e.Plugin))
	case syscall.EACCES:
		return e.Problem("plugin", fmt.Sprintf("plugin %s is not executable by the user that is to run it, or that user may not enter %s", e.Plugin, e.Dir))
	}
	return fmt.Errorf("run %s: %w", e.Plugin, errno)
}
