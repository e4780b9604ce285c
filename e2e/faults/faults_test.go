package faults_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/poll"
)

type faultKind string

const (
	killPlugin   faultKind = "kill plugin"
	freezePlugin faultKind = "freeze plugin"
	killShim     faultKind = "kill shim"
	freezeShim   faultKind = "freeze shim"
	killHost     faultKind = "kill host"
	freezeHost   faultKind = "freeze host"
	reload       faultKind = "reload"
	drain        faultKind = "drain"
	// hurry is a drain with a second signal, which hands running jobs back.
	hurry faultKind = "hurry"
	// In these three the requests get through. A cut closes the connection in place of
	// the reply, and a drop first leaves it silent.
	cutReplies   faultKind = "cut replies"
	delayReplies faultKind = "delay replies"
	dropReplies  faultKind = "drop replies"
	restart      faultKind = "restart server"
	// Only the recovery trial has these four. An outage closes every host's connections to
	// the server. breakPlugin kills a host's workers and makes their replacements fail to
	// start. hostKiller lasts from the push of a job that kills its host until that job is dead.
	killFleet   faultKind = "kill all hosts"
	outage      faultKind = "outage"
	breakPlugin faultKind = "break plugin"
	hostKiller  faultKind = "job kills host"
	// stall is not injected: the machine itself ran nothing, or synced nothing, for a while.
	stall faultKind = "machine stalled"
)

func (s store) faultKinds() []faultKind {
	kinds := []faultKind{killPlugin, freezePlugin, killShim, freezeShim, killHost, freezeHost, reload, drain, hurry}
	if s.server != nil {
		kinds = append(kinds, cutReplies, delayReplies, dropReplies)
	}
	if s.server != nil && !s.forgets {
		kinds = append(kinds, restart)
	}
	return kinds
}

// fault is planned from the seed, and then records what it hit.
type fault struct {
	kind   faultKind
	seat   int
	length time.Duration
	// choice picks among victims or variants, and skip is how many runs start before it.
	choice, skip int
	// target, if set, is the worker to hit.
	target worker

	from, to time.Time
	// host is the name of the one that it hit, or "" for all. pid is a plugin or a shim.
	host string
	pid  int
	// pids holds the plugins that breakPlugin killed.
	pids []int
}

// planFaults deals the kinds like cards, so that even a short run has each.
func planFaults(random *rand.Rand, kinds []faultKind, n int) []*fault {
	faults := make([]*fault, n)
	deck := slices.Clone(kinds)
	for i := range faults {
		if i%len(deck) == 0 {
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		f := &fault{
			kind: deck[i%len(deck)], seat: random.IntN(seats), choice: random.IntN(1 << 16),
			skip:   random.IntN(40),
			length: between(random, 20*time.Millisecond, lease/10),
		}
		// Some outlast a lease. The first frozen host always does.
		if random.IntN(3) == 0 || f.kind == freezeHost && i < len(deck) {
			f.length += lease * 5 / 4
		}
		faults[i] = f
	}
	return faults
}

// inject starts a fault on a seat that has none. It returns a function to be
// called until it reports that the fault is over.
func (a *arena) inject(f *fault, s *seat) (over func() bool) {
	busy := f.target
	if busy == (worker{}) {
		busy = a.awaitWork(s, f.skip)
	}
	f.host, f.from = s.name, time.Now()
	after := func(mend func()) func() bool {
		return func() bool {
			if time.Since(f.from) < f.length {
				return false
			}
			mend()
			return true
		}
	}
	switch f.kind {
	case killPlugin, killShim:
		_ = a.victim(f, s, busy).Kill() // it may have just died by itself
	case freezePlugin, freezeShim:
		victim := a.victim(f, s, busy)
		_ = victim.Signal(syscall.SIGSTOP)
		return after(func() { _ = victim.Signal(syscall.SIGCONT) })
	case killHost:
		s.host.Kill()
		a.launch(s)
	case freezeHost:
		s.host.Signal(syscall.SIGSTOP)
		return after(func() { s.host.Signal(syscall.SIGCONT) })
	case reload:
		// Half of them change the executor, whose processes are then replaced.
		a.generation += f.choice % 2
		a.fleet.Configure(a.setup())
		s.host.Signal(syscall.SIGHUP)
	case drain, hurry:
		return a.replace(f, s)
	case cutReplies, delayReplies, dropReplies:
		s.trouble.Store(&trouble{f.kind, f.from.Add(f.length)})
		return after(func() { s.trouble.Store(nil) })
	case restart:
		f.host = ""
		a.restartServer(f.choice%4 == 0)
	case killFleet:
		f.host = ""
		for i := range a.seats {
			a.seats[i].host.Kill()
			a.launch(&a.seats[i])
		}
	case outage:
		f.host = ""
		for i := range a.seats {
			a.seats[i].trouble.Store(&trouble{outage, f.from.Add(f.length)})
		}
		return after(func() {})
	case breakPlugin:
		a.fleet.Write("broken", "")
		for _, w := range workersOf(s.host) {
			f.pids = append(f.pids, w.plugin)
			_ = syscall.Kill(w.plugin, syscall.SIGKILL) // it may have just exited
		}
		return after(func() { a.fleet.Remove("broken") })
	case hostKiller:
		return func() bool {
			if time.Since(f.from) > hostKillerTimeout {
				// The checker reports the cause of death. A failed cancel is retried at the next call.
				_, _ = a.client.Cancel(a.t.Context(), hostKillerQueue, hostKillerID)
			}
			stats, err := a.client.Stats(a.t.Context(), hostKillerQueue)
			time.Sleep(pollInterval)
			return err == nil && stats.Dead > 0 && stats.Ready+stats.Delayed+stats.Running == 0
		}
	}
	return func() bool { return true }
}

// replace stops a host as a deploy does, and starts the next once it has gone.
func (a *arena) replace(f *fault, s *seat) (over func() bool) {
	s.host.Signal(syscall.SIGTERM)
	s.leaving = true
	hurried := f.kind == drain
	return func() bool {
		if !hurried && !s.host.Exited() {
			hurried = true
			_ = syscall.Kill(s.host.PID, syscall.SIGINT) // it may have gone already
		}
		if !s.host.Exited() {
			return false
		}
		// A host in a hurry gives up on a backend that is down, and says so with 1.
		if code := s.host.Wait(); code != 0 && (f.kind == drain || code != 1) {
			a.t.Errorf("host %s (pid %d) exited with %d after a %s", s.name, s.host.PID, code, f.kind)
		}
		a.launch(s)
		return true
	}
}

func (a *arena) restartServer(cleanly bool) {
	if cleanly {
		a.server.Stop()
	} else {
		a.server.Kill()
	}
	// PostgreSQL refuses to start until the last child of the killed server has noticed.
	poll.Until(a.t, "the server is back", func() bool { return a.server.Start() == nil })
}

// trouble is what a seat's proxy does to replies.
type trouble struct {
	kind  faultKind
	until time.Time
}

func (s *seat) passRequest([]byte) bool {
	t := s.trouble.Load()
	return t == nil || t.kind != outage || time.Now().After(t.until)
}

func (s *seat) passReply([]byte) bool {
	t := s.trouble.Load()
	if t == nil || time.Now().After(t.until) {
		return true
	}
	switch t.kind {
	case delayReplies:
		time.Sleep(min(time.Until(t.until), lease/2))
	case dropReplies:
		time.Sleep(time.Until(t.until))
	}
	return t.kind == delayReplies
}

func (f *fault) describe(start time.Time) string {
	return fmt.Sprintf("%8.3fs to %8.3fs %s host=%q pid=%d", f.from.Sub(start).Seconds(), f.to.Sub(start).Seconds(), f.kind, f.host, f.pid)
}
