package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// need reports what the block lacks on this machine. A nil block is a dangling
// name, which has been reported.
func (d *declared[T]) need() {
	if d == nil || d.needed {
		return
	}
	d.needed = true
	d.loader.problems.List = append(d.loader.problems.List, d.absent...)
}

func (t *table[T]) needAll() {
	for _, d := range slices.Concat(t.list, t.unexpanded) {
		d.need()
	}
}

func (d *declared[T]) complete() bool { return d != nil && len(d.absent) == 0 && d.sound("for_each") }

func (l *loader) needQueue(name string) {
	q := l.queues.find(name)
	if q == nil {
		return
	}
	q.need()
	if b := l.backends.find(q.value.Backend); b != nil {
		b.need()
		l.backends.find(b.value.State).need()
	}
}

// markNeeded marks the blocks that the command needs, and returns the names of the
// queues that it works.
func (l *loader) markNeeded() map[string]bool {
	options, worked := l.options, map[string]bool{}
	l.signing.needAll()
	if options.Work {
		l.host.needAll()
	}
	for _, s := range slices.Concat(l.schedules.list, l.schedules.unexpanded) {
		// There is no telling which names a for_each that lacks something would give.
		if options.NeedSchedule != nil && (options.NeedSchedule(s.name) || !s.sound("for_each")) {
			s.need()
			l.needQueue(s.value.Job.Queue)
		}
	}
	if len(options.Queues) == 0 {
		l.backends.needAll()
		l.queues.needAll()
		if options.Work {
			l.executors.needAll()
			for _, q := range l.queues.list {
				worked[q.name] = true
			}
		}
		if options.Work && !options.NoSchedules {
			l.schedules.needAll()
		}
		return worked
	}
	for _, name := range options.Queues {
		l.needQueue(name)
		switch q := l.queues.find(name); {
		case q == nil:
			l.report(hcl.Range{}, "queue %s is not declared%s", quote(name), suggestKey(l, name, l.queues.byName))
		case options.Work && q.sound("for_each"):
			worked[name] = true
			l.needToWork(q)
		}
	}
	for _, s := range l.schedules.list {
		if worked[s.value.Job.Queue] && !options.NoSchedules {
			s.need()
		}
	}
	return worked
}

func (l *loader) needToWork(q *declared[Queue]) {
	if !q.has("executor") {
		q.refuse("executor", "it has no executor, so it cannot be worked")
	}
	for _, h := range q.value.hooks() {
		l.needQueue(*h.target)
	}
	if e := l.executors.find(q.value.Executor); e != nil {
		e.need()
		for _, target := range e.value.Targets {
			l.needQueue(target)
		}
	}
}

// selectNeeded returns the needed blocks, and the other backends, queues and
// schedules that lack nothing.
func (l *loader) selectNeeded() *Config {
	worked := l.markNeeded()
	backendUsable := func(b *declared[Backend]) bool {
		return b.complete() && (b.value.State == "" || l.backends.find(b.value.State).complete())
	}
	queueUsable := func(q *declared[Queue]) bool {
		return q.complete() && backendUsable(l.backends.find(q.value.Backend))
	}
	c := &Config{Drivers: l.options.Drivers, Host: defaultHost()}
	for _, b := range l.backends.list {
		if backendUsable(b) {
			c.Backends = append(c.Backends, b.value)
		}
	}
	for _, e := range l.executors.list {
		if e.needed {
			c.Executors = append(c.Executors, e.value)
		}
	}
	for _, q := range l.queues.list {
		if !queueUsable(q) {
			continue
		}
		if !worked[q.name] && q.value.Executor != "" {
			q.value.Executor, c.UnworkedQueues = "", append(c.UnworkedQueues, q.name)
		}
		for _, h := range q.value.hooks() {
			if !queueUsable(l.queues.find(*h.target)) {
				*h.target = ""
			}
		}
		c.Queues = append(c.Queues, q.value)
	}
	for _, s := range l.schedules.list {
		if !l.options.NoSchedules && s.complete() && queueUsable(l.queues.find(s.value.Job.Queue)) {
			c.Schedules = append(c.Schedules, s.value)
		}
	}
	if signing := l.signing.find(""); signing != nil {
		c.Keys = signing.value
	}
	if host := l.host.find(""); host != nil && host.needed {
		c.Host = host.value
	}
	return c
}
