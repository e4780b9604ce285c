package scheduler_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/beanstalkd"
	"github.com/hostler-dev/hostler/adapters/file"
	"github.com/hostler-dev/hostler/adapters/mysql"
	"github.com/hostler-dev/hostler/adapters/postgres"
	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/adapters/sqlite"
	"github.com/hostler-dev/hostler/adapters/sqs"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/scheduler"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestHostsShareTicksOnRealStores(t *testing.T) {
	server := func(spec testserver.Spec) func(*testing.T) string {
		return func(t *testing.T) string { return testserver.For(t, spec).URL }
	}
	for name, url := range map[string]func(*testing.T) string{
		"sqlite": func(*testing.T) string { return "sqlite:jobs.db" }, "file": func(*testing.T) string { return "file:spool" },
		"mysql": server(testserver.MySQL()), "sqs": server(testserver.SQS()),
		"redis": server(testserver.Redis()), "postgres": server(testserver.Postgres()), "beanstalkd": server(testserver.Beanstalkd()),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			main := client.Backend{Name: "main", URL: url(t), Dir: t.TempDir()}
			options := client.Options{
				Drivers:  []adapters.Driver{sqlite.Driver(), file.Driver(), redis.Driver(), postgres.Driver(), mysql.Driver(), beanstalkd.Driver(), sqs.Driver()},
				Backends: []client.Backend{main},
				Queues:   []client.Queue{{Name: "q", Backend: "main"}},
			}
			if name == "beanstalkd" || name == "sqs" {
				main.State = "state"
				options.Backends = []client.Backend{main, {Name: "state", URL: "sqlite:state.db", Dir: main.Dir}}
			}
			shareTicks(t, options)
		})
	}
}

// shareTicks has three hosts fire a schedule of three runs, and one whose first job
// holds back the rest.
func shareTicks(t *testing.T, options client.Options) {
	counted, lone := every("1s"), every("1s")
	counted.MaxRuns, counted.Grace = 3, 5*time.Minute
	lone.Name, lone.Overlap = "lone", false

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var (
		hosts  sync.WaitGroup
		mu     sync.Mutex
		events = map[string]int{}
		c      *client.Client
		s      *store.Store
	)
	onEvent := func(e event.Event) {
		mu.Lock()
		defer mu.Unlock()
		if events[fmt.Sprint(e.Schedule, " ", e.Kind)]++; events["s schedule.fired"] >= 3 && events["lone schedule.skipped"] > 0 {
			cancel()
		}
	}
	for range 3 {
		opened, openedStore, err := client.NewWithStore(options, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		c, s = opened, openedStore
		hosts.Go(func() {
			scheduler.Run(ctx, scheduler.Options{Client: opened, Store: openedStore, Schedules: []client.Schedule{counted}, OnEvent: onEvent})
		})
	}
	if err := c.AddSchedule(ctx, lone); err != nil {
		t.Error(err)
		cancel()
	}
	hosts.Wait()
	q, _, _ := s.Queue("q")
	counts, err := q.Count(t.Context())
	if err != nil || counts.Ready != 4 || events["s schedule.fired"] != 3 || events["lone schedule.fired"] != 1 {
		t.Errorf("%d jobs are ready (%v), after %v", counts.Ready, err, events)
	}
}
