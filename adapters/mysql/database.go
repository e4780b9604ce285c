package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/adapters/internal/stall"
	"github.com/hostler-dev/hostler/job"
)

// pooledWaitTimeout applies to a connection between transactions.
const pooledWaitTimeout = "wait_timeout = 60"

// Under REPEATABLE READ a claim would lock the gaps that pushes insert into. The last
// setting, which only MariaDB reads, keeps long lists as index lookups.
var setUp = fmt.Sprintf(`SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET SESSION autocommit = 1, %s, innodb_lock_wait_timeout = %d /*M! , in_predicate_conversion_threshold = 0 */`,
	pooledWaitTimeout, int(sqlstore.LockTimeout.Seconds()))

type database struct {
	pool *sql.DB
	// probePool opens a new connection for each probe of monitor.
	probePool *sql.DB
	monitor   *stall.Monitor
	// maxPacket is the server's max_allowed_packet, or 0 until it is known.
	maxPacket atomic.Int64
}

func newDatabase(config *mysql.Config, maxConnections int) (*database, error) {
	d := new(database)
	d.monitor = stall.NewMonitor(func(ctx context.Context) (bool, error) { return d.isExecuting(ctx, config.User) })
	monitoredConfig := config.Clone()
	monitoredConfig.DialFunc = d.monitor.WrapDial(new(net.Dialer).DialContext)
	monitored, err := mysql.NewConnector(monitoredConfig)
	if err != nil {
		return nil, err
	}
	unmonitored, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	d.probePool = sql.OpenDB(unmonitored)
	d.probePool.SetMaxIdleConns(0)
	d.pool = sql.OpenDB(connector{Connector: monitored, database: d})
	d.pool.SetMaxOpenConns(maxConnections)
	d.pool.SetMaxIdleConns(maxConnections)
	d.pool.SetConnMaxIdleTime(20 * time.Second) // well within wait_timeout
	return d, nil
}

// connector sets up each new connection.
type connector struct {
	driver.Connector
	database *database
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.setUp(ctx, conn.(driver.QueryerContext)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c connector) setUp(ctx context.Context, conn driver.QueryerContext) error {
	rows, err := conn.QueryContext(ctx, setUp+"; SELECT CAST(@@max_allowed_packet AS SIGNED)", nil)
	if err != nil {
		return err
	}
	row := make([]driver.Value, 1)
	err = errors.Join(rows.Next(row), rows.Close())
	if limit, ok := row[0].(int64); ok {
		c.database.maxPacket.Store(limit)
	}
	return err
}

func (d *database) Session(ctx context.Context, _ bool) (sqlstore.Session, error) {
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &session{conn: conn}, nil
}

func (d *database) CheckBody(size int) error {
	const otherColumns = 4 << 10
	if limit := d.maxPacket.Load(); limit > 0 && int64(size) > limit-otherColumns {
		return &job.FieldError{
			Field:   "payload",
			Problem: fmt.Sprintf("makes a job of %d bytes, too large for the server's max_allowed_packet of %d", size, limit),
		}
	}
	return nil
}

// isExecuting is a [stall.Probe]. It matches by user, because a proxy hides connection ids.
func (d *database) isExecuting(ctx context.Context, user string) (isExecuting bool, err error) {
	err = d.probePool.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.processlist
  WHERE db = DATABASE() AND user = ? AND command IN ('Query', 'Execute') AND time >= ?`,
		user, int(stall.Threshold.Seconds())).Scan(&isExecuting)
	return isExecuting, err
}

func (d *database) Close() error {
	d.monitor.Close()
	return errors.Join(d.pool.Close(), d.probePool.Close())
}
