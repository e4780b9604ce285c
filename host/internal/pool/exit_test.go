package pool

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/job"
)

func plainPlugin(e *config.Executor) { e.Plugin = "plain" }

func TestACrashIsBlamedOnItsJobWithTheCause(t *testing.T) {
	t.Parallel()
	for kind, words := range map[string]string{
		"suicide": "signal 9 (SIGKILL)",
		"exit":    "exited with status 3",
		"panic":   "last stderr: panic: out of cheese",
	} {
		r := startRig(t, nil)
		good, bad := r.tasks(50, "quick", ""), r.task(kind, "")
		all := r.oneWindow(slices.Concat(good[:25], []*probe{bad}, good[25:])...)
		bad.fails(job.CauseCrash, words)
		r.allSucceed(good)
		r.ranOnce(all...)
		if e := r.stopsFor(r.processOf(bad), reasonCrash); !strings.Contains(e.Error, words) {
			t.Errorf("the event says %q", e.Error)
		}
	}
}

func TestOnlyTheKillersAmongManyQuickJobsFail(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(8))
	all := r.tasks(20_000, "quick", "")
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(all))[:20] {
		all[i].Job.Kind = "suicide"
	}
	for _, p := range r.submit(all...) {
		if p.Job.Kind == "suicide" {
			p.fails(job.CauseCrash, "SIGKILL")
		} else {
			p.succeeds()
		}
	}
	r.ranOnce(all...)
}

func TestIdleDeathsCostNoAttempt(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(4))
	idle, busy := r.occupy(3), r.run("wait", "never")
	victim := r.processOf(busy)
	r.touch("go")
	// Frozen first, so that each is sure to be sent work before its death is known.
	processes := r.allSucceed(idle)
	for pid := range processes {
		freeze(t, pid)
	}
	next := r.submit(r.resubmitOnCrash(r.tasks(20, "quick", ""))...)
	for pid := range processes {
		signal(t, pid, syscall.SIGKILL)
	}
	signal(t, victim, syscall.SIGKILL)
	busy.fails(job.CauseCrash, "SIGKILL")
	r.allSucceed(next)
	r.ranOnce(next...)
}

func TestAFrozenIdlePluginIsReplacedAtNoCost(t *testing.T) {
	t.Parallel()
	r := startRig(t, func(e *config.Executor) { e.Workers, e.Timeout = 2, 5*time.Second })
	pid := r.run("quick", "").succeeds()
	freeze(t, pid)
	all := r.resubmitOnCrash(r.tasks(10, "quick", ""))
	all[0].Job.Payload = make([]byte, job.MaxPayload/16) // more than the socket holds
	r.allSucceed(r.oneWindow(all...))
	r.ranOnce(all...)
	r.stopsFor(pid, reasonStalled)
}

func TestNoJobRunsTwiceWhilePluginsAreStoppedAndResumed(t *testing.T) {
	t.Parallel()
	r := startRig(t, workers(3))
	random := rand.New(rand.NewPCG(3, 4))
	var all []*probe
	for range 40 {
		infos, _ := r.Workers()
		all = append(all, r.oneWindow(r.tasks(200, "quick", "")...)...)
		time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
		for _, info := range infos {
			signal(t, info.PID, syscall.SIGSTOP)
		}
		time.Sleep(time.Duration(random.Int64N(int64(2 * windowDeadline))))
		for _, info := range infos {
			signal(t, info.PID, syscall.SIGCONT)
		}
	}
	r.allSucceed(all)
	r.ranOnce(all...)
}

func TestAPluginWithoutWindowsGetsOneJobAtATime(t *testing.T) {
	t.Parallel()
	r := startRig(t, plainPlugin)
	if processes := r.allSucceed(r.oneWindow(r.tasks(100, "quick", "")...)); len(processes) != 1 {
		t.Errorf("the jobs ran in %v", processes)
	}
	r.run("exit", "").fails(job.CauseCrash, "status 3")
	r.submit(r.task("hang", "").within(50 * time.Millisecond))[0].fails(job.CauseTimeout, "50ms")

	pid := r.run("quick", "").succeeds()
	signal(t, pid, syscall.SIGKILL)
	r.stopsFor(pid, reasonCrash)
	r.run("quick", "").succeeds()
}

func TestAPluginThatTalksNonsenseIsReplaced(t *testing.T) {
	t.Parallel()
	r := startRig(t, plainPlugin)
	for kind, words := range map[string]string{
		"unknown ticket":  "which was not running",
		"unknown note":    "note for the unknown ticket",
		"no result":       "without a result",
		"wrong window":    "window 99",
		"unknown outcome": "unknown outcome 42",
		"large output":    "the limit is 1048576",
		"huge message":    "larger than max",
		"hang up":         "ended its Run call",
		"two results":     "",
	} {
		pid := r.run("quick", "").succeeds()
		if p := r.run(kind, ""); words == "" {
			p.succeeds() // the first stands
		} else {
			p.fails(job.CauseCrash, words)
		}
		r.stopsFor(pid, reasonProtocol)
	}
	r.run("quick", "").succeeds()
}

func TestAttributeExit(t *testing.T) {
	const requeued = Ending(0)
	for name, test := range map[string]struct {
		evidence exitEvidence
		expected Ending
	}{
		"running at a crash":             {exitEvidence{reason: reasonCrash, progress: progressStarted}, Failed},
		"running at kill_memory":         {exitEvidence{reason: reasonKillMemory, progress: progressStarted}, Failed},
		"running at a violation":         {exitEvidence{reason: reasonProtocol, progress: progressStarted}, Failed},
		"behind the job that crashed":    {exitEvidence{reason: reasonCrash}, requeued},
		"received by a dying process":    {exitEvidence{reason: reasonCrash, progress: progressReceived}, Crashed},
		"received by a frozen process":   {exitEvidence{reason: reasonStalled, progress: progressReceived, isolation: Isolated}, Crashed},
		"exclusive and never started":    {exitEvidence{reason: reasonCrash, progress: progressReceived, isolation: Exclusive}, Failed},
		"never started on a full disk":   {exitEvidence{reason: reasonCrash, progress: progressReceived, isolation: Exclusive, machineFault: true}, requeued},
		"received at a drain":            {exitEvidence{reason: reasonDrain, progress: progressReceived, isolation: Exclusive}, requeued},
		"in a shared crash":              {exitEvidence{reason: reasonCrash, progress: progressStarted, concurrent: true, alone: true}, Crashed},
		"isolated with others":           {exitEvidence{reason: reasonKillMemory, progress: progressStarted, concurrent: true, isolation: Isolated}, Crashed},
		"isolated and alone":             {exitEvidence{reason: reasonCrash, progress: progressStarted, concurrent: true, isolation: Isolated, alone: true}, Failed},
		"running at a drain":             {exitEvidence{reason: reasonDrain, progress: progressStarted}, Interrupted},
		"beside a job that timed out":    {exitEvidence{reason: reasonTimeout, progress: progressStarted, concurrent: true}, Interrupted},
		"running at its own kill time":   {exitEvidence{reason: reasonLease, progress: progressStarted, leaseExpired: true}, LeaseExpired},
		"running at another's kill time": {exitEvidence{reason: reasonLease, progress: progressStarted, concurrent: true}, Interrupted},
		"received at its kill time":      {exitEvidence{reason: reasonLease, progress: progressReceived, leaseExpired: true}, requeued},
	} {
		if got := attributeExit(test.evidence); got != test.expected {
			t.Errorf("%s: ending %d, expected %d", name, got, test.expected)
		}
	}
}
