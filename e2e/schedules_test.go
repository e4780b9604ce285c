package e2e_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestEachTickMakesOneJobThroughKillsAndFreezes(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		// The hosts that are killed and frozen only fire, so that every repeat is a doubled tick.
		f := harness.NewFleet(t, b, harness.Setup{More: `
schedule "beat" {
  cron    = "* * * * * *"
  queue   = "work"
  overlap = true
}`})
		worker := f.Start("--no-schedules")
		var firing []*harness.Host
		for range 3 {
			host := f.Start()
			host.Signal(syscall.SIGUSR2)
			host.AwaitLog("host paused")
			firing = append(firing, host)
		}
		f.AwaitEmpty(harness.Queue)
		awaitMore := func(ticks int) {
			before := len(f.Runs())
			poll.Until(t, "more ticks have run", func() bool { return len(f.Runs()) >= before+ticks })
		}
		awaitMore(3)
		firing[0].Kill()
		awaitMore(3)
		f.Freeze(firing[1])
		awaitMore(4)
		firing[1].Signal(syscall.SIGCONT)
		awaitMore(3)
		firing[2].Kill()
		awaitMore(2)
		firing[1].Stop()
		f.AwaitEmpty(harness.Queue)
		worker.Stop()

		byID := f.RunsByID()
		first := time.Now()
		for id := range byID {
			tick, err := time.Parse(time.RFC3339, strings.TrimPrefix(id, "beat@"))
			f.Must(err)
			if tick.Before(first) {
				first = tick
			}
		}
		for i := range len(byID) {
			f.WantRanOnce("beat@" + first.Add(time.Duration(i)*time.Second).Format(time.RFC3339))
		}
	})
}

func TestTicksMissedWhileNoHostRanAreLogged(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{More: `
schedule "beat" {
  cron  = "* * * * * *"
  queue = "work"
  grace = "1s"
}`})
	host := f.Start()
	host.AwaitLog("job done")
	host.Stop()
	time.Sleep(4 * time.Second)
	f.Start().AwaitLog("missed")
}

func TestAProgramAddsAndRemovesASchedule(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.Redis, harness.Setup{More: signing})
	host := f.Start()
	f.Must(f.AddSchedule(t.Context(), client.Schedule{Name: "added", Cron: "@every 1s", Job: job.Job{Queue: harness.Queue}}))
	host.AwaitLog("id=added@")
	wantContains(t, f.CLI("schedules"), "added")
	f.Must(f.RemoveSchedule(t.Context(), "added"))
	want(t, "schedules", f.CLI("schedules", "--json"), "")
}
