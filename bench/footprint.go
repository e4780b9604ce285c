package main

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

const megabyte = 1e6

func footprintScenarios() []scenario {
	all := []scenario{{
		name: "idle-worker", group: "footprint", jobs: 400, about: "the memory of a worker with its shim, after its jobs", under: 15,
		ours: hostler(setup{store: onRedis, executor: `config { sleep_ms = 10 }`}.with(idleWorkers)),
	}, {
		name: "http-in-flight", group: "footprint", jobs: 5_000, about: "the memory of every process, with all requests waiting for answers", under: 500,
		ours: hostler(requestsInFlight),
	}}
	for _, on := range []store{onRedis, onSQLite} {
		peak := setup{store: on}.with(peakMemory)
		all = append(all, scenario{
			name: "host-memory-" + on.name, group: "footprint", jobs: 1_000_000, about: "the host's peak while it drains", under: 100,
			ours: []side{{name: "1,000 waiting", jobs: 1_000, measure: peak}, {name: "1,000,000 waiting", measure: peak}},
		}, scenario{
			name: "idle-" + on.name, group: "footprint", jobs: 8, about: "the processor time of an idle host and its workers", under: 1,
			ours: hostler(setup{store: on}.with(idleCPU)),
		}, scenario{
			name: "schedules-" + on.name, group: "footprint", jobs: 8, about: "the same, with 1,000 nightly schedules and 200 queues", under: 5,
			ours: hostler(setup{store: on, blocks: manyQueues + manySchedules}.with(idleCPU)),
		})
	}
	return all
}

const manySchedules = `
schedule "s" {
  for_each = toset([for n in range(1000) : tostring(n)])
  cron     = "${each.key % 60} 3 * * *"
  queue    = "q-${each.key % 200}"
}`

// worked returns a host that has finished the trial's jobs and is still up.
func (s *site) worked(t *trial) (procfs.Proc, error) {
	if err := s.fill(t.ctx, t.n); err != nil {
		return procfs.Proc{}, err
	}
	host, err := s.start(t)
	if err != nil {
		return host, err
	}
	return host, s.awaitEmpty(t)
}

func peakMemory(t *trial, s *site) error {
	host, err := s.worked(t)
	if err != nil {
		return err
	}
	status, err := host.NewStatus()
	t.record("peak RSS", float64(status.VmHWM)/megabyte, "MB")
	return err
}

func idleWorkers(t *trial, s *site) error {
	host, err := s.worked(t)
	if err != nil {
		return err
	}
	family, err := tree(host)
	if err != nil {
		return err
	}
	if len(family) != 1+2*workers {
		return fmt.Errorf("the host has %d processes under it, and should have %d workers with their shims", len(family)-1, workers)
	}
	total, err := sum(family[1:], pss)
	t.record("PSS", total/workers, "MB")
	return err
}

func idleCPU(t *trial, s *site) error {
	const settle, watch = 2 * time.Second, 10 * time.Second
	host, err := s.worked(t)
	if err != nil {
		return err
	}
	var used [2]float64
	for i, wait := range []time.Duration{settle, watch} {
		if err := t.sleep(wait); err != nil {
			return err
		}
		family, err := tree(host)
		if err != nil {
			return err
		}
		if used[i], err = sum(family, cpuSeconds); err != nil {
			return err
		}
	}
	t.record("processor time", 100*(used[1]-used[0])/watch.Seconds(), "% of a core")
	return nil
}

func requestsInFlight(t *trial) error {
	endpoint, err := t.endpoint()
	if err != nil {
		return err
	}
	s, err := httpSetup(endpoint+"/slow", "jobs_per_process = 1000").open(t, &t.owned)
	if err != nil {
		return err
	}
	if err := s.fill(t.ctx, t.n); err != nil {
		return err
	}
	host, err := s.start(t)
	if err != nil {
		return err
	}
	err = t.until(100*time.Millisecond, func() (bool, error) {
		got, err := t.received(endpoint)
		return got == t.n, err
	})
	if err != nil {
		return err
	}
	family, err := tree(host)
	if err != nil {
		return err
	}
	total, err := sum(family, pss)
	if err != nil {
		return err
	}
	t.record("PSS", total, "MB")
	if _, err := t.call(endpoint+"/release", "", nil); err != nil {
		return err
	}
	return s.awaitEmpty(t)
}

// tree lists root first, and then every process under it.
func tree(root procfs.Proc) ([]procfs.Proc, error) {
	all, err := procfs.AllProcs()
	children := map[int][]procfs.Proc{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	family := []procfs.Proc{root}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].PID]...)
	}
	return family, err
}

func sum(processes []procfs.Proc, measure func(procfs.Proc) (float64, error)) (float64, error) {
	var total float64
	for _, p := range processes {
		value, err := measure(p)
		if err != nil {
			return 0, err
		}
		total += value
	}
	return total, nil
}

func pss(p procfs.Proc) (float64, error) {
	memory, err := p.ProcSMapsRollup()
	return float64(memory.Pss) / megabyte, err
}

func cpuSeconds(p procfs.Proc) (float64, error) {
	stat, err := p.Stat()
	return stat.CPUTime(), err
}
