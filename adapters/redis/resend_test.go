package redis

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// proxy stands between a client and a server, and can hold up or lose a script's reply.
type proxy struct {
	url string
	// onReply is called once, on the next reply to a script, and says whether to pass it on.
	onReply atomic.Pointer[func() bool]
}

func startProxy(t *testing.T, server *testserver.Server) *proxy {
	p := &proxy{}
	relay := testserver.StartProxy(t, server, func() (request, reply testserver.Filter) {
		var inScript atomic.Bool
		request = func(data []byte) bool {
			isFormatCheck := bytes.Contains(data, []byte("hostler:format"))
			inScript.CompareAndSwap(false, bytes.Contains(data, []byte("\r\neval")) && !isFormatCheck)
			return true
		}
		return request, func(data []byte) bool {
			if !inScript.Swap(false) || data[0] == '-' {
				return true
			}
			hook := p.onReply.Swap(nil)
			return hook == nil || (*hook)()
		}
	})
	p.url = relay.URL + "?timeout=30s"
	return p
}

// losing makes call with its first reply lost, and runs meanwhile before the resend.
func (p *proxy) losing(t *testing.T, call, meanwhile func()) {
	t.Helper()
	p.onReply.Store(new(func() bool {
		meanwhile()
		return false
	}))
	call()
	if p.onReply.Load() != nil {
		t.Fatal("no reply was lost")
	}
}

func nothing() {}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	run := func(name string, raw bool, test func(t *testing.T, p *proxy, q, direct tester)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startProxy(t, server)
			open := func(url string) tester {
				b := openBackend(t, adapters.Options{URL: url})
				return queueOf(t, b, adapters.QueueOptions{Name: strings.ReplaceAll(name, " ", "_"), Raw: raw})
			}
			test(t, p, open(p.url), open(server.URL))
		})
	}

	run("a push adds nothing and reports the same", false, func(t *testing.T, p *proxy, q, direct tester) {
		direct.push(adapters.Push{ID: "old", Unique: "key"})
		jobs := []adapters.Push{{ID: "new"}, {ID: "old"}, {ID: "rival", Unique: "key"}, numbered(0, 1, 2*maxInline)[0]}
		p.losing(t, func() {
			errs, err := q.Push(t.Context(), jobs)
			unique, _ := errors.AsType[*adapters.UniqueError](errs.At(2))
			if err != nil || errs.At(0) != nil || !errors.Is(errs.At(1), adapters.ErrDuplicate) || unique == nil || unique.Holder != "old" || errs.At(3) != nil {
				t.Errorf("push = %v, %v", errs, err)
			}
		}, func() { direct.settle(adapters.Delete, direct.claim(10)...) })
		direct.wantCounts(adapters.Counts{})
	})

	run("a claim strands no lease", false, func(t *testing.T, p *proxy, q, direct tester) {
		direct.push(numbered(0, 6, 1)...)
		var got []adapters.Delivery
		p.losing(t, func() { got = q.claim(3) }, nothing)
		direct.wantCounts(adapters.Counts{Ready: 3, Running: 3})
		q.settle(adapters.Delete, got...)
		direct.wantCounts(adapters.Counts{Ready: 3})
	})

	run("a claim leaves out what was cancelled", false, func(t *testing.T, p *proxy, q, direct tester) {
		direct.push(numbered(0, 3, 1)...)
		var got []adapters.Delivery
		p.losing(t, func() { got = q.claim(3) }, func() {
			direct.settle(adapters.Delete, adapters.Delivery{Receipt: direct.list(adapters.Query{State: job.Running})[1].Receipt})
		})
		q.settle(adapters.Delete, got...)
		direct.wantCounts(adapters.Counts{})
		direct.push(numbered(0, 3, 1)...) // no id is left taken
	})

	run("an extension and a settlement succeed", false, func(t *testing.T, p *proxy, q, direct tester) {
		direct.push(numbered(0, 3, 1)...)
		got := q.claim(3)
		p.losing(t, func() { q.succeed(q.Extend(t.Context(), []adapters.Extension{{Receipt: got[0].Receipt}}, time.Hour)) }, nothing)
		list := changes(adapters.Delete, got)
		list[2].Action = adapters.Retry
		p.losing(t, func() { q.succeed(q.Settle(t.Context(), list)) }, func() { direct.claim(1) })
		direct.wantCounts(adapters.Counts{Running: 1})
	})

	run("a swap reports that it won", false, func(t *testing.T, p *proxy, q, direct tester) {
		p.losing(t, func() {
			versions, err := q.backend.State().Swap(t.Context(), adapters.Swap{Key: "k", Value: []byte("first")})
			if err != nil || versions[0] == "" {
				t.Errorf("swap = %q, %v", versions, err)
			}
		}, func() {
			_, _ = direct.backend.State().Swap(t.Context(), adapters.Swap{Key: "k", Version: adapters.AnyVersion, Value: []byte("second")})
		})
		if got, err := direct.backend.State().Read(t.Context(), "k"); err != nil || string(got.Entries[0].Value) != "second" {
			t.Errorf("read = %+v, %v", got, err)
		}
	})

	run("a raw message is neither doubled nor stranded", true, func(t *testing.T, p *proxy, q, direct tester) {
		p.losing(t, func() { q.push(rawPush(t, "a"), rawPush(t, "b")) }, nothing)
		p.losing(t, func() { q.settle(adapters.Delete, q.claim(1)...) }, nothing)
		direct.wantCounts(adapters.Counts{Ready: 1})
	})

	run("a claim that was given up is handed back", false, func(t *testing.T, p *proxy, q, direct tester) {
		direct.push(numbered(0, 1, 1)...)
		ctx, cancel := context.WithCancel(t.Context())
		returned := make(chan struct{})
		p.onReply.Store(new(func() bool {
			cancel()
			<-returned
			return true
		}))
		_, err := q.Claim(ctx, adapters.Claim{Max: 1, Lease: time.Hour})
		close(returned)
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("claim: %v", err)
		}
		if got := direct.await(1); got[0].Lapses != 0 {
			t.Errorf("lapses = %d", got[0].Lapses)
		}
	})
}

func TestAnswersAreRememberedPerCallerAndExpire(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	q := openQueue(t, server.URL)
	for _, p := range numbered(0, 100, 1) {
		q.push(p)
	}
	memos := do(t, server, "KEYS", base+"memo:*").([]any)
	if len(memos) != 1 || do(t, server, "TTL", memos[0]).(int64) <= 0 {
		t.Errorf("memos = %q; want one that expires", memos)
	}
}
