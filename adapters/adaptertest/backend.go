package adaptertest

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var backendChecks = checks{
	"PingNamesTheServer":         pingNamesServer,
	"ManyMigrateAtOnce":          migrateAtOnce,
	"LimitsAreConsistent":        limitsConsistent,
	"QueuesAreApart":             queuesApart,
	"PrefixesAreApart":           prefixesApart,
	"EndedContextFailsEveryCall": endedContext,
	"WatchWakesForEachNewJob":    watchWakes,
}

func pingNamesServer(f *fixture) {
	health, err := f.backend.Ping(f.ctx)
	f.ok(err)
	f.want(health.Server != "", "Ping does not name the server")
	for _, risk := range health.Risks {
		f.want(strings.TrimSpace(risk) != "", "Ping reports an empty risk")
	}
}

func migrateAtOnce(f *fixture) {
	pushes := f.jobs(1)
	migrating, pushing := []*fixture{f, f, f.other(), f.other()}, f.other()
	var group errgroup.Group
	for _, g := range migrating {
		group.Go(func() error { return g.backend.Migrate(f.ctx) })
	}
	group.Go(func() error { return firstError(pushing.queue.Push(f.ctx, pushes)) })
	f.ok(group.Wait())
	f.ok(f.backend.Migrate(f.ctx))
	f.wantClaims(pushes, nil)
}

func limitsConsistent(f *fixture) {
	l := f.limits
	f.want(l.Poll > 0 || l.LongPoll > 0, "Limits has neither Poll nor LongPoll")
	f.want(l.MaxLease == 0 || l.MinLease <= l.MaxLease, "MinLease is above MaxLease")
	f.want(l.MaxPayload >= 0 && l.MaxPayload < job.MaxPayload, "MaxPayload must be 0 unless it is lower than job.MaxPayload")
	f.want(l.Options, "a queue that is not raw must store bodies whole")
	watchers := f.count().Watchers
	f.want(watchers >= adapters.Unknown, "Watchers is %d", watchers)
}

func queuesApart(f *fixture) {
	var queues []*fixture
	for _, name := range []string{f.name, strings.ToUpper(f.name), f.name + "_", f.name + "-x"} {
		g := f.with(adapters.QueueOptions{Name: name})
		g.push(g.encode(job.Job{ID: "same", Payload: []byte(name)}))
		queues = append(queues, g)
	}
	for _, g := range queues {
		g.wantCounts(adapters.Counts{Ready: 1})
		d := g.claim(1)[0]
		body, err := job.DecodeBody(d.Body)
		f.ok(err)
		f.want(body.Queue == g.name, "queue %q gave a job of queue %q", g.name, body.Queue)
		g.wantIDs(recordIDs(g.list(adapters.Query{State: job.Dead})), nil, true)
		g.settle(change(d.Receipt, adapters.Dead))
	}
}

func prefixesApart(f *fixture) {
	// A server without state has no keys or tables, and may use bare queue names.
	state := f.state()
	stranger := *f
	stranger.prefix = f.prefix + "_" + strings.Repeat("x", 31-len(f.prefix)) // the longest there is
	g := stranger.other()
	f.push(f.encode(job.Job{ID: "a"}))
	state.set("k", "v")
	g.wantNoneReady()
	g.state().wantEntries(g.state().read("k"))
	g.running(job.Job{ID: "a"})
}

func endedContext(f *fixture) {
	d := f.running(job.Job{})
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	errs := map[string]error{
		"Push":   firstError(f.queue.Push(ctx, f.jobs(1))),
		"Extend": firstError(f.queue.Extend(ctx, []adapters.Extension{{Receipt: d.Receipt}}, f.longLease())),
		"Settle": firstError(f.queue.Settle(ctx, []adapters.Change{change(d.Receipt, adapters.Delete)})),
	}
	_, errs["Claim"] = f.queue.Claim(ctx, adapters.Claim{Max: 1, Lease: f.longLease()})
	_, errs["Count"] = f.queue.Count(ctx)
	_, errs["List"] = f.queue.List(ctx, adapters.Query{State: job.Dead, Limit: 1})
	_, errs["Ping"] = f.backend.Ping(ctx)
	if state := f.backend.State(); state != nil {
		_, errs["Read"] = state.Read(ctx, "k")
		_, errs["Scan"] = state.Scan(ctx, "", "", 1)
		_, errs["Swap"] = state.Swap(ctx, adapters.Swap{Key: "k", Value: []byte("v")})
	}
	for call, err := range errs {
		if err == nil {
			f.Errorf("%s succeeded after its context had ended", call)
		}
	}
	f.queue.Watch(ctx, func() {})
	// The backend is none the worse.
	f.push(f.jobs(1)...)
	f.claim(1)
}

func watchWakes(f *fixture) {
	ctx, cancel := context.WithCancel(f.ctx)
	woken, returned := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(returned)
		f.queue.Watch(ctx, func() {
			select {
			case woken <- struct{}{}:
			default:
			}
		})
	}()
	defer f.eventually("Watch to return", func() bool { return fired(returned) })
	defer cancel()

	other := f.other()
	f.eventually("a first wake", func() bool {
		other.settle(change(other.running(job.Job{}).Receipt, adapters.Delete))
		return fired(woken) || fired(returned)
	})
	f.needs(!fired(returned))
	wakes := func(what string, do func()) {
		f.Helper()
		// Let the wakes for earlier calls pass.
		time.Sleep(5 * pause)
		fired(woken)
		do()
		f.eventually("a wake after "+what, func() bool { return fired(woken) })
	}
	wakes("a push", func() { other.push(f.jobs(1)...) })
	for what, c := range map[string]adapters.Change{"a release": {Action: adapters.Release}, "a retry": {Action: adapters.Retry}} {
		c.Receipt = other.claim(1)[0].Receipt
		wakes(what, func() { other.settle(c) })
	}
	other.settleAll(other.claim(1), adapters.Dead)
	wakes("a revival", func() { other.settle(change(other.list(adapters.Query{State: job.Dead})[0].Receipt, adapters.Retry)) })
	d := other.claim(1)[0]
	wakes("a delayed retry", func() { other.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Retry, Delay: long}) })
	if f.limits.Delay {
		wakes("a delayed push", func() { other.push(f.encode(job.Job{Delay: long / 2})) })
	}
	wakes("its own push", func() { f.push(f.jobs(1)...) })
}

func fired(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
