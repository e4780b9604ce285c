package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/adapters/internal/stall"
)

// database is a pool, made on first use.
type database struct {
	configure func() (*config, error)
	// searchPath is that of the URL and the environment.
	searchPath []string
	monitor    *stall.Monitor
	// channel is what notifications go through.
	channel string

	mu   sync.Mutex
	pool *pgxpool.Pool
	// poolConfig is set together with pool.
	poolConfig *config
	closed     bool
	// unsent holds the queues that are yet to be notified.
	unsent  map[string]bool
	sending bool
	sender  sync.WaitGroup
}

func newDatabase(configure func() (*config, error), searchPath []string, prefix string) *database {
	d := &database{configure: configure, searchPath: searchPath, channel: prefix + "_wake", unsent: map[string]bool{}}
	d.monitor = stall.NewMonitor(d.isExecuting)
	return d
}

func (d *database) getPool() (*pgxpool.Pool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, errors.New("the backend is closed")
	}
	if d.pool != nil {
		return d.pool, nil
	}
	config, err := d.configure()
	if err == nil {
		config.ConnConfig.DialFunc = d.monitor.WrapDial(config.ConnConfig.DialFunc)
		d.poolConfig = config
		d.pool, err = pgxpool.NewWithConfig(context.Background(), config.Config)
	}
	return d.pool, err
}

func (d *database) Session(ctx context.Context, _ bool) (sqlstore.Session, error) {
	pool, err := d.getPool()
	if err != nil {
		return nil, err
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return session{batcher: conn.SendBatch, conn: conn, pool: pool}, nil
}

type session struct {
	batcher
	conn *pgxpool.Conn
	pool *pgxpool.Pool
}

// Run discards every connection when one reaches a standby. The name may lead to the
// primary by now, and reads on the others would go on succeeding.
func (s session) Run(ctx context.Context, statements []sqlstore.Statement) error {
	const readOnlyTransaction = "25006"
	err := s.batcher.Run(ctx, statements)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == readOnlyTransaction {
		s.pool.Reset()
	}
	return err
}

func (s session) Release(reusable bool) {
	if !reusable {
		// It may be to a server that has since become a standby.
		_ = s.conn.Conn().PgConn().Conn().Close()
		_ = s.conn.Conn().Close(context.Background())
	}
	s.conn.Release()
}

func (d *database) Health(ctx context.Context, r sqlstore.Runner) (adapters.Health, error) {
	var version, fsync, synchronous, fullPages string
	var majorVersion int
	var isStandby, isReadOnly bool
	err := r.Run(ctx, []sqlstore.Statement{{
		SQL: `SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('fsync'),
  current_setting('synchronous_commit'), current_setting('full_page_writes'),
  current_setting('server_version_num')::int / 10000, pg_is_in_recovery(), current_setting('transaction_read_only')::bool`,
		Row: sqlstore.Into(&version, &fsync, &synchronous, &fullPages, &majorVersion, &isStandby, &isReadOnly),
	}})
	health := adapters.Health{Server: "PostgreSQL " + version}
	if fsync == "off" {
		health.Risks = append(health.Risks, "fsync is off, so a power failure can corrupt the database; set fsync = on.")
	}
	if synchronous == "off" {
		health.Risks = append(health.Risks, "synchronous_commit is off, so a crash loses the latest jobs; set synchronous_commit = on.")
	}
	if fullPages == "off" {
		health.Risks = append(health.Risks, "full_page_writes is off, so a power failure can corrupt the database "+
			"unless the file system writes pages whole; set full_page_writes = on.")
	}
	const minimumMajorVersion = 13
	switch {
	case err != nil:
	case majorVersion < minimumMajorVersion:
		err = fmt.Errorf("%s is too old; Hostler needs PostgreSQL %d or later", health.Server, minimumMajorVersion)
	case isStandby:
		err = errors.New("the server is a standby, which is read-only; use the primary's address")
	case isReadOnly:
		err = errors.New("default_transaction_read_only is on, so the server rejects writes; turn it off")
	}
	return health, err
}

// connect opens a connection outside the pool, which the monitor does not watch.
func (d *database) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := d.configure()
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config.ConnConfig)
}

// isExecuting is a [stall.Probe]. It matches by user and application, because a pooler
// hides process ids.
func (d *database) isExecuting(ctx context.Context) (isExecuting bool, err error) {
	conn, err := d.connect(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `SELECT COUNT(*) > 0 FROM pg_stat_activity
  WHERE datname = current_database() AND usename = session_user AND application_name = current_setting('application_name')
  AND pid <> pg_backend_pid() AND state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'
  AND COALESCE(xact_start, query_start, '-infinity') <= clock_timestamp() - make_interval(secs => $1)`,
		pgx.QueryExecModeExec, stall.Threshold.Seconds()).Scan(&isExecuting)
	return isExecuting, err
}

// Close first sends the last notifications, so that a producer which pushes and
// exits still wakes the hosts at once.
func (d *database) Close() error {
	d.mu.Lock()
	d.closed = true
	pool := d.pool
	d.mu.Unlock()
	d.sender.Wait()
	if pool != nil {
		pool.Close()
	}
	d.monitor.Close()
	return nil
}
