// Package stall closes connections whose request or reply was lost in transit, as when a
// proxy drops bytes and leaves the connection open. A fixed read timeout cannot tell that
// from a slow statement, so a [Monitor] asks the server.
package stall

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	// Threshold is how long a read must block before the server is asked about it.
	Threshold     = 2 * time.Second
	checkInterval = 500 * time.Millisecond
	probeTimeout  = 1500 * time.Millisecond
	// confirmationDelay is how long probes must agree. It gives a server that has just become
	// reachable, or has just finished the statement, time to reply.
	confirmationDelay = time.Second
)

// ErrStalled is returned by a read on a connection that a [Monitor] has closed.
var ErrStalled = fmt.Errorf("no reply within %s, and the server is not executing the request", Threshold+confirmationDelay)

// Probe reports, through a new connection that is not monitored, whether the server has
// been executing a statement of this client for at least [Threshold].
type Probe func(ctx context.Context) (isExecuting bool, err error)

// Monitor watches connections that are read only while a reply is expected. Its
// goroutine starts with the first connection.
type Monitor struct {
	probe   Probe
	created time.Time
	ctx     context.Context
	cancel  context.CancelFunc
	start   sync.Once
	running sync.WaitGroup
	conns   sync.Map // set of *conn
}

// NewMonitor returns a monitor, which the caller must close.
func NewMonitor(probe Probe) *Monitor {
	m := &Monitor{probe: probe, created: time.Now()}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close stops the monitor and waits for it. It leaves connections open.
func (m *Monitor) Close() {
	m.cancel()
	m.start.Do(func() {})
	m.running.Wait()
}

// DialFunc opens a connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// WrapDial returns a function that dials and monitors the connection.
func (m *Monitor) WrapDial(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		inner, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: inner, monitor: m}
		m.conns.Store(c, nil)
		m.start.Do(func() { m.running.Go(m.run) })
		return c, nil
	}
}

func (m *Monitor) run() {
	// idleSince is the start of a series of probes that all found the server idle.
	var idleSince time.Time
	for delay := checkInterval; clock.Sleep(m.ctx, delay); {
		delay = checkInterval
		now := time.Now()
		if m.findBlocked(now.Add(-Threshold)) == nil {
			idleSince = time.Time{}
			continue
		}
		ctx, cancel := context.WithTimeout(m.ctx, probeTimeout)
		isExecuting, err := m.probe(ctx)
		cancel()
		switch {
		case err != nil: // the reply of an unreachable server may only be delayed
			idleSince = time.Time{}
		case isExecuting:
			idleSince, delay = time.Time{}, Threshold
		case idleSince.IsZero():
			idleSince = time.Now()
		case now.Sub(idleSince) >= confirmationDelay:
			for _, c := range m.findBlocked(now.Add(-Threshold - confirmationDelay)) {
				c.isStalled.Store(true)
				_ = c.Close() // the blocked read reports the failure
			}
		}
	}
}

// findBlocked returns the connections that have been in one read since the given time.
func (m *Monitor) findBlocked(since time.Time) (blocked []*conn) {
	for key := range m.conns.Range {
		c := key.(*conn)
		if c.isReading.Load() && !c.isWriting.Load() && time.Duration(c.lastActivity.Load()) <= since.Sub(m.created) {
			blocked = append(blocked, c)
		}
	}
	return blocked
}

type conn struct {
	net.Conn
	monitor *Monitor
	// lastActivity is when a read or write last began or ended, since monitor.created.
	lastActivity                    atomic.Int64
	isReading, isWriting, isStalled atomic.Bool
}

func (c *conn) setActive(flag *atomic.Bool, isActive bool) {
	c.lastActivity.Store(int64(time.Since(c.monitor.created)))
	flag.Store(isActive)
}

func (c *conn) Read(p []byte) (int, error) {
	c.setActive(&c.isReading, true)
	n, err := c.Conn.Read(p)
	c.setActive(&c.isReading, false)
	if err != nil && c.isStalled.Load() {
		err = &net.OpError{Op: "read", Net: c.RemoteAddr().Network(), Addr: c.RemoteAddr(), Err: ErrStalled}
	}
	return n, err
}

// Write is tracked because a driver may read concurrently with a long write.
func (c *conn) Write(p []byte) (int, error) {
	c.setActive(&c.isWriting, true)
	defer c.setActive(&c.isWriting, false)
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.monitor.conns.Delete(c)
	return c.Conn.Close()
}

// SyscallConn lets a driver check an idle connection before it reuses it.
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	if inner, ok := c.Conn.(syscall.Conn); ok {
		return inner.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}
