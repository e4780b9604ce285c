// Package beanstalkd is the adapter for Beanstalkd 1.12 and later.
//
//	beanstalkd://HOST[:PORT]
package beanstalkd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
	"github.com/hostler-dev/hostler/job"
)

const (
	defaultPort = "11300"
	defaultTTR  = 30 * time.Second
	// deadTTR outlasts any listing. A lister that dies returns the jobs at once.
	deadTTR = time.Hour
	// statusReserve is the part of max-job-size that is kept for a job's options and errors.
	statusReserve = 2048
	// maxTubeName is go-beanstalk's limit, one less than the server's. A longer name would
	// block its connection forever.
	maxTubeName = 199
	// unusedJobID is never assigned, so a command on it changes nothing.
	unusedJobID = 0
)

// Driver opens beanstalkd:// URLs.
func Driver() adapters.Driver {
	return adapters.Driver{Schemes: []string{"beanstalkd"}, Open: open}
}

type backend struct {
	address, prefix string
	queues          *broker.Queues

	// ctx ends every connection at Close.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // orders Close and the start of a connection
	running sync.WaitGroup

	// shared carries every command that needs no reservation, and turn guards it.
	turn   *semaphore.Weighted
	shared *conn
}

func open(options adapters.Options) (adapters.Backend, error) {
	u, err := adapters.ParseURL(options.URL)
	if err != nil {
		return nil, err
	}
	port := cmp.Or(u.Port(), defaultPort)
	switch n, err := strconv.ParseUint(port, 10, 16); {
	case u.User != nil:
		return nil, errors.New("url has a user or password, which Beanstalkd does not take")
	case u.Hostname() == "" || u.Path != "" && u.Path != "/":
		return nil, errors.New("url needs a host and no path: write beanstalkd://HOST[:PORT]")
	case err != nil || n == 0:
		return nil, errors.New("url has a port that is not between 1 and 65535")
	}
	b := &backend{
		address: net.JoinHostPort(u.Hostname(), port), prefix: cmp.Or(options.Prefix, adapters.DefaultPrefix),
		turn: semaphore.NewWeighted(1),
	}
	if b.queues, err = broker.NewQueues(options); err != nil {
		return nil, err
	}
	b.ctx, b.cancel = context.WithCancelCause(context.Background())
	return b, nil
}

var tubeName = regexp.MustCompile(`^[A-Za-z0-9+/;.$_()][-A-Za-z0-9+/;.$_()]*$`)

func (b *backend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	return b.queues.Open(options, b.describe)
}

// describe names a queue's tubes. A queue's name holds no "/", so they cannot collide.
func (b *backend) describe(options adapters.QueueOptions) (broker.Server, error) {
	own := b.prefix + "/" + options.Name
	source, field := broker.Source(options)
	if len(source) > maxTubeName || source != "" && !tubeName.MatchString(source) {
		return broker.Server{}, &job.FieldError{Field: field, Problem: fmt.Sprintf(
			`%q is not a tube's name: up to %d letters, digits and "+/;.$_()" or, after the first, "-"`, source, maxTubeName)}
	}
	newTube := func(name string, ttr time.Duration) *tube {
		return &tube{backend: b, name: name, partsName: own + "/parts", ttr: roundUpToSeconds(ttr), turn: semaphore.NewWeighted(1)}
	}
	ttr := cmp.Or(options.Lease, defaultTTR)
	main := newTube(cmp.Or(source, own), ttr)
	main.bare = options.Raw
	server := broker.Server{
		Main: main, Dead: newTube(own+"/dead", deadTTR),
		// A waiting reserve cannot be called off, so it is short.
		Limits:  adapters.Limits{Priority: true, Delay: true, Poll: 100 * time.Millisecond, LongPoll: time.Second},
		Reserve: statusReserve, FreeReturn: true, ExactCounts: true,
	}
	if options.Raw {
		server.Retry = newTube(own+"/retry", ttr)
	}
	return server, nil
}

func (b *backend) State() adapters.State         { return nil }
func (b *backend) Migrate(context.Context) error { return nil }
func (b *backend) Schema() string                { return "" }

func (b *backend) Ping(ctx context.Context) (adapters.Health, error) {
	c, err := b.connection(ctx)
	if err != nil {
		return adapters.Health{}, err
	}
	s, err := c.readStats(ctx, c.client.Stats)
	if err != nil {
		return adapters.Health{}, err
	}
	health := adapters.Health{Server: "Beanstalkd " + s.getText("version")}
	if !c.info.binlog {
		health.Risks = append(health.Risks, "Beanstalkd keeps no binlog, so a restart loses every job; start it with -b DIR -f0.")
	}
	if s.getText("draining") == "true" {
		health.Risks = append(health.Risks, "Beanstalkd is in drain mode (SIGUSR1), so it rejects new jobs and retries; restart it.")
	}
	return health, nil
}

func (b *backend) Close() error {
	b.queues.Close()
	b.mu.Lock()
	b.cancel(errors.New("the backend is closed"))
	b.mu.Unlock()
	b.running.Wait()
	return nil
}

// serverInfo cannot change while a connection lasts.
type serverInfo struct {
	// instance differs after a restart, when job ids may be used again.
	instance   string
	maxJobSize int
	binlog     bool
}

// unwatch makes c watch only an empty tube, since a connection must watch at least one.
// go-beanstalk changes the watch list only as part of a reserve.
func (b *backend) unwatch(ctx context.Context, c *conn) error {
	_, err := c.reserveJobs(ctx, b.prefix+"/-idle", 1, 0)
	return err
}

// roundUpToSeconds is needed because go-beanstalk truncates durations.
func roundUpToSeconds(d time.Duration) time.Duration {
	return time.Duration(broker.RoundUp(d)) * time.Second
}

func (b *backend) dial(ctx context.Context) (*conn, error) {
	const dialTime, probe = 10 * time.Second, 2 * time.Second
	dialer := net.Dialer{Timeout: dialTime, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probe, Interval: probe, Count: 5}}
	socket, err := dialer.DialContext(ctx, "tcp", b.address)
	if err != nil {
		return nil, fmt.Errorf("connect to beanstalkd: %w", err)
	}
	b.mu.Lock()
	if err := context.Cause(b.ctx); err != nil {
		b.mu.Unlock()
		return nil, errors.Join(err, socket.Close())
	}
	c := newConn(b.ctx, socket, &b.running)
	b.mu.Unlock()
	s, err := c.readStats(ctx, c.client.Stats)
	if err == nil {
		err = b.unwatch(ctx, c)
	}
	if err != nil {
		c.close(err)
		return nil, err
	}
	// The server takes two bytes more, but then cannot read its binlog back.
	const lineEnd = 2
	c.info = serverInfo{s.getText("id"), int(s.getNumber("max-job-size")) - lineEnd, s.getNumber("binlog-current-index") > 0}
	return c, nil
}

// connection returns the shared connection.
func (b *backend) connection(ctx context.Context) (c *conn, err error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.turn.Release(1)
	if b.shared == nil || b.shared.broken() {
		b.shared, err = b.dial(ctx)
	}
	return b.shared, err
}
