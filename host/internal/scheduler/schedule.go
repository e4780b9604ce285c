// Package scheduler fires schedules, once across a fleet and with no leader.
//
// Every host watches every schedule, by the clock of the store that holds its
// cursor. At a tick a host reads the cursor, pushes the job under the tick's id,
// and then advances the cursor. The queue refuses the id from the other hosts, and
// a host that dies half way leaves the cursor for the next one to try.
package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/tick"
	"github.com/hostler-dev/hostler/job"
)

// Options is what [Run] needs. Logger and OnEvent may be nil.
type Options struct {
	Client *client.Client
	// Store and Keys are those of Client.
	Store     *store.Store
	Keys      *job.Keys
	Schedules []config.Schedule
	Logger    hclog.Logger
	// OnEvent hears of a tick on one host of the fleet: the one that recorded it.
	OnEvent event.Handler
}

// Run fires the schedules, and those that programs have added to the client's
// backends, until ctx ends. It waits out outages. All that it knows is in the
// stores, so it can be stopped and started again at any moment.
func Run(ctx context.Context, options Options) {
	if options.Logger == nil {
		options.Logger = hclog.NewNullLogger()
	}
	if options.OnEvent == nil {
		options.OnEvent = func(event.Event) {}
	}
	declared := map[string]bool{}
	entries := map[string][]*entry{}
	for _, s := range options.Schedules {
		declared[s.Name] = true
		plan, err := tick.Schedule(s).Plan()
		var backend string
		if err == nil {
			backend, err = options.home(plan)
		}
		if err != nil {
			options.Logger.Error("schedule cannot fire", "schedule", s.Name, "error", err)
			continue
		}
		entries[backend] = append(entries[backend], &entry{plan: plan})
	}
	var running sync.WaitGroup
	for name, state := range options.Store.States() {
		w := &watcher{
			Options: options, backend: name, state: state,
			declaredNames: declared, declared: entries[name], failing: map[string]bool{},
		}
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
	<-ctx.Done()
}

// home checks a plan against its queue, and names the backend that holds its cursor.
func (o *Options) home(plan *tick.Plan) (string, error) {
	if err := o.Client.CheckSchedule(client.Schedule(plan.Schedule)); err != nil {
		return "", err
	}
	_, backend, err := o.Store.State(plan.Job.Queue)
	return backend, err
}

// entry is one schedule as this host knows it.
type entry struct {
	plan *tick.Plan
	// seen is set once the cursor has been made this plan's.
	seen bool
	// due is when, by the store's clock, to read the cursor again. It is zero at first.
	due   time.Time
	ended bool
	// skipping keeps a long job from filling the log with skipped ticks.
	skipping bool
}
