package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hostler-dev/hostler/job"
)

func commandScenarios() []scenario {
	var all []scenario
	for _, on := range []store{onRedis, onSQLite, onPostgres} {
		s := setup{store: on}
		all = append(all,
			scaling("jsonl-"+on.name, "commands", "enqueue --jsonl", 1_000_000, s.with(enqueueFile)),
			scaling("dead-"+on.name, "commands", "dead summary, and dead retry --all", 1_000_000, s.with(reviveAll)),
			scenario{name: "start-up-" + on.name, group: "commands", jobs: 50, about: "one enqueue command, from start to exit", ours: hostler(s.with(enqueueByCommand))},
		)
	}
	return all
}

func enqueueFile(t *trial, s *site) error {
	lines := bytes.Repeat(fmt.Appendf(nil, "{\"payload\":%s}\n", payload), t.n)
	if err := os.WriteFile(filepath.Join(s.dir, "jobs.jsonl"), lines, 0o600); err != nil {
		return err
	}
	if err := t.rate(enqueueFigure, func() error { return s.hostler(t, "enqueue", queueName, "--jsonl", "jobs.jsonl") }); err != nil {
		return err
	}
	return s.expect(t.ctx, counts{ready: t.n})
}

func reviveAll(t *trial, s *site) error {
	if err := s.push(t.ctx, job.Dead, t.n); err != nil {
		return err
	}
	if err := t.rate(summaryFigure, func() error { return s.hostler(t, "dead", "summary", queueName) }); err != nil {
		return err
	}
	if err := t.rate(retryFigure, func() error { return s.hostler(t, "dead", "retry", queueName, "--all", "--yes") }); err != nil {
		return err
	}
	return s.expect(t.ctx, counts{ready: t.n})
}

func enqueueByCommand(t *trial, s *site) error {
	began := time.Now()
	if err := t.each(1, func(int) error { return s.hostler(t, "enqueue", queueName, string(payload)) }); err != nil {
		return err
	}
	t.record("a command", milliseconds(time.Since(began))/float64(t.n), "ms")
	return s.expect(t.ctx, counts{ready: t.n})
}
