package redis

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

// addLeastUser creates the user that the manual describes, with more rules after
// those, and returns url as that user.
func addLeastUser(t *testing.T, url string, servers []*testserver.Server, more ...any) string {
	manual, err := os.ReadFile("../../docs/backends/redis.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rules, _ := strings.Cut(string(manual), "ACL SETUSER")
	rules, _, _ = strings.Cut(rules, "```")
	command := []any{"ACL", "SETUSER"}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	for _, server := range servers {
		do(t, server, append(command, more...)...)
	}
	return strings.Replace(url, "://", "://hostler:PASSWORD@", 1)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	group := testserver.RedisCluster(t)
	url := addLeastUser(t, group.URL, group.Servers, "~*list*")

	t.Run("queues spread over the masters", func(t *testing.T) {
		b := openBackend(t, adapters.Options{URL: url})
		for i := range 12 {
			q := queueOf(t, b, adapters.QueueOptions{Name: fmt.Sprint("q", i)})
			q.wantWoken(group.Servers[0], q.watch(), "job")
		}
		for _, server := range group.Servers {
			if len(do(t, server, "KEYS", "hostler:*:jobs").([]any)) == 0 {
				t.Errorf("%s has no queue", server.Addr())
			}
		}
	})
	for _, source := range []string{"list", "{tagged}:list", "open{list"} {
		t.Run("raw "+source, func(t *testing.T) { checkRawLife(t, url, group.Servers[0], source) })
	}
	t.Run("the least user is refused nothing", func(t *testing.T) {
		for _, server := range group.Servers {
			if refusals := do(t, server, "ACL", "LOG").([]any); len(refusals) != 0 {
				t.Error(refusals)
			}
		}
	})
	t.Run("a queue outlasts the move of its slot", func(t *testing.T) { checkSlotMove(t, group) })
	t.Run("a plain url is told what it needs", func(t *testing.T) {
		_, err := openQueue(t, group.Servers[0].URL).Count(t.Context())
		_, other := openQueue(t, group.Servers[1].URL).Count(t.Context())
		if !strings.Contains(fmt.Sprint(err, other), "redis+cluster://") {
			t.Errorf("errors: %v; %v", err, other)
		}
	})
}

// findQueue returns the slot of openQueue's queue, and which server holds it.
func findQueue(t *testing.T, group *testserver.RedisGroup) (slot int64, owner int) {
	slot = do(t, group.Servers[0], "CLUSTER", "KEYSLOT", base).(int64)
	return slot, slices.IndexFunc(group.Servers, func(s *testserver.Server) bool {
		return do(t, s, "CLUSTER", "COUNTKEYSINSLOT", slot).(int64) > 0
	})
}

func checkSlotMove(t *testing.T, group *testserver.RedisGroup) {
	q := openQueue(t, group.URL)
	q.push(numbered(0, 4, 2*maxInline)...)
	held := q.claim(2)

	slot, owner := findQueue(t, group)
	from, to := group.Servers[owner], group.Servers[(owner+1)%len(group.Servers)]
	do(t, to, "CLUSTER", "SETSLOT", slot, "IMPORTING", do(t, from, "CLUSTER", "MYID"))
	do(t, from, "CLUSTER", "SETSLOT", slot, "MIGRATING", do(t, to, "CLUSTER", "MYID"))
	for _, key := range do(t, from, "CLUSTER", "GETKEYSINSLOT", slot, 100).([]any) {
		do(t, from, "MIGRATE", "127.0.0.1", to.Port, key, 0, 60_000)
		if _, err := q.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour}); err == nil {
			t.Fatalf("a claim ran in mid-move, after %s", key)
		}
	}
	for _, server := range []*testserver.Server{to, from} {
		do(t, server, "CLUSTER", "SETSLOT", slot, "NODE", do(t, to, "CLUSTER", "MYID"))
	}
	q.wantCounts(adapters.Counts{Ready: 2, Running: 2})
	q.settle(adapters.Delete, append(held, q.claim(10)...)...)
	q.wantCounts(adapters.Counts{})
}

func TestClusterFailoverKeepsJobsAndLeases(t *testing.T) {
	t.Parallel()
	group := testserver.RedisCluster(t, "--repl-diskless-sync-delay", "0")
	q := openQueue(t, group.URL)
	q.push(numbered(0, 10, 1)...)
	held := q.claim(4)
	_, owner := findQueue(t, group)
	replica := group.AddReplica(t, group.Servers[owner])

	group.Servers[owner].Kill()
	if q.reachable() {
		t.Error("ping succeeded while a master was down")
	}
	do(t, replica, "CLUSTER", "FAILOVER", "TAKEOVER")
	poll.Until(t, "the replica has taken over", q.reachable)
	q.wantCounts(adapters.Counts{Ready: 6, Running: 4})
	q.settle(adapters.Delete, append(held, q.claim(10)...)...)
	q.wantCounts(adapters.Counts{})
}

func TestSentinelFailoverKeepsJobsAndLeases(t *testing.T) {
	t.Parallel()
	group := testserver.RedisSentinel(t, 2*time.Second)
	q := openQueue(t, group.URL)
	wakes := q.watch()
	q.push(numbered(0, 10, 1)...)
	held := q.claim(4)
	group.AwaitReplica(t)

	group.Servers[0].Kill()
	poll.Until(t, "the replica has taken over", q.reachable)
	q.wantCounts(adapters.Counts{Ready: 6, Running: 4})
	q.wantWoken(group.Servers[1], wakes, "after the failover")
	q.settle(adapters.Delete, append(held, q.claim(10)...)...)
	q.wantCounts(adapters.Counts{})
}

func TestTLSChecksBothSides(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.RedisTLS())
	for parameters, works := range map[string]bool{
		"ca=cert.pem&cert=cert.pem&key=key.pem":                        true,
		"ca=cert.pem&cert=cert.pem&key=key.pem&server_name=other.test": false,
		"cert=cert.pem&key=key.pem":                                    false,
		"ca=cert.pem":                                                  false,
	} {
		b := openBackend(t, adapters.Options{URL: "rediss://" + server.Addr() + "?" + parameters, Dir: server.Dir})
		if _, err := b.Ping(t.Context()); (err == nil) != works {
			t.Errorf("%s: %v", parameters, err)
		}
	}
}

func TestAUserWithoutTheChannelStillWorks(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	url := addLeastUser(t, server.URL, []*testserver.Server{server}, "resetchannels")
	q := openQueue(t, url+"/3")
	wakes := q.watch()
	q.push(numbered(0, 1, 1)...)
	poll.Until(t, "it is woken to poll", func() bool { return wakes.Load() > 2 })
	q.settle(adapters.Delete, q.claim(1)...)
	if !q.reachable() {
		t.Error("ping failed")
	}
	_, err := openQueue(t, strings.Replace(url, "PASSWORD", "s3cret", 1)).Count(t.Context())
	if err == nil || !strings.Contains(err.Error(), "WRONGPASS") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("with a wrong password: %v", err)
	}
}

func TestWatchersShareOneConnection(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	q := openQueue(t, server.URL)
	for i := range 200 {
		queueOf(t, q.backend, adapters.QueueOptions{Name: fmt.Sprint("idle", i)}).watch()
	}
	q.wantWoken(server, q.watch(), "job")
	if got := fmt.Sprint(do(t, server, "PUBSUB", "NUMSUB", "hostler:wake")); got != "[hostler:wake 1]" {
		t.Errorf("subscribers = %s", got)
	}
}

func TestPingReportsSettingsThatLoseJobs(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"--appendonly yes": "",
		"--appendonly yes --maxmemory-policy allkeys-lru": "maxmemory-policy is allkeys-lru",
		"--appendonly no":   "loses every job",
		"--save 3600 10000": "since the last snapshot",
	} {
		server := testserver.For(t, testserver.Redis(strings.Fields(settings)...))
		health, err := openQueue(t, server.URL).backend.Ping(t.Context())
		if err != nil || !strings.Contains(health.Server, ".") || len(health.Risks) != min(len(want), 1) || !strings.Contains(fmt.Sprint(health.Risks), want) {
			t.Errorf("with %s: %+v, %v", settings, health, err)
		}
	}
}
