package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/job"
)

// scaling sets work beside a tenth of it. Ten times the work should take about ten
// times as long, so the rates should be alike.
func scaling(name, group, about string, jobs int, measure func(*trial) error) scenario {
	const alike = 0.7
	return scenario{
		name: name, group: group, about: about, jobs: jobs, ours: hostler(measure),
		peers: []side{{name: "a tenth of the jobs", jobs: jobs / 10, measure: measure, targets: targets{
			enqueueFigure: alike, drainFigure: alike, summaryFigure: alike, retryFigure: alike,
		}}},
	}
}

func wideScenarios() []scenario {
	var all []scenario
	for _, on := range []store{onRedis, onSQLite, onPostgres} {
		add := func(name, about string, jobs int, s setup, measure func(*trial, *site) error) {
			s.store = on
			all = append(all, scaling(name+"-"+on.name, "wide-"+on.name, about, jobs, s.with(measure)))
		}
		add("10kB", "payloads of 10 kB", 20_000, setup{payload: noise(10_000)}, enqueueAndDrain)
		add("1MiB", "payloads of 1 MiB", 300, setup{payload: noise(1 << 20)}, enqueueAndDrain)
		add("8MiB", "payloads of 8 MiB", 40, setup{payload: noise(8 << 20)}, enqueueAndDrain)
		add("failing", "every other job fails and waits for its retry", 100_000, setup{
			queue:  `backoff { delays = ["1h"] }`,
			vary:   func(i int, j *job.Job) { j.Kind = []string{"", "fail"}[i%2] },
			leaves: func(n int) counts { return counts{delayed: n / 2} },
		}, drain)
		add("priorities", "jobs of 100 priorities", 100_000, setup{vary: func(i int, j *job.Job) { j.Priority = i * 37 % 100 }}, enqueueAndDrain)
		add("lifo", "the newest job first", 100_000, setup{queue: `order = "lifo"`}, enqueueAndDrain)
		add("unique", "a unique key on each job", 100_000, setup{vary: func(i int, j *job.Job) { j.Unique = "user:" + strconv.Itoa(i) }}, enqueueAndDrain)
		add("herd", "jobs that fall due in one second, timed from its start", 100_000, setup{}, drainHerd)
		add("200-queues", "jobs spread over 200 queues", 100_000, setup{
			blocks: manyQueues, vary: func(i int, j *job.Job) { j.Queue = "q-" + strconv.Itoa(i%200) },
		}, enqueueAndDrain)
		all = append(all, scenario{
			name: "hosts-" + on.name, group: "wide-" + on.name, jobs: 200_000, about: "several hosts on the same cores",
			ours: []side{
				{name: "2 hosts", measure: setup{store: on, hosts: 2}.with(drain)},
				{name: "4 hosts", measure: setup{store: on, hosts: 4}.with(drain)},
			},
			peers: []side{{name: "1 host", measure: setup{store: on}.with(drain)}},
		})
	}
	return append(all, scenario{
		name: "mixed", group: "wide-redis", jobs: 4_000, about: "run times from 0 to 1 s, beside bare sleeps",
		ours:  hostler(setup{store: onRedis, vary: func(i int, j *job.Job) { j.Kind = runTime(i).String() }}.with(drain)),
		peers: []side{{name: "the same sleeps in 8 goroutines", measure: bareSleeps}},
	})
}

const manyQueues = `
queue "q" {
  for_each = toset([for n in range(200) : tostring(n)])
  executor = "work"
}`

// noise is a payload that no store can compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return data
}

// runTime is none for most jobs, and up to 10 ms, 100 ms or 1 s for ever fewer.
func runTime(i int) time.Duration {
	random := rand.New(rand.NewPCG(uint64(i), 0))
	level, _ := slices.BinarySearch([]int{799, 949, 994}, random.IntN(1000))
	longest := []time.Duration{0, 10 * time.Millisecond, 100 * time.Millisecond, time.Second}[level]
	return time.Duration(random.Float64() * float64(longest)).Round(time.Microsecond)
}

func bareSleeps(t *trial) error {
	var next atomic.Int64
	return t.rate(drainFigure, func() error {
		return t.each(workers, func(int) error {
			time.Sleep(runTime(int(next.Add(1) - 1)))
			return nil
		})
	})
}

func drainHerd(t *trial, s *site) error {
	due := time.Now().Add(time.Second + time.Duration(t.n)*30*time.Microsecond)
	s.vary = func(i int, j *job.Job) { j.At = due.Add(time.Duration(i%1000) * time.Millisecond) }
	if err := s.fill(t.ctx, t.n); err != nil {
		return err
	}
	if _, err := s.start(t); err != nil {
		return err
	}
	if late := time.Since(due); late > 0 {
		return fmt.Errorf("the host was up %s after the jobs fell due", late)
	}
	if err := t.sleep(time.Until(due)); err != nil {
		return err
	}
	return t.rate(drainFigure, func() error { return s.awaitEmpty(t) })
}
