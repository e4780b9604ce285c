package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/beanstalkd"
	"github.com/hostler-dev/hostler/adapters/file"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/adapters/mysql"
	"github.com/hostler-dev/hostler/adapters/postgres"
	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/adapters/sqlite"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	adapterstore "github.com/hostler-dev/hostler/internal/store"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// A store is a kind of backend: a server to launch, or a URL that needs none.
type store struct {
	name   string
	driver adapters.Driver
	server testserver.Spec
	url    string
}

var (
	onRedis      = store{name: "redis", driver: redis.Driver(), server: testserver.Redis()}
	onPostgres   = store{name: "postgres", driver: postgres.Driver(), server: testserver.Postgres()}
	onMariaDB    = store{name: "mariadb", driver: mysql.Driver(), server: testserver.MySQL()}
	onBeanstalkd = store{name: "beanstalkd", driver: beanstalkd.Driver(), server: testserver.Beanstalkd()}
	onSQLite     = store{name: "sqlite", driver: sqlite.Driver(), url: "sqlite:jobs.db"}
	onFiles      = store{name: "file", driver: file.Driver(), url: "file:jobs"}
	inMemory     = store{name: "memory", driver: memory.Driver(), url: "memory:bench"}
)

// A setup is how a Hostler differs from the default one with the no-op plugin.
type setup struct {
	store store
	// plugin is a built-in one, or empty for programs/plugin.
	plugin string
	// executor and queue are HCL for those blocks, and blocks is HCL beside them. In
	// each, BIN stands for the folder of built programs.
	executor, queue, blocks string
	payload                 []byte
	// vary, if set, changes the i'th job.
	vary func(i int, j *job.Job)
	// leaves, if set, is what a drain of n jobs should leave in the store.
	leaves func(n int) counts
	// hosts is how many drain the queue together, if more than one.
	hosts int
	// api is the host's URL, if blocks gives it one.
	api string
}

// A site is a setup made real: an empty store, a hostler.hcl in a folder, and a client.
type site struct {
	setup
	dir      string
	config   *config.Config
	client   *client.Client
	adapters *adapterstore.Store
}

func (s setup) hcl(tools tools, url string) string {
	return strings.ReplaceAll(fmt.Sprintf(`
backend "main" {
  url = %q
}
executor "work" {
  plugin  = %q
  workers = %d
  %s
}
queue %q {
  executor = "work"
  %s
}
%s
`, url, cmp.Or(s.plugin, "BIN/plugin"), workers, s.executor, queueName, s.queue, s.blocks), `"BIN`, `"`+tools.program(""))
}

// open makes a site that lasts as long as owner.
func (s setup) open(t *trial, owner *resources) (*site, error) {
	dir, err := owner.tempDir()
	if err != nil {
		return nil, err
	}
	url := s.store.url
	if url == "" {
		server, err := owner.launch(s.store.server)
		if err != nil {
			return nil, err
		}
		url = server.URL
	}
	path := filepath.Join(dir, "hostler.hcl")
	if err := os.WriteFile(path, []byte(s.hcl(t.tools, url)), 0o600); err != nil {
		return nil, err
	}
	cfg, err := config.Load(path, config.Options{Drivers: []adapters.Driver{s.store.driver}, Builtins: []string{s.plugin}, Work: true})
	if err != nil {
		return nil, err
	}
	c, adapterStore, err := client.NewWithStore(cfg.ClientOptions(), nil)
	if err != nil {
		return nil, err
	}
	owner.add(func() { _ = c.Close() })
	if s.payload == nil {
		s.payload = payload
	}
	return &site{setup: s, dir: dir, config: cfg, client: c, adapters: adapterStore}, c.Migrate(t.ctx)
}

// with turns a function of a site into a side's measure, which gets a new site each time.
func (s setup) with(measure func(*trial, *site) error) func(*trial) error {
	return func(t *trial) error {
		site, err := s.open(t, &t.owned)
		if err != nil {
			return err
		}
		return measure(t, site)
	}
}

func (s *site) job(i int) job.Job {
	j := job.Job{Queue: queueName, Payload: s.payload}
	if s.vary != nil {
		s.vary(i, &j)
	}
	return j
}

// fillBatch is how many jobs go in one call that enqueues in bulk.
const fillBatch = 10_000

// fill enqueues n jobs in bulk, from one goroutine.
func (s *site) fill(ctx context.Context, n int) error {
	var batch []job.Job
	for first := 0; first < n; first += fillBatch {
		batch = batch[:0]
		for i := first; i < min(n, first+fillBatch); i++ {
			batch = append(batch, s.job(i))
		}
		for _, result := range s.client.EnqueueBatch(ctx, batch) {
			if result.Err != nil {
				return result.Err
			}
		}
	}
	return nil
}

// counts is jobs by state. What a server cannot tell counts as none.
type counts struct{ ready, running, delayed, done, dead int }

// count adds up every queue.
func (s *site) count(ctx context.Context) (counts, error) {
	var total counts
	for _, name := range s.client.QueueNames() {
		store, _, err := s.adapters.Queue(name)
		if err != nil {
			return total, err
		}
		c, err := store.Count(ctx)
		if err != nil {
			return total, err
		}
		if c.Ready == adapters.Unknown {
			return total, errors.New("the store cannot count its jobs")
		}
		add := func(to int, n int64) int { return to + int(max(n, 0)) }
		total = counts{add(total.ready, c.Ready), add(total.running, c.Running), add(total.delayed, c.Delayed), add(total.done, c.Done), add(total.dead, c.Dead)}
	}
	return total, nil
}

// expect fails unless the store holds exactly these jobs.
func (s *site) expect(ctx context.Context, want counts) error {
	got, err := s.count(ctx)
	if err == nil && got != want {
		err = fmt.Errorf("the store holds %+v, and should hold %+v", got, want)
	}
	return err
}

// hostler runs a command of the real binary to its end.
func (s *site) hostler(t *trial, args ...string) error {
	_, err := output(t.ctx, s.dir, t.tools.hostler, args...)
	return err
}
