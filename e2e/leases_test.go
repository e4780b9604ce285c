package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestJobsSurviveKilledHosts(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		const kills = 5
		total, lease := 500, shortLease
		if b.Name == harness.SQS.Name {
			// Each of moto's calls reads the whole queue, and on a busy machine a renewal would time out.
			total, lease = 100, "lease = \"9s\"\n"
		}
		// The steady host has one worker, so that jobs are left for the victims. Any job
		// may be with all of them in turn.
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 1", Queue: lease + "max_lost = " + strconv.Itoa(kills+1)})
		f.Start()
		var ids []string
		unsettled := 0
		for range kills {
			victim := f.Start()
			ids = append(ids, f.DoMany(total/kills, script.Script{Sleep: 5 * time.Millisecond})...)
			poll.Until(t, "the victim is at work, or there is no more", func() bool {
				return strings.Contains(victim.Log(), "job done") || f.Counts(harness.Queue).Ready == 0
			})
			tree := victim.Descendants()
			victim.Kill()
			for _, run := range f.Runs() {
				if slices.Contains(tree, run.PID) && !strings.Contains(victim.Log(), "id="+run.ID) {
					unsettled++
				}
			}
		}
		f.AwaitEnded(ids...)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)

		runs := f.Runs()
		// A victim's plugin may start one more job between the count and its own death.
		if repeats := len(runs) - total; repeats > unsettled+kills {
			t.Errorf("%d runs were repeats, but only %d were in flight at a kill", repeats, unsettled)
		}
		for _, run := range runs {
			want(t, "the attempt after a lost lease", run.Attempt, 1)
		}
	})
}

func TestALongJobIsNotStartedAgain(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: shortLease})
		f.Start()
		f.Start()
		id := f.Do(script.Script{Sleep: 10 * time.Second})
		f.AwaitEnded(id)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		f.WantRanOnce(id)
	})
}

func TestAFrozenHostsJobIsKilledBeforeAnotherTakesIt(t *testing.T) {
	// Beanstalkd may leave a frozen host's jobs reserved until it wakes.
	harness.On(t, []harness.Backend{harness.SQLite, harness.Redis, harness.Postgres, harness.MySQL, harness.File}, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: shortLease + `keep_done = "1h"`})
		frozen := f.Start()
		id := f.Do(script.Script{Spawn: true, Await: f.Path("go"), Result: "kept"})
		first := f.AwaitRun(id, 1)
		f.Freeze(frozen)
		other := f.Start()

		want(t, "the second run's attempt", f.AwaitRun(id, 2).Attempt, 1)
		want(t, "the first run is alive", harness.Alive(append(first.Children, first.PID)...), false)
		f.Write("go", "")
		done := f.AwaitState(harness.Queue, id, job.Done)
		other.Stop()

		wantContains(t, other.Log(), "leases had expired")

		frozen.Signal(syscall.SIGCONT)
		frozen.AwaitLog("lease lost")
		frozen.Stop()
		after := f.AwaitState(harness.Queue, id, job.Done)
		want(t, "the job after the frozen host woke", string(after.AppendJSON(nil)), string(done.AppendJSON(nil)))
		want(t, "lost leases", after.Status.Lost, 1)
		wantContains(t, after.Status.LastError().Message, "worker was lost")
		want(t, "runs", len(f.Runs()), 2)
	})
}

func TestALateResultChangesNothing(t *testing.T) {
	harness.On(t, embeddedAndRedis, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Queue: shortLease + "max_attempts = 1\nkeep_done = \"1h\""})
		frozen := f.Start()
		id := f.Do(script.Script{Await: f.Path("go"), FailUnless: f.Path("mended")})
		f.AwaitRun(id, 1)
		f.Freeze(frozen)
		// The failure now waits in the frozen host's socket.
		f.Write("go", "")
		f.AwaitEnded(id)
		f.Write("mended", "")
		f.Drain()

		frozen.Signal(syscall.SIGCONT)
		frozen.AwaitLog("lease lost")
		frozen.Stop()
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		want(t, "attempts", f.AwaitState(harness.Queue, id, job.Done).Status.Attempts, 1)
	})
}

func TestADelayLongerThanTheLeaseRunsOnceAndNotEarly(t *testing.T) {
	harness.On(t, harness.Every(), func(t *testing.T, b harness.Backend) {
		const delay = 7 * time.Second
		f := harness.NewFleet(t, b, harness.Setup{Queue: shortLease})
		hosts := []*harness.Host{f.Start(), f.Start(), f.Start()}
		due := time.Now().Add(delay)
		id := f.Add(job.Job{Delay: delay})[0]
		hosts[0].Stop()
		f.Start()

		// Stores keep time to the millisecond.
		if early := due.Sub(f.AwaitRun(id, 1).At); early > time.Millisecond {
			t.Errorf("the job ran %s early", early)
		}
		f.AwaitEmpty(harness.Queue)
		f.WantRanOnce(id)
	})
}

func TestAJobThatKillsHostsDiesAndTheInnocentDoNot(t *testing.T) {
	harness.On(t, []harness.Backend{harness.SQLite, harness.Redis, harness.Beanstalkd}, func(t *testing.T, b harness.Backend) {
		f := harness.NewFleet(t, b, harness.Setup{Executor: "workers = 4", Queue: shortLease + "max_attempts = 1\nmax_lost = 2"})
		innocent := f.DoMany(20, script.Script{Sleep: 20 * time.Millisecond})
		killer := f.Do(script.Script{KillHost: f.Path("pid"), Await: f.Path("pid")})
		// These are running beside the killer when it first strikes.
		innocent = append(innocent, f.DoMany(20, script.Script{Sleep: 20 * time.Millisecond})...)

		for range 2 {
			host := f.Launch()
			f.Write("pid", strconv.Itoa(host.PID))
			want(t, "the host's exit code", host.Wait(), -1)
			f.Remove("pid")
		}
		f.Start()
		info := f.AwaitDead(harness.Queue, killer)
		wantDeath(t, info, job.CauseLost, 0, "max_lost")
		wantContains(t, f.CLI("jobs", "show", harness.Queue, killer), "lost in a row")
		f.AwaitEnded(innocent...)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 1)
	})
}
