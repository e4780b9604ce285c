package config

import (
	"errors"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/job"
)

// openQueue is a queue and what its backend can do for it.
type openQueue struct {
	*Queue
	limits   adapters.Limits
	hasState bool
}

// checkBackends opens each backend, which does no I/O, and refuses the settings
// that it cannot honour.
func (l *loader) checkBackends() {
	opened := store.New(l.options.Drivers)
	defer opened.Close()
	// backends holds those whose capabilities are known.
	backends := map[string]adapters.Backend{}
	for b := range store.InDependencyOrder(l.backends.list, func(b *declared[Backend]) bool { return b.has("state") }) {
		backends[b.name] = checkBackend(opened, b, backends[b.value.State])
	}
	queues := map[string]*openQueue{}
	for _, q := range l.queues.list {
		if backend := backends[q.value.Backend]; backend != nil {
			queues[q.name] = checkQueue(opened, q, backend.State() != nil || l.backends.find(q.value.Backend).has("state"))
		}
	}
	for _, s := range l.schedules.list {
		checkSchedule(s, queues[s.value.Job.Queue])
	}
}

// checkBackend adds b to opened. It returns nil if b or its state is invalid.
// stateBackend is the backend that b's state names.
func checkBackend(opened *store.Store, b *declared[Backend], stateBackend adapters.Backend) adapters.Backend {
	if stateBackend != nil && stateBackend.State() == nil && b.sound("state") {
		b.refuse("state", "backend %q cannot hold state", b.value.State)
	}
	if !b.sound("url", "prefix") {
		return nil
	}
	description := b.value
	stateKnown := !b.has("state") || stateBackend != nil && b.sound("state")
	if !stateKnown {
		description.State = ""
	}
	backend, err := opened.AddBackend(description)
	if err != nil {
		b.refuse("url", "%v", err)
	}
	// What the backend can do depends on its state, so without that only its URL is checked.
	if err != nil || !stateKnown {
		return nil
	}
	return backend
}

func (q *Queue) toStoreQueue() store.Queue {
	return store.Queue{Name: q.Name, Backend: q.Backend, Source: q.Source, Raw: q.Raw, Lease: q.Lease}
}

func checkQueue(opened *store.Store, q *declared[Queue], hasState bool) *openQueue {
	for _, argument := range []string{"concurrency", "rate"} {
		if q.has(argument) && !hasState {
			q.refuse(argument, "%s cannot be set: %v", argument, store.ErrNoState)
		}
	}
	if !q.sound("format", "source") {
		return nil
	}
	v := &q.value
	description := v.toStoreQueue()
	description.Lease = 0 // checked below, against the limits
	adapter, err := opened.AddQueue(description)
	if err != nil {
		argument := ""
		if bad, ok := errors.AsType[*job.FieldError](err); ok {
			argument = bad.Field
		}
		q.refuse(argument, "%v", err)
		return nil
	}
	limits := adapter.Limits()
	switch {
	case v.LIFO && !limits.LIFO:
		q.refuse("order", "backend %q cannot take this queue's newest job first", v.Backend)
	case q.has("order") && q.sound("order") && !limits.Ordered:
		q.refuse("order", "backend %q does not keep this queue's jobs in order", v.Backend)
	}
	if v.KeepDone > 0 && !limits.Keep {
		q.refuse("keep_done", "backend %q cannot keep this queue's finished jobs%s", v.Backend, stateHint(hasState))
	}
	granted := max(v.Lease, limits.MinLease)
	if limits.MaxLease > 0 {
		granted = min(granted, limits.MaxLease)
	}
	switch {
	case !q.has("lease") || !q.sound("lease"):
		v.Lease = granted
	case granted > v.Lease:
		q.refuse("lease", "lease must be at least %s on backend %q", granted, v.Backend)
	case granted < v.Lease:
		q.refuse("lease", "lease must be at most %s on backend %q", granted, v.Backend)
	}
	return &openQueue{Queue: v, limits: limits, hasState: hasState}
}

func stateHint(hasState bool) string {
	if hasState {
		return ""
	}
	return `; name a backend that can with state = "NAME"`
}
