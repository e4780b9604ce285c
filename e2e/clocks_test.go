package e2e_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/registry"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

const (
	fleetVariable = "RIG_FLEET"
	// skew is beyond the lease, the delay and the time after which a host is stale.
	skew        = time.Hour
	skewedDelay = 2 * time.Second
)

// A real host works beside machines whose clocks are wrong, which claim, prune,
// announce themselves and enqueue as hosts do. SQLite and files have only one clock.
func TestWrongClocksStealNoLeaseAndPruneNoHost(t *testing.T) {
	harness.On(t, []harness.Backend{harness.Redis, harness.Postgres, harness.MySQL, harness.Beanstalkd, harness.SQS}, func(t *testing.T, b harness.Backend) {
		if harness.IsApart() {
			actWithClockOff(t, skew)
			actWithClockOff(t, -skew)
			return
		}
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1", Queue: `lease = "10m"`, More: queueOn("later", "", "")})
		host := f.Start()
		running := f.Do(script.Script{Await: f.Path("go")})
		f.AwaitRun(running, 1)
		f.Add(job.Job{Queue: "later", Delay: 10 * time.Minute})
		_, _, noState := f.State(harness.Queue)
		liveHosts := func() (n int) {
			hosts, err := f.Hosts(t.Context())
			f.Must(err)
			for _, h := range hosts {
				if !h.Stale {
					n++
				}
			}
			return n
		}
		if noState == nil {
			poll.Until(t, "the host is in the registry", func() bool { return liveHosts() == 1 })
		}

		harness.Apart(t, []string{fleetVariable + "=" + f.Dir})
		// Of what they enqueued, none is due an hour early or an hour late.
		poll.Until(t, "their short delays end", func() bool { return f.Counts("later").Ready == 2 })
		want(t, "delayed jobs", f.Counts("later").Delayed, 3)
		f.Write("go", "")
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		f.WantRanOnce(running)
		host.Stop()
	})
}

// actWithClockOff uses the real server from a bubble, whose clock is the test's to set.
func actWithClockOff(t *testing.T, by time.Duration) {
	loaded, err := config.Load(filepath.Join(os.Getenv(fleetVariable), "hostler.hcl"), config.Options{Drivers: harness.Drivers()})
	must(t, err)
	wrong := time.Now().Add(by).Round(0)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(wrong))
		ctx := t.Context()
		c, s, err := client.NewWithStore(loaded.ClientOptions(), nil)
		must(t, err)
		defer c.Close()
		for _, name := range []string{harness.Queue, "later"} {
			queue, _, err := s.Queue(name)
			must(t, err)
			if name == "later" && by < 0 {
				continue // the other machine's short delay may have ended
			}
			batch, err := queue.Claim(ctx, adapters.Claim{Max: 10, Lease: time.Minute})
			must(t, err)
			want(t, "jobs taken from "+name, len(batch.Deliveries), 0)
		}
		if state, _, err := s.State(harness.Queue); err == nil {
			must(t, registry.Write(ctx, state, registry.Host{ID: by.String(), Started: time.Now()}))
			pruned, err := c.PruneHosts(ctx)
			must(t, err)
			want(t, "pruned hosts", pruned, 0)
			must(t, registry.Remove(ctx, state, by.String()))
		}
		for _, result := range c.EnqueueBatch(ctx, []job.Job{{Queue: "later", Delay: skewedDelay}, {Queue: "later", Delay: 10 * time.Minute}}) {
			must(t, result.Err)
		}
	})
}
