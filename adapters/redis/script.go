package redis

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/internal/clock"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// Scripts that do not use the shared prelude.
var (
	//go:embed lua/read_format.lua
	readFormatSource string
	//go:embed lua/stage_blob.lua
	stageBlobSource string
	//go:embed lua/probe.lua
	probeSource string
)

// A server at maxmemory rejects only producers' pushes: workers must be able to drain it.
const (
	refusedWhenFull = ""
	runsWhenFull    = " flags=allow-oom"
	readsOnly       = " flags=no-writes"
)

var (
	pushScript            = newScript(refusedWhenFull, "jobs", "push")
	pushRawScript         = newScript(refusedWhenFull, "jobs", "push_raw")
	pushAllowOOMScript    = newScript(runsWhenFull, "jobs", "push")
	pushRawAllowOOMScript = newScript(runsWhenFull, "jobs", "push_raw")
	claimScript           = newScript(runsWhenFull, "jobs", "leases", "recover", "adopt", "claim")
	extendScript          = newScript(runsWhenFull, "jobs", "leases", "extend")
	settleScript          = newScript(runsWhenFull, "jobs", "leases", "settle")
	listScript            = newScript(runsWhenFull, "jobs", "leases", "list")
	countScript           = newScript(readsOnly, "jobs", "leases", "count")
	readScript            = newScript(readsOnly, "state", "state_read")
	scanScript            = newScript(readsOnly, "state", "state_scan")
	swapScript            = newScript(runsWhenFull, "state", "state_swap")
)

// script is put together on first use, so that it adds nothing to start-up.
type script func() *goredis.Script

func newScript(flags string, parts ...string) script {
	return sync.OnceValue(func() *goredis.Script {
		var source strings.Builder
		fmt.Fprintf(&source, "#!lua%s\nlocal FORMAT, MAX_INLINE = '%s', %d\n", flags, format, maxInline)
		for _, part := range append([]string{"call"}, parts...) {
			content, err := luaFiles.ReadFile("lua/" + part + ".lua")
			if err != nil {
				panic(err)
			}
			source.Write(content)
		}
		return goredis.NewScript(source.String())
	})
}

// keyspace is keys that share a hash tag, and so a cluster slot.
type keyspace struct {
	base string
	// fixed is declared to every script, after the format's key and the memo's.
	fixed []string
}

// newKeyspace adds a key that never exists. A cluster then refuses scripts for as long
// as their slot is moving, when they might see only some of the keys that they derive.
func newKeyspace(base string, names ...string) keyspace {
	space := keyspace{base: base}
	for _, name := range append(names, "absent") {
		space.fixed = append(space.fixed, base+name)
	}
	return space
}

// callID names one run of a script, however often it is sent: a number that grows
// with time, then the caller.
type callID [16]byte

// callers lends out the names under which the server remembers answers. Each makes
// one call at a time and only its last answer is kept, so that memory follows
// concurrency and not traffic.
type callers struct {
	mu   sync.Mutex
	idle [][8]byte
	last int64
}

func (c *callers) begin() (id callID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last+1, time.Now().UnixMicro())
	binary.BigEndian.PutUint64(id[:], uint64(c.last))
	if n := len(c.idle) - 1; n >= 0 {
		copy(id[8:], c.idle[n][:])
		c.idle = c.idle[:n]
	} else {
		_, _ = rand.Read(id[8:])
	}
	return id
}

func (c *callers) end(id callID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, [8]byte(id[8:]))
}

// run runs a script, which go-redis sends again if the reply is lost.
func (b *backend) run(ctx context.Context, s script, space keyspace, args ...any) (reply, callID, error) {
	id := b.callers.begin()
	defer b.callers.end(id)
	keys := slices.Concat([]string{space.base + "meta", fmt.Sprintf("%smemo:%x", space.base, id[8:])}, space.fixed)
	answer, err := s().Run(ctx, b.client(), keys, append([]any{id[:]}, args...)...).Slice()
	return answer, id, err
}

// ask is run for an operation that is one script and no more.
func (b *backend) ask(ctx context.Context, s script, space keyspace, args ...any) (reply, error) {
	return use(ctx, b, func() (reply, error) {
		r, _, err := b.run(ctx, s, space, args...)
		return r, err
	}, nil)
}

// reply is an array that one of our scripts returned, so its shape is known.
type reply []any

func (r reply) text(i int) string    { return r[i].(string) }
func (r reply) number(i int) int64   { return r[i].(int64) }
func (r reply) list(i int) reply     { return r[i].([]any) }
func (r reply) time(i int) time.Time { return time.UnixMilli(r.number(i)) }
func (r reply) bytes(i int) []byte   { return bytesOrNil(r.text(i)) }

func bytesOrNil(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

// millis is a duration as scripts take it.
func millis(d time.Duration) int64 { return clock.CeilMillis(max(d, 0)) }
