package harness

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/beanstalkd"
	"github.com/hostler-dev/hostler/adapters/file"
	"github.com/hostler-dev/hostler/adapters/mysql"
	"github.com/hostler-dev/hostler/adapters/postgres"
	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/adapters/sqlite"
	"github.com/hostler-dev/hostler/adapters/sqs"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// Backend is a store for a fleet to run on.
type Backend struct {
	Name string
	// URL returns where it is, starting its server if need be.
	URL func(t testing.TB) string
	// Server returns its server, starting it if need be. It is nil unless tests share that server.
	Server func(t testing.TB) *testserver.Server
	// WithState gives it a SQLite state backend.
	WithState bool
}

// The backends. Tests share their servers, each under a prefix of its own.
var (
	SQLite     = At("sqlite", "sqlite:jobs.db")
	File       = At("file", "file:spool")
	Redis      = shared("redis", testserver.Redis())
	Postgres   = shared("postgres", testserver.Postgres())
	MySQL      = shared("mysql", testserver.MySQL())
	SQS        = shared("sqs", testserver.SQS())
	Beanstalkd = shared("beanstalkd", testserver.Beanstalkd())

	BeanstalkdWithState = Backend{Name: "beanstalkd+state", URL: Beanstalkd.URL, Server: Beanstalkd.Server, WithState: true}
	SQSWithState        = Backend{Name: "sqs+state", URL: SQS.URL, Server: SQS.Server, WithState: true}
	RedisCluster        = Backend{Name: "redis-cluster", URL: func(t testing.TB) string { return testserver.RedisCluster(t).URL }}
)

// Every lists each kind of server once.
func Every() []Backend { return []Backend{SQLite, Redis, Postgres, MySQL, File, Beanstalkd, SQS} }

// Stateful lists the backends on which a fleet has all its features.
func Stateful() []Backend { return []Backend{SQLite, Redis, Postgres, MySQL, BeanstalkdWithState} }

// At is the backend at a URL.
func At(name, url string) Backend {
	return Backend{Name: name, URL: func(testing.TB) string { return url }}
}

// On runs test on each backend, in parallel.
func On(t *testing.T, backends []Backend, test func(*testing.T, Backend)) {
	t.Parallel()
	for _, b := range backends {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

var servers struct {
	sync.Mutex
	running []*testserver.Server
}

func shared(name string, spec testserver.Spec) Backend {
	launch := sync.OnceValues(func() (*testserver.Server, error) {
		s, err := testserver.Launch(spec)
		if err == nil {
			servers.Lock()
			defer servers.Unlock()
			servers.running = append(servers.running, s)
		}
		return s, err
	})
	getServer := func(t testing.TB) *testserver.Server {
		s, err := launch()
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	return Backend{Name: name, Server: getServer, URL: func(t testing.TB) string { return getServer(t).URL }}
}

func closeServers() {
	for _, s := range servers.running {
		s.Close()
	}
}

// URLVariable gives a host, through [Fleet.Env], another way to the backend, such as a proxy.
const URLVariable = "RIG_URL"

// NewPrefix returns a prefix that no other test has.
func NewPrefix() string { return "t" + strings.ToLower(job.NewID()[14:]) }

// blocks returns the HCL that declares the backend as "main".
func (b Backend) blocks(t testing.TB) string {
	settings, others := fmt.Sprintf("url = env(%q, %q)\nprefix = %q\n", URLVariable, b.URL(t), NewPrefix()), ""
	if b.WithState {
		settings += "state = \"state\"\n"
		others = "backend \"state\" {\nurl = \"sqlite:state.db\"\n}\n"
	}
	return "backend \"main\" {\n" + settings + "}\n" + others
}

// Drivers lists the drivers of all the backends.
func Drivers() []adapters.Driver {
	return []adapters.Driver{
		sqlite.Driver(), redis.Driver(), postgres.Driver(), mysql.Driver(), file.Driver(), beanstalkd.Driver(), sqs.Driver(),
	}
}
