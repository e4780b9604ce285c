package scheduler_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/tick"
	"github.com/hostler-dev/hostler/job"
)

var moments = []moment{beforeRead, afterCursor, beforePush, afterPush, beforeSwap, afterSwap}

func TestHostsShareEachTick(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		for range 3 {
			f.host(nil, every("1s"))
		}
		f.until(30)
		f.wantTicks(series(1, 30, 1)...)
		f.wantEvents(event.ScheduleFired, series(1, 30, 1)...)
		f.wantLogged(0, "\n")
	})
}

func TestAFrozenHostDoesNotRepeatAForgottenTick(t *testing.T) {
	for _, at := range moments {
		t.Run(string(at), func(t *testing.T) {
			inFleet(t, func(_ *testing.T, f *fleet) {
				s := every("10m")
				f.host(func(_ context.Context, m moment) error {
					if m == at && f.between(600, 601) {
						time.Sleep(25 * time.Minute)
					}
					return nil
				}, s)
				f.until(610)
				stop := f.host(nil, s)
				f.until(2000)
				stop()
				f.finish()
				f.until(3000)
				f.wantTicks(series(600, 3000, 600)...)
			})
		})
	}
}

func TestASurvivorFiresWhatAKilledHostLeft(t *testing.T) {
	for _, at := range moments {
		t.Run(string(at), func(t *testing.T) {
			inFleet(t, func(_ *testing.T, f *fleet) {
				s := every("10s")
				s.MaxRuns = 4
				var dead atomic.Bool
				f.host(func(_ context.Context, m moment) error {
					if dead.Load() || m == at && f.between(20, 21) {
						dead.Store(true)
						return errDown
					}
					return nil
				}, s)
				f.until(25)
				f.host(nil, s)
				f.until(100)
				f.wantTicks(10, 20, 30, 40)
			})
		})
	}
}

func TestOneJobPerTickThroughRandomFaults(t *testing.T) {
	for seed := range uint64(10) {
		inFleet(t, func(_ *testing.T, f *fleet) {
			s := every("5s")
			s.Grace, s.MaxRuns = 5*time.Minute, 50
			f.host(nil, s)()
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			for range 3 {
				f.host(func(context.Context, moment) error {
					mu.Lock()
					roll, stall := random.IntN(20), time.Duration(random.IntN(40_000))*time.Millisecond
					mu.Unlock()
					switch {
					case roll < 3:
						return errDown
					case roll == 3:
						time.Sleep(stall)
					}
					return nil
				}, s)
			}
			f.until(700)
			f.wantTicks(series(5, 250, 5)...)
		})
	}
}

func TestTicksWithinGraceFireAndOlderOnesAreLogged(t *testing.T) {
	s := every("10s")
	s.Grace = 15 * time.Second
	check := func(f *fleet) {
		f.until(70)
		f.wantTicks(10, 50, 60, 70)
		f.wantEvents(event.ScheduleMissed, 20, 30, 40)
		f.wantLogged(1, "missed=3 first=2000-01-01T00:00:20Z")
	}
	t.Run("no host runs", func(t *testing.T) {
		inFleet(t, func(_ *testing.T, f *fleet) {
			stop := f.host(nil, s)
			f.until(15)
			stop()
			f.until(62)
			f.host(nil, s)
			f.host(nil, s)
			check(f)
		})
	})
	for down, warning := range map[moment]string{beforeRead: "waiting for their backend", beforePush: "cannot push a tick"} {
		t.Run("an outage "+string(down), func(t *testing.T) {
			inFleet(t, func(_ *testing.T, f *fleet) {
				f.host(func(_ context.Context, m moment) error {
					if m == down && f.between(15, 62) {
						return errDown
					}
					return nil
				}, s)
				check(f)
				f.wantLogged(1, warning)
			})
		})
	}
}

func TestAHangingQueueCostsOthersNoTicks(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		stuck := every("1s")
		stuck.Name, stuck.Job.Queue = "stuck", "hanging"
		f.host(nil, stuck, every("1s"))
		f.until(190)
		f.wantTicks(series(1, 190, 1)...)
	})
}

func TestTicksFollowTheStoresClock(t *testing.T) {
	for _, skew := range []int{-120, 120} {
		inFleet(t, func(t *testing.T, f *fleet) {
			f.skew = func() time.Duration { return time.Duration(skew) * time.Second }
			s := every("10s")
			s.Job.ExpiresIn = 5 * time.Second
			f.host(nil, s)
			f.until(30)
			f.wantTicks(skew+10, skew+20, skew+30)
			if got := f.second(f.jobs()[0].Expires); got != skew+15 {
				t.Errorf("the first job expires at %d", got)
			}
		})
	}
}

func TestSchedulesSurviveACorrectionOfTheStoresClock(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		f.skew = func() time.Duration {
			if f.between(0, 15) {
				return 24 * time.Hour
			}
			return 0
		}
		f.host(nil, every("10s"))
		f.until(30)
		f.wantTicks(86410, 20, 30)
		f.wantEvents(event.ScheduleFired, 20, 30, 86410)
	})
}

func TestALostOrDamagedCursorCostsNoTick(t *testing.T) {
	for _, value := range []string{"", "not JSON"} {
		inFleet(t, func(t *testing.T, f *fleet) {
			f.host(nil, every("10s"))
			f.until(15)
			plan, _ := tick.Schedule(every("10s")).Plan()
			state, _, _ := f.store.State("q")
			_, err := state.Swap(t.Context(), adapters.Swap{Key: plan.CursorKey(), Version: adapters.AnyVersion, Value: []byte(value)})
			f.check(err)
			f.until(30)
			f.wantTicks(10, 20, 30)
		})
	}
}

func TestAnHourlyScheduleThroughTheSpringChange(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		f.start = time.Date(2021, 3, 14, 8, 0, 0, 0, time.UTC)
		f.until(0)
		s := every("1h")
		s.Cron, s.Timezone = "0 * * * *", "America/Los_Angeles"
		f.host(nil, s)
		f.until(4 * 3600)
		f.wantTicks(series(3600, 4*3600, 3600)...)
		f.wantLogged(0, "\n")
	})
}

func TestTicksAreSkippedWhileAJobIsUnfinished(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		s := every("10s")
		s.Overlap, s.MaxRuns = false, 2
		f.host(nil, s)
		f.until(35)
		f.finish()
		f.until(45)
		f.finish()
		f.until(70)
		f.wantTicks(10, 40)
		f.wantEvents(event.ScheduleSkipped, 20, 30)
		f.wantLogged(1, "skips ticks")
	})
}

func TestAProlongedScheduleStartsAgainFromNow(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		s := every("10s")
		s.Until = f.start.Add(20 * time.Second)
		stop := f.host(nil, s)
		f.until(105)
		stop()
		s.Until = time.Time{}
		f.host(nil, s)
		f.until(120)
		f.wantTicks(10, 20, 110, 120)
		f.wantEvents(event.ScheduleMissed)
	})
}

func TestANewTimetableDoesNotFireForThePast(t *testing.T) {
	inFleet(t, func(_ *testing.T, f *fleet) {
		f.until(65)
		stop := f.host(nil, every("1m"))
		f.until(145)
		// The old and the new host overlap, as in a rolling deploy.
		f.host(nil, every("25s"))
		f.until(205)
		stop()
		f.until(250)
		f.wantTicks(120, 150, 175, 180, 200, 225, 250)
		f.wantEvents(event.ScheduleMissed)
	})
}

func TestALongGraceKeepsTheTicksID(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		s := every("10s")
		s.Grace = time.Hour
		f.host(nil, s)
		f.until(10)
		if j := f.jobs()[0]; j.Keep <= s.Grace+tick.PushTimeout || j.MaxAttempts != 1 || !j.Named {
			t.Errorf("got %+v", j)
		}
	})
}

func TestManySchedulesShareRequests(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		var all []client.Schedule
		for i := range 1500 {
			all = append(all, client.Schedule{Name: fmt.Sprint("s", i), Cron: "* * * * *", Job: job.Job{Queue: "q"}})
		}
		var requests atomic.Int64
		f.host(func(_ context.Context, m moment) error {
			if m == beforeRead || m == beforePush || m == beforeSwap {
				requests.Add(1)
			}
			return nil
		}, all...)
		f.until(60)
		// A poll each second, and a few requests for each batch at the start and the tick.
		if got := len(f.jobs()); got != len(all) || requests.Load() > 60+15 {
			t.Errorf("%d jobs took %d requests", got, requests.Load())
		}
	})
}
