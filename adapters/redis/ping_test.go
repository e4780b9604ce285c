package redis

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestPingFailsAndNamesTheCause(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		serverArgs []string
		command    []any
		expected   string
	}{
		"TIME is denied":   {command: []any{"ACL", "SETUSER", "default", "-time"}, expected: "cannot call TIME"},
		"TIME is renamed":  {serverArgs: []string{"--rename-command", "TIME", "CLOCK"}, expected: "cannot call TIME"},
		"writes denied":    {command: []any{"ACL", "SETUSER", "default", "-zadd", "-hdel"}, expected: "HDEL, ZADD"},
		"ZADD is renamed":  {serverArgs: []string{"--rename-command", "ZADD", "ADD"}, expected: "renamed: ZADD"},
		"scripts denied":   {command: []any{"ACL", "SETUSER", "default", "-evalsha"}, expected: "evalsha"},
		"too few replicas": {command: []any{"CONFIG", "SET", "min-replicas-to-write", "1"}, expected: "NOREPLICAS"},
		"only declared keys": {
			command:  []any{"ACL", "SETUSER", "default", "resetkeys", "~hostler:format", "~*:probe"},
			expected: "derives from its declared keys",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.For(t, testserver.Redis(test.serverArgs...))
			do(t, server, "SET", "hostler:format", format)
			if test.command != nil {
				do(t, server, test.command...)
			}
			if _, err := openQueue(t, server.URL).backend.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), test.expected) {
				t.Errorf("Ping returned %v, expected %q", err, test.expected)
			}
		})
	}
}

func TestPingNamesTheMinimumVersion(t *testing.T) {
	t.Parallel()
	// Redis 6.2 compiles a script's first line as Lua, as Redis 7 does if it is not a shebang.
	proxy := testserver.StartProxy(t, testserver.For(t, testserver.Redis()), func() (request, reply testserver.Filter) {
		return func(data []byte) bool {
			copy(data, bytes.ReplaceAll(data, []byte("#!lua"), []byte("# lua")))
			return true
		}, nil
	})
	if _, err := openQueue(t, proxy.URL).backend.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "7.0 or later") {
		t.Errorf("Ping returned %v", err)
	}
}

func TestPingSendsNoScriptWithoutAKeyAndReportsMaxmemory(t *testing.T) {
	t.Parallel()
	proxy := testserver.StartProxy(t, testserver.For(t, testserver.Redis("--maxmemory", "1")), func() (request, reply testserver.Filter) {
		return func(data []byte) bool {
			return !bytes.Contains(data, []byte("\r\neval")) || bytes.Contains(data, []byte("\r\nhostler:"))
		}, nil
	})
	health, err := openQueue(t, proxy.URL).backend.Ping(t.Context())
	if err != nil || !strings.Contains(strings.Join(health.Risks, "\n"), "above maxmemory") {
		t.Errorf("Ping returned %+v, %v", health, err)
	}
}
