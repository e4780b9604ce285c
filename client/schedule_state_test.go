package client_test

import (
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/tick"
	"github.com/hostler-dev/hostler/job"
)

// queuePerBackend opens the backends in memory, each with a queue of its own name.
func queuePerBackend(t *testing.T, backends ...client.Backend) *client.Client {
	t.Helper()
	options := client.Options{Drivers: []adapters.Driver{memory.Driver()}}
	for _, b := range backends {
		b.URL = "memory:"
		options.Backends = append(options.Backends, b)
		options.Queues = append(options.Queues, client.Queue{Name: b.Name, Backend: b.Name})
	}
	c, err := client.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func addDigest(t *testing.T, c *client.Client, queue string) {
	t.Helper()
	if err := c.AddSchedule(t.Context(), client.Schedule{Name: "digest", Cron: "@daily", Job: job.Job{Queue: queue}}); err != nil {
		t.Fatal(err)
	}
}

func TestScheduleThatMovesKeepsItsRunsAndPause(t *testing.T) {
	c := queuePerBackend(t, client.Backend{Name: "old"}, client.Backend{Name: "new"})
	addDigest(t, c, "old")
	state, _, err := c.Store().State("old")
	if err != nil {
		t.Fatal(err)
	}
	plan := tick.Plan{Name: "digest", Added: true}
	if err := plan.Edit(t.Context(), state, func(cursor *tick.Cursor, _ time.Time) { cursor.Runs, cursor.Paused = 3, true }); err != nil {
		t.Fatal(err)
	}

	addDigest(t, c, "new")
	all, err := c.Schedules(t.Context())
	if err != nil || len(all) != 1 {
		t.Fatalf("got %+v, %v; want one schedule", all, err)
	}
	if s := all[0]; s.Job.Queue != "new" || s.Runs != 3 || !s.Paused {
		t.Errorf("queue %q, %d runs, paused %t; want new, 3, true", s.Job.Queue, s.Runs, s.Paused)
	}
}

func TestScheduleInABackendWhoseOwnStateIsElsewhere(t *testing.T) {
	c := queuePerBackend(t, client.Backend{Name: "c"}, client.Backend{Name: "b", State: "c"}, client.Backend{Name: "a", State: "b"})
	addDigest(t, c, "a")
	if all, err := c.Schedules(t.Context()); err != nil || len(all) != 1 {
		t.Errorf("got %+v, %v; want one schedule", all, err)
	}
	if err := c.RemoveSchedule(t.Context(), "digest"); err != nil {
		t.Error(err)
	}
}
