package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/tick"
)

const (
	// poll is how often to look for added schedules, and to try again after a failure.
	poll = time.Second
	// rescan finds a schedule whose program died before it could announce it.
	rescan = time.Minute
	// clockReset is how far back a store's clock must go for that to be taken as a
	// correction, rather than waited out.
	clockReset = time.Hour
)

// watcher fires the schedules whose cursors one backend holds.
type watcher struct {
	Options
	backend string
	state   adapters.State

	// declaredNames covers all backends, and declared only this one.
	declaredNames map[string]bool
	declared      []*entry
	// added is by name, and all is the entries of both kinds.
	added map[string]added
	all   []*entry

	revision string
	// scanned and now are by the store's clock.
	scanned, now time.Time
	// failing holds the queues whose last push failed.
	failing map[string]bool
}

// added is a stored schedule. It has no entry if this host cannot fire it.
type added struct {
	version string
	entry   *entry
}

func (w *watcher) run(ctx context.Context) {
	for down := false; ; {
		wait, err := w.pass(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !down && len(w.declared)+len(w.added) > 0:
			down = true
			w.Logger.Warn("schedules are waiting for their backend", "backend", w.backend, "error", err)
		case err == nil && down:
			down = false
			w.Logger.Info("schedules are running again", "backend", w.backend)
		}
		if !clock.Sleep(ctx, wait) {
			return
		}
	}
}

// pass deals with one tick of each schedule that is due, and returns how long to
// wait for the next pass.
func (w *watcher) pass(ctx context.Context) (time.Duration, error) {
	read, err := w.refresh(ctx)
	if err != nil {
		return poll, err
	}
	var due []*entry
	for _, e := range w.all {
		if !e.ended && !e.due.After(w.now) {
			due = append(due, e)
		}
	}
	for batch := range slices.Chunk(due, adapters.MaxBatch) {
		if err := w.fire(ctx, batch); err != nil {
			return poll, err
		}
	}
	next := w.now.Add(poll)
	for _, e := range w.all {
		if !e.ended && e.due.Before(next) {
			next = e.due
		}
	}
	return max(next.Sub(w.now), 0) - time.Since(read), nil
}

// refresh reads the store's clock, and the added schedules if they have changed. It
// returns this machine's time when the store's was w.now.
func (w *watcher) refresh(ctx context.Context) (read time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, tick.PushTimeout)
	defer cancel()
	snapshot, err := w.state.Read(ctx, tick.RevisionKey)
	if err != nil {
		return read, err
	}
	read = time.Now()
	if w.now.Sub(snapshot.Now) > clockReset {
		w.Logger.Warn("the backend's clock went back", "backend", w.backend, "by", w.now.Sub(snapshot.Now))
		for _, e := range w.all {
			*e = entry{plan: e.plan}
		}
	}
	w.now = snapshot.Now
	var revision string
	if len(snapshot.Entries) > 0 {
		revision = snapshot.Entries[0].Version
	}
	if revision == w.revision && w.now.Sub(w.scanned).Abs() < rescan {
		return read, nil
	}
	definitions, err := tick.Scan(ctx, w.state)
	if err != nil {
		return read, err
	}
	w.revision, w.scanned = revision, w.now
	w.take(definitions)
	return read, nil
}

// take replaces the added schedules, and keeps what it knows of unchanged ones.
func (w *watcher) take(definitions []tick.Definition) {
	old := w.added
	w.added, w.all = map[string]added{}, slices.Clone(w.declared)
	for _, d := range definitions {
		a := old[d.Name]
		if a.version != d.Version {
			a = added{version: d.Version}
			if plan, err := w.admit(d); err != nil {
				w.Logger.Warn("an added schedule cannot fire on this host", "schedule", d.Name, "error", err)
			} else {
				a.entry = &entry{plan: plan}
			}
		}
		w.added[d.Name] = a
		if a.entry != nil {
			w.all = append(w.all, a.entry)
		}
	}
}

func (w *watcher) admit(d tick.Definition) (*tick.Plan, error) {
	if w.declaredNames[d.Name] {
		return nil, errors.New("the configuration declares a schedule of the same name")
	}
	plan, err := d.Plan(w.Keys)
	if err != nil {
		return nil, err
	}
	backend, err := w.home(plan)
	if err == nil && backend != w.backend {
		err = fmt.Errorf("its queue's state is now in backend %q; add it again", backend)
	}
	return plan, err
}
