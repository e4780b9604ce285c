package limiter

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/clock"
)

// simulation is several hosts that always have jobs to start, on a fake clock.
type simulation struct {
	mu            sync.Mutex
	running, most int
	starts        []time.Time
}

// simulate runs three hosts, which take their limits from queues in turn.
func simulate(t *testing.T, seed uint64, length, jobTime time.Duration, queues ...config.Queue) *simulation {
	backend, err := memory.Driver().Open(adapters.Options{URL: "memory:"})
	if err != nil {
		t.Fatal(err)
	}
	defer backend.Close()
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	monitor := health.Monitor{Emit: func(event.Event) {}}

	s := &simulation{}
	var all sync.WaitGroup
	for host := range uint64(3) {
		limiter, random := New(backend.State(), monitor.Backend("main"), &queues[int(host)%len(queues)]), rand.New(rand.NewPCG(seed, host))
		all.Go(func() { limiter.Run(ctx) })
		all.Go(func() {
			for ctx.Err() == nil {
				granted, wait, _ := limiter.Acquire(ctx, 1+random.IntN(8))
				found := random.IntN(granted + 1)
				limiter.Refund(granted - found)
				for range found {
					length := time.Duration(random.Int64N(int64(jobTime)))
					s.change(1)
					all.Go(func() {
						time.Sleep(length)
						s.change(-1)
						limiter.Release()
					})
				}
				clock.Sleep(ctx, max(wait, time.Millisecond))
			}
		})
	}
	all.Wait()
	return s
}

func (s *simulation) change(by int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running += by
	s.most = max(s.most, s.running)
	if by > 0 {
		s.starts = append(s.starts, time.Now())
	}
}

func TestConcurrencyIsReachedAndNeverPassed(t *testing.T) {
	for seed := range uint64(5) {
		synctest.Test(t, func(t *testing.T) {
			// Jobs outlast the lease, so permits must be renewed.
			queue := config.Queue{Name: "q", Lease: time.Second, Concurrency: 3 + 5*int(seed)}
			if s := simulate(t, seed, 20*time.Second, 4*time.Second, queue); s.most != queue.Concurrency {
				t.Errorf("seed %d: %d jobs ran at once under a limit of %d", seed, s.most, queue.Concurrency)
			}
		})
	}
}

func TestNoPeriodHoldsMoreThanTheRateAndLittleIsWasted(t *testing.T) {
	for seed, rate := range []config.Rate{{Count: 1, Per: time.Second}, {Count: 7, Per: time.Minute}, {Count: 200, Per: time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			const periods = 10
			s := simulate(t, uint64(seed), periods*rate.Per, time.Millisecond, config.Queue{Name: "q", Lease: time.Minute, Rate: rate})
			slices.SortFunc(s.starts, time.Time.Compare)
			for i := rate.Count; i < len(s.starts); i++ {
				if gap := s.starts[i].Sub(s.starts[i-rate.Count]); gap < rate.Per {
					t.Fatalf("%v: %d jobs started within %s", rate, rate.Count+1, gap)
				}
			}
			if len(s.starts) < periods*rate.Count*9/10 {
				t.Errorf("%v: only %d jobs started in %d periods", rate, len(s.starts), periods)
			}
		})
	}
}

func TestHostsThatDisagreeOnThePeriodDoNotForgetEachOthersStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		perSecond := config.Queue{Name: "q", Lease: time.Minute, Rate: config.Rate{Count: 10, Per: time.Second}}
		perMinute := config.Queue{Name: "q", Lease: time.Minute, Rate: config.Rate{Count: 600, Per: time.Minute}}
		if count := len(simulate(t, 1, 10*time.Second, time.Millisecond, perSecond, perMinute).starts); count > 700 || count < 500 {
			t.Errorf("%d jobs started in 10 seconds, expected 500 to 700", count)
		}
	})
}
