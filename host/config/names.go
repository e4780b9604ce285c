package config

import (
	"cmp"
	"slices"
	"strings"
)

// refer checks that an argument names a block of the given type, if it is set.
func refer[T any](b *block, argument, name, blockType string, t *table[T]) {
	if name != "" && t.find(name) == nil {
		b.refuse(argument, "%s %s is not declared%s", blockType, quote(name), suggestKey(b.loader, name, t.byName))
	}
}

// hook is one of a queue's on_ arguments.
type hook struct {
	argument string
	target   *string
}

func (q *Queue) hooks() []hook {
	return []hook{{"on_done", &q.OnDone}, {"on_failure", &q.OnFailure}, {"on_dead", &q.OnDead}}
}

// checkNames checks how blocks refer to each other, and fills in the defaults that
// depend on other blocks.
func (l *loader) checkNames() {
	for _, b := range l.backends.list {
		refer(b.block, "state", b.value.State, "backend", &l.backends)
		switch holder := l.backends.find(b.value.State); {
		case holder == b:
			b.refuse("state", "state must name another backend")
		case holder != nil && holder.has("state"):
			b.refuse("state", "backend %q keeps its own state elsewhere; name a backend that has no state argument", holder.name)
		}
	}
	for _, e := range l.executors.list {
		for _, target := range e.value.Targets {
			refer(e.block, "targets", target, "queue", &l.queues)
		}
	}
	for _, q := range l.queues.list {
		switch {
		case q.has("backend"):
			refer(q.block, "backend", q.value.Backend, "backend", &l.backends)
		case len(l.backends.list) == 1:
			q.value.Backend = l.backends.list[0].name
		case len(l.backends.list) > 1:
			l.report(q.start, `missing argument "backend" in %s, which it needs because there are several`, q.written)
		}
		refer(q.block, "executor", q.value.Executor, "executor", &l.executors)
		for _, h := range q.value.hooks() {
			refer(q.block, h.argument, *h.target, "queue", &l.queues)
		}
		checkVerify(q, len(l.signing.list) > 0)
	}
	for _, s := range l.schedules.list {
		refer(s.block, "queue", s.value.Job.Queue, "queue", &l.queues)
	}
	l.checkSources()
	l.checkHookCycles()
}

func checkVerify(q *declared[Queue], signing bool) {
	verify := &q.value.Verify
	switch {
	case !q.sound("verify"):
	case !signing && *verify != "" && *verify != VerifyOff:
		q.refuse("verify", "verify = %q needs a signing block", *verify)
	case !signing:
		*verify = VerifyOff
	case q.value.Raw && *verify == VerifyRequire:
		q.refuse("verify", `a raw queue's jobs are never signed, so none would run; set verify = "off"`)
	case q.value.Raw && *verify == "" && q.has("executor"):
		q.refuse("format", `a raw queue's jobs are never signed, so none would run; add verify = "off"`)
	default:
		*verify = cmp.Or(*verify, VerifyRequire)
	}
}

// checkSources refuses two queues that would take each other's jobs.
func (l *loader) checkSources() {
	type location struct{ url, prefix, source string }
	readers := map[location]*declared[Queue]{}
	for _, q := range l.queues.list {
		b := l.backends.find(q.value.Backend)
		if b == nil || !b.sound("url") || !q.sound("source") {
			continue
		}
		at := location{b.value.URL, b.value.Prefix, cmp.Or(q.value.Source, q.name)}
		if first := readers[at]; first != nil {
			q.refuse("source", "source %s is already that of %s, at %s", quote(at.source), first.title, place(first.start))
		} else {
			readers[at] = q
		}
	}
}

// checkHookCycles refuses hooks through which one job would make jobs for ever.
func (l *loader) checkHookCycles() {
	var path []string
	onPath, visited := map[string]bool{}, map[string]bool{}
	var visit func(*declared[Queue])
	visit = func(q *declared[Queue]) {
		if q == nil || visited[q.name] {
			return
		}
		visited[q.name], onPath[q.name], path = true, true, append(path, q.name)
		for _, h := range q.value.hooks() {
			if target := *h.target; onPath[target] {
				const maxShown = 10
				cycle := path[slices.Index(path, target):]
				if len(cycle) > maxShown {
					cycle = []string{target, "...", q.name}
				}
				q.refuse(h.argument, "%s makes a cycle of hooks: %s -> %s", h.argument, strings.Join(cycle, " -> "), target)
			} else {
				visit(l.queues.byName[target])
			}
		}
		onPath[q.name], path = false, path[:len(path)-1]
	}
	for _, q := range l.queues.list {
		visit(q)
	}
}
