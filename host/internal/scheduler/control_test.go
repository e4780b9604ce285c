package scheduler_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
)

func TestPauseHoldsThroughRestarts(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		s := every("10s")
		operator := f.connect(s)
		stop := f.host(nil, s)
		f.until(15)
		f.check(operator.PauseSchedule(t.Context(), "s"))
		f.until(35)
		stop()
		f.host(nil, s)
		infos, err := operator.Schedules(t.Context())
		f.check(err)
		if got := infos[0]; !got.Paused || !got.Next.IsZero() || got.Runs != 1 || f.second(got.Last) != 10 {
			t.Errorf("got %+v", got)
		}
		f.until(125)
		f.check(operator.ResumeSchedule(t.Context(), "s"))
		f.until(140)
		f.wantTicks(10, 130, 140)
		f.wantEvents(event.ScheduleMissed)
	})
}

func TestFiringByHandIsNoTickButCannotOverlap(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		s := every("10s")
		s.Overlap, s.MaxRuns = false, 1
		operator := f.connect(s)
		f.host(nil, s)
		first, err := operator.FireSchedule(t.Context(), "s")
		f.check(err)
		second, err := operator.FireSchedule(t.Context(), "s")
		f.check(err)
		if first.Duplicate || !second.Duplicate || second.ID != first.ID {
			t.Errorf("got %+v, then %+v", first, second)
		}
		f.until(15)
		f.finish()
		f.until(25)
		f.wantTicks(20)
	})
}

func TestRunningHostsFollowAddedSchedules(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		f.host(nil)
		f.host(nil)
		f.until(15)
		s := client.Schedule{
			Name: "s", Cron: "@every 10s", Timezone: "UTC", Grace: time.Minute, Overlap: true, MaxRuns: 4, Until: f.start.Add(time.Hour),
			Job: job.Job{Queue: "q", Payload: []byte(`{ "a":  "<b>" } `), Meta: map[string]string{"k": "v"}, MaxAttempts: job.Unlimited, ExpiresIn: time.Hour},
		}
		f.check(f.client.AddSchedule(t.Context(), s))
		f.until(35)
		f.check(f.client.AddSchedule(t.Context(), s))
		infos, err := f.client.Schedules(t.Context())
		f.check(err)
		want := []client.ScheduleInfo{{Schedule: s, Added: true, Runs: 2, Last: f.start.Add(30 * time.Second), Next: f.start.Add(40 * time.Second)}}
		if diff := cmp.Diff(want, infos); diff != "" {
			t.Error(diff)
		}
		s.Cron = "@every 16s"
		f.check(f.client.AddSchedule(t.Context(), s))
		f.until(100)
		f.wantTicks(20, 30, 48, 64)

		// Removal forgets the runs.
		f.check(f.client.RemoveSchedule(t.Context(), "s"))
		f.check(f.client.AddSchedule(t.Context(), s))
		f.until(115)
		f.check(f.client.RemoveSchedule(t.Context(), "s"))
		f.until(200)
		f.wantTicks(20, 30, 48, 64, 112)
		if got := f.jobs()[0].Payload; !bytes.Equal(got, s.Job.Payload) {
			t.Errorf("payload %q", got)
		}
		if _, ok := errors.AsType[*client.UnknownScheduleError](f.client.RemoveSchedule(t.Context(), "s")); !ok {
			t.Error("a schedule was removed twice")
		}
	})
}

func TestHostsSignOnlySchedulesThatAKeyHolderAdded(t *testing.T) {
	keys := func(letters ...string) *job.Keys {
		var secrets [][]byte
		for _, letter := range letters {
			secrets = append(secrets, bytes.Repeat([]byte(letter), job.MinKeySize))
		}
		k, _ := job.NewKeys(secrets...)
		return k
	}
	inFleet(t, func(t *testing.T, f *fleet) {
		for name, k := range map[string]*job.Keys{"unsigned": nil, "stranger": keys("x"), "old": keys("o")} {
			s := every("10s")
			s.Name, f.keys = name, k
			f.check(f.connect().AddSchedule(t.Context(), s))
		}
		state, _, _ := f.store.State("q")
		good, err := state.Read(t.Context(), "schedule/added/old")
		f.check(err)
		_, err = state.Swap(t.Context(), adapters.Swap{Key: "schedule/added/copy", Value: good.Entries[0].Value})
		f.check(err)

		f.keys = keys("n", "o")
		f.host(nil)
		f.until(130)
		f.wantTicks(series(10, 130, 10)...)
		f.wantLogged(3, "not signed with any configured key")
		if id := f.jobs()[0].ID; !strings.HasPrefix(id, "old@") {
			t.Errorf("fired %s", id)
		}
		operator := f.connect()
		if _, err := operator.FireSchedule(t.Context(), "unsigned"); err == nil {
			t.Error("an operator's client signed the job of an unsigned schedule")
		}
		infos, err := operator.Schedules(t.Context())
		f.check(err)
		for _, info := range infos {
			if (info.Err == nil) != (info.Name == "old") {
				t.Errorf("%s is listed with %v", info.Name, info.Err)
			}
		}
		f.check(operator.RemoveSchedule(t.Context(), "unsigned"))
	})
}

func TestADeclaredScheduleKeepsItsName(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		operator := f.connect(every("10s"))
		for _, err := range []error{operator.AddSchedule(t.Context(), every("3s")), operator.RemoveSchedule(t.Context(), "s")} {
			if err == nil || !strings.Contains(err.Error(), "declared in the configuration") {
				t.Errorf("got %v", err)
			}
		}
		f.host(nil, every("10s"))
		f.check(f.client.AddSchedule(t.Context(), every("3s")))
		f.until(20)
		f.wantTicks(10, 20)
		f.wantLogged(1, "of the same name")
	})
}

func TestAddRefusesABadSchedule(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		for field, spoil := range map[string]func(*client.Schedule){
			"name":     func(s *client.Schedule) { s.Name = "a/b" },
			"cron":     func(s *client.Schedule) { s.Cron = "0 0 31 4 *" },
			"timezone": func(s *client.Schedule) { s.Timezone = "Mars" },
			"grace":    func(s *client.Schedule) { s.Grace = time.Millisecond },
			"max_runs": func(s *client.Schedule) { s.MaxRuns = -1 },
			"queue":    func(s *client.Schedule) { s.Job.Queue = "" },
			"id":       func(s *client.Schedule) { s.Job.ID = "x" },
			"at":       func(s *client.Schedule) { s.Job.At = f.start },
			"expires":  func(s *client.Schedule) { s.Job.Expires = f.start },
			"payload":  func(s *client.Schedule) { s.Job.Payload = make([]byte, 256<<10+1) },
		} {
			s := every("1s")
			spoil(&s)
			err := f.client.AddSchedule(t.Context(), s)
			if bad, ok := errors.AsType[*job.FieldError](err); !ok || bad.Field != field {
				t.Errorf("%s: got %v", field, err)
			}
		}
		if infos, err := f.client.Schedules(t.Context()); err != nil || len(infos) > 0 {
			t.Errorf("stored %v, %v", infos, err)
		}
	})
}
