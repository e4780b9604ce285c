package main

import "slices"

func scenarios() []scenario {
	return slices.Concat(storeScenarios(), depthScenarios(), executorScenarios(), featureScenarios(),
		footprintScenarios(), apiScenarios(), commandScenarios(), wideScenarios())
}

// hostler is the usual lone side of ours.
func hostler(measure func(*trial) error) []side { return []side{{name: "Hostler", measure: measure}} }

func storeScenarios() []scenario {
	on := func(s store) []side { return hostler(setup{store: s}.with(enqueueAndDrain)) }
	// River keeps finished jobs, so it is also set beside a Hostler that does.
	alsoKeeping := func(s store) []side {
		keeping := setup{store: s, queue: `keep_done = "24h"`, leaves: func(n int) counts { return counts{done: n} }}
		return append(on(s), side{name: "Hostler with keep_done", measure: keeping.with(drain), aside: true})
	}
	return []scenario{{
		name: "redis", group: "stores", jobs: 200_000, about: "bulk enqueue and no-op drain, beside asynq and BullMQ",
		ours: on(onRedis),
		peers: []side{
			{name: "asynq", measure: asynqNoOp, concurrencies: asynqConcurrencies, targets: targets{drainFigure: 7, enqueueFigure: 4}},
			{name: "BullMQ in process", measure: bullMQDrain("inline"), targets: targets{drainFigure: 3}},
			{name: "BullMQ sandboxed", jobs: 50_000, measure: bullMQDrain("sandboxed"), targets: targets{drainFigure: 12}},
		},
	}, {
		name: "postgres", group: "stores", jobs: 200_000, about: "bulk enqueue and no-op drain, beside River",
		ours:  alsoKeeping(onPostgres),
		peers: []side{{name: "River", measure: riverOnPostgres, targets: targets{drainFigure: 2}}},
	}, {
		name: "sqlite", group: "stores", jobs: 200_000, about: "bulk enqueue and no-op drain, beside River",
		ours:  alsoKeeping(onSQLite),
		peers: []side{{name: "River", jobs: 30_000, measure: riverOnSQLite, targets: targets{drainFigure: 12}}},
	}, {
		name: "mariadb", group: "stores", jobs: 100_000, about: "bulk enqueue and no-op drain, beside bare SQL",
		ours:  on(onMariaDB),
		peers: []side{{name: "bare SQL in batches of 500", measure: bareMariaDB, concurrencies: []int{1, 2, 4}, targets: targets{drainFigure: 0.75}}},
	}, {
		name: "beanstalkd", group: "stores", jobs: 200_000, about: "bulk enqueue and no-op drain, beside a bare loop",
		ours:  on(onBeanstalkd),
		peers: []side{{name: "reserve and delete on 50 connections", measure: bareBeanstalkd, targets: targets{drainFigure: 1}}},
	}, {
		name: "file", group: "stores", jobs: 100_000, about: "bulk enqueue and no-op drain",
		ours: on(onFiles),
	}, {
		name: "memory", group: "stores", jobs: 200_000, about: "bulk enqueue and no-op drain, in an embedded host",
		ours: on(inMemory),
	}}
}

func depthScenarios() []scenario {
	var all []scenario
	for _, on := range []store{onRedis, onSQLite, onPostgres, onMariaDB} {
		all = append(all, scenario{
			name: "depth-" + on.name, group: "depth", jobs: 100_000, about: "no-op drain with ten times as many jobs waiting, delayed or dead",
			ours: []side{
				{name: "10 times as many waiting", measure: drainAmong(on, counts{ready: 10})},
				{name: "10 times as many delayed", measure: drainAmong(on, counts{ready: 1, delayed: 10})},
				{name: "10 times as many dead", measure: drainAmong(on, counts{ready: 1, dead: 10})},
			},
			peers: []side{{name: "no other jobs", measure: drainAmong(on, counts{ready: 1}), targets: targets{drainFigure: 0.8}}},
		})
	}
	return all
}

func executorScenarios() []scenario {
	return []scenario{{
		name: "sdk", group: "executors", jobs: 200_000, about: "the no-op SDK plugin",
		ours: hostler(setup{store: onRedis}.with(drain)),
	}, {
		name: "process", group: "executors", jobs: 5_000, about: "/bin/true for each job, beside a bare loop",
		ours:  hostler(setup{store: onRedis, plugin: "process", executor: `config { command = ["/bin/true"] }`}.with(drain)),
		peers: []side{{name: "starting it from 8 goroutines", measure: bareCommand, targets: targets{drainFigure: 0.9}}},
	}, {
		name: "persistent", group: "executors", jobs: 50_000, about: "a command that stays up and answers each line",
		ours: hostler(setup{store: onRedis, plugin: "process", executor: "config {\ncommand = [\"BIN/resident\"]\npersistent = true\n}"}.with(drain)),
	}, {
		name: "http", group: "executors", jobs: 60_000, about: "a POST to loopback, beside asynq making the same",
		ours:  hostler(posting(drainPosting)),
		peers: []side{{name: "asynq", measure: posting(asynqPosting), concurrencies: asynqConcurrencies, targets: targets{drainFigure: 3}}},
	}, {
		name: "forward", group: "executors", jobs: 50_000, about: "relaying to another queue",
		ours: hostler(setup{
			store: onRedis, plugin: "forward",
			executor: "targets = [\"target\"]\nconfig { to = \"target\" }", blocks: `queue "target" {}`,
			leaves: func(n int) counts { return counts{ready: n} },
		}.with(drainForwarding)),
	}, {
		name: "closure", group: "executors", jobs: 50_000, about: "a Starlark function that returns its argument",
		ours: hostler(setup{store: onRedis, plugin: "closure", payload: padded(`{"source":"def main(x): return x","args":{"x":"`, `"}}`)}.with(drain)),
	}, {
		name: "fresh-process", group: "executors", jobs: 400, about: "max_jobs = 1, beside starting the bare plugin",
		ours:  hostler(setup{store: onRedis, executor: "rotate { max_jobs = 1 }"}.with(drain)),
		peers: []side{{name: "starting the plugin from 8 goroutines", measure: barePlugin, targets: targets{drainFigure: 0.5}}},
	}}
}

func featureScenarios() []scenario {
	all := []scenario{{
		name: "single-enqueue", group: "features", jobs: 100_000, about: "one call a job from 50 goroutines on Redis, beside asynq",
		ours:  hostler(setup{store: onRedis}.with(enqueueSingly)),
		peers: []side{{name: "asynq", measure: asynqEnqueue, targets: targets{enqueueFigure: 2}}},
	}, {
		name: "latency", group: "features", jobs: 1_000, about: "from enqueue to start on an idle, warm host on Redis, beside BullMQ",
		ours:  hostler(notingStarts.with(latency)),
		peers: []side{{name: "BullMQ in process", measure: bullMQLatency, targets: targets{medianFigure: 1, p99Figure: 1}}},
	}, {
		name: "signing", group: "features", jobs: 200_000, about: "the no-op drain on Redis, signed and not",
		ours:  []side{{name: "signed", measure: setup{store: onRedis, blocks: `signing { keys = ["a key for benchmarks and nothing else"] }`}.with(enqueueAndDrain)}},
		peers: []side{{name: "unsigned", measure: setup{store: onRedis}.with(enqueueAndDrain), targets: targets{drainFigure: 0.85}}},
	}}
	for _, on := range []store{onRedis, onSQLite, onPostgres} {
		free := setup{store: on, executor: `config { sleep_ms = 10 }`}
		limited := free
		limited.queue = "concurrency = 100\nrate = \"10000/1s\""
		all = append(all, scenario{
			name: "limits-" + on.name, group: "features", jobs: 2_000, about: "10 ms jobs under limits that are not reached, and under none",
			ours:  []side{{name: "with concurrency and rate", measure: limited.with(drain)}},
			peers: []side{{name: "unlimited", measure: free.with(drain), targets: targets{drainFigure: 0.85}}},
		})
	}
	return all
}
