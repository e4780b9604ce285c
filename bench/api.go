package main

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const apiToken = "a-token-for-benchmarks-and-nothing-else"

func apiScenarios() []scenario {
	var all []scenario
	for _, on := range []store{onRedis, onSQLite, onPostgres} {
		all = append(all, scenario{
			name: "api-" + on.name, group: "api", jobs: 100_000, about: "one request a job from 50 connections, beside an empty handler",
			ours:  hostler(enqueueByAPI(on)),
			peers: []side{{name: "an empty Go handler", measure: posting(postJobs), targets: targets{enqueueFigure: 0.5}}},
		}, scenario{
			name: "pages-" + on.name, group: "api", jobs: 1_000_000, about: "every page's requests and every list command, on a full store", under: 200,
			ours: hostler(browse(on)),
		})
	}
	return all
}

// serving is a setup whose host serves the API.
func serving(on store) (setup, error) {
	port, err := testserver.FreePort()
	address := fmt.Sprintf("127.0.0.1:%d", port)
	return setup{store: on, api: "http://" + address, blocks: fmt.Sprintf("host {\nlisten = %q\ntoken = %q\n}", address, apiToken)}, err
}

// startPaused starts a host that leaves the jobs where they are.
func (s *site) startPaused(t *trial) error {
	if err := s.client.Pause(t.ctx, queueName); err != nil {
		return err
	}
	_, err := s.start(t)
	return err
}

func postJobs(t *trial, url string) error {
	body := fmt.Appendf(nil, `{"queue":%q,"payload":%s}`, queueName, payload)
	return t.rate(enqueueFigure, func() error {
		return t.each(producers, func(int) error {
			_, err := t.call(url, apiToken, body)
			return err
		})
	})
}

func enqueueByAPI(on store) func(*trial) error {
	return func(t *trial) error {
		s, err := serving(on)
		if err != nil {
			return err
		}
		return s.with(func(t *trial, s *site) error {
			if err := s.startPaused(t); err != nil {
				return err
			}
			if err := postJobs(t, s.api+"/v1/jobs"); err != nil {
				return err
			}
			return s.expect(t.ctx, counts{ready: t.n})
		})(t)
	}
}

// In these, Q stands for the queue and ID for one of its jobs.
var (
	pageRequests = []string{
		"/metrics", "/v1/queues", "/v1/queues/Q", "/v1/workers", "/v1/schedules", "/v1/queues/Q/jobs/ID",
		"/v1/queues/Q/jobs?state=ready", "/v1/queues/Q/jobs?state=ready&reverse=true", "/v1/queues/Q/jobs?state=ready&kind=none",
		"/v1/queues/Q/jobs?state=delayed", "/v1/queues/Q/jobs?state=running", "/v1/queues/Q/jobs?state=done&reverse=true",
		"/v1/queues/Q/dead?reverse=true&brief=true", "/v1/queues/Q/dead?error=none", "/v1/queues/Q/dead/summary?limit=2000&reverse=true",
	}
	listCommands = []string{
		"queues", "workers", "schedules", "jobs show Q ID", "jobs list Q", "jobs list Q --state delayed",
		"jobs list Q --state done", "dead list Q",
	}
)

func browse(on store) func(*trial) error {
	return func(t *trial) error {
		config, err := serving(on)
		if err != nil {
			return err
		}
		s, err := t.stocked(config, counts{ready: t.n / 2, dead: t.n * 3 / 10, delayed: t.n / 10, done: t.n / 10})
		if err != nil {
			return err
		}
		if err := s.startPaused(t); err != nil {
			return err
		}
		page, err := s.client.List(t.ctx, client.Query{Queue: queueName, State: job.Dead, Limit: 1})
		if err != nil {
			return err
		}
		names := strings.NewReplacer("Q", queueName, "ID", page.Jobs[0].ID)
		err = t.slowest("slowest request", pageRequests, func(path string) error {
			_, err := t.call(s.api+names.Replace(path), apiToken, nil)
			return err
		})
		if err != nil {
			return err
		}
		return t.slowest("slowest command", listCommands, func(command string) error {
			return s.hostler(t, strings.Fields(names.Replace(command))...)
		})
	}
}

// slowest records the longest that do takes for any item, and logs which that was.
func (t *trial) slowest(figure string, items []string, do func(item string) error) error {
	var longest time.Duration
	var which string
	for _, item := range items {
		began := time.Now()
		if err := do(item); err != nil {
			return err
		}
		if took := time.Since(began); took > longest {
			longest, which = took, item
		}
	}
	log.Printf("%s: %s", figure, which)
	t.record(figure, milliseconds(longest), "ms")
	return nil
}
