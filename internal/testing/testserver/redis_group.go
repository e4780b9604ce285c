package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// RedisGroup is several Redis servers that make one backend.
type RedisGroup struct {
	URL string
	// Servers hold the data. Under Sentinel the first starts as the master.
	Servers []*Server
	// Sentinel is nil in a cluster.
	Sentinel *Server
}

// RedisCluster starts three masters that share the slots, for as long as the test lasts.
func RedisCluster(t testing.TB, args ...string) *RedisGroup {
	t.Helper()
	const nodes, slots = 3, 16384
	g := &RedisGroup{}
	for i := range nodes {
		s := g.join(t, args...)
		awaitRedis(t, s, "OK", "CLUSTER", "ADDSLOTSRANGE", i*slots/nodes, (i+1)*slots/nodes-1)
	}
	for _, s := range g.Servers {
		awaitRedis(t, s, "cluster_state:ok", "CLUSTER", "INFO")
	}
	g.URL = fmt.Sprintf("redis+cluster://%s?addr=%s&addr=%s", g.Servers[0].Addr(), g.Servers[1].Addr(), g.Servers[2].Addr())
	return g
}

// join adds a node with no slots to a cluster.
func (g *RedisGroup) join(t testing.TB, args ...string) *Server {
	t.Helper()
	bus, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	s := For(t, Redis(append([]string{"--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus)}, args...)...))
	awaitRedis(t, s, "OK", "CLUSTER", "SET-CONFIG-EPOCH", len(g.Servers)+1)
	for _, other := range g.Servers {
		awaitRedis(t, other, "OK", "CLUSTER", "MEET", "127.0.0.1", s.Port, bus)
	}
	g.Servers = append(g.Servers, s)
	return s
}

// AddReplica gives a cluster's master a replica, and waits until that has its data.
func (g *RedisGroup) AddReplica(t testing.TB, master *Server) *Server {
	t.Helper()
	id, err := RedisDo(t.Context(), master, "CLUSTER", "MYID")
	if err != nil {
		t.Fatal(err)
	}
	replica := g.join(t)
	awaitRedis(t, replica, "cluster_state:ok", "CLUSTER", "INFO")
	awaitRedis(t, replica, "OK", "CLUSTER", "REPLICATE", id)
	awaitRedis(t, replica, "master_link_status:up", "INFO", "replication")
	for _, s := range g.Servers {
		awaitRedis(t, s, fmt.Sprint("slave ", id), "CLUSTER", "NODES")
	}
	return replica
}

// RedisSentinel starts a master, its replica and a sentinel, for as long as the test
// lasts. The sentinel promotes the replica once the master has been silent for downAfter.
func RedisSentinel(t testing.TB, downAfter time.Duration, args ...string) *RedisGroup {
	t.Helper()
	args = append([]string{"--repl-diskless-sync-delay", "0"}, args...)
	master := For(t, Redis(args...))
	replica := For(t, Redis(append(args, "--replicaof", "127.0.0.1", strconv.Itoa(master.Port))...))
	awaitRedis(t, master, "state=online", "INFO", "replication")

	spec := Redis()
	spec.Prepare = func(s *Server) error {
		return os.WriteFile(filepath.Join(s.Dir, "sentinel.conf"), fmt.Appendf(nil,
			"port %d\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 %d 1\n"+
				"sentinel down-after-milliseconds main %d\nsentinel failover-timeout main 5000\n",
			s.Port, master.Port, downAfter.Milliseconds()), 0o600)
	}
	spec.Command = func(s *Server) (*exec.Cmd, error) { return redisCommand(s, "sentinel.conf", "--sentinel") }
	sentinel := For(t, spec)
	awaitRedis(t, sentinel, "master-link-status ok", "SENTINEL", "REPLICAS", "main")
	return &RedisGroup{URL: "redis+sentinel://" + sentinel.Addr() + "?master=main", Servers: []*Server{master, replica}, Sentinel: sentinel}
}

// AwaitReplica waits until Sentinel's replica has all that the first master has accepted so
// far. Replication is asynchronous, so a failover may lose anything later.
func (g *RedisGroup) AwaitReplica(t testing.TB) {
	t.Helper()
	mark := strconv.FormatInt(time.Now().UnixNano(), 10)
	awaitRedis(t, g.Servers[0], "OK", "SET", "replicated", mark)
	awaitRedis(t, g.Servers[1], mark, "MGET", "replicated")
}

// awaitRedis repeats a command until its answer, as printed, contains want.
func awaitRedis(t testing.TB, s *Server, want string, command ...any) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	for {
		answer, err := RedisDo(ctx, s, command...)
		if err != nil {
			t.Fatalf("waiting for %q from %v: %v", want, command, err)
		}
		if strings.Contains(fmt.Sprint(answer), want) {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}
