package beanstalkd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	stallCheckInterval = 500 * time.Millisecond
	// probeAfter is the silence after which the server is probed. It exceeds a reserve's longest wait.
	probeAfter = 1500 * time.Millisecond
	// probeTimeout bounds the probe, and then the wait for the silent connection to catch up.
	probeTimeout = time.Second
	// stallTimeout is the silence after which a connection is closed even if no probe succeeded.
	stallTimeout = time.Minute
	// minUploadRate, in bytes per second, extends both limits while a large job is being sent.
	minUploadRate = 128 << 10
)

// waitForStall returns when the connection is closed, or should be because it gets no replies.
//
// Closing it ends its leases, which would survive a pause of the server or the network.
// So it is given up early only if the server answers on a new connection and not on this one.
func (c *conn) waitForStall(address string) error {
	t := c.transport
	lastCount, lastProgress := t.progressCount.Load(), time.Now()
	isSilent := func() bool { return t.outstandingReplies.Load() > 0 && t.progressCount.Load() == lastCount }
	for clock.Sleep(c.ctx, stallCheckInterval) {
		if !isSilent() {
			lastCount, lastProgress = t.progressCount.Load(), time.Now()
			continue
		}
		uploadTime := time.Duration(t.largestWrite.Load()) * time.Second / minUploadRate
		switch silence := time.Since(lastProgress) - uploadTime; {
		case silence >= stallTimeout:
			return fmt.Errorf("no reply within %s", stallTimeout)
		case silence >= probeAfter && probeServer(c.ctx, address) == nil && clock.Sleep(c.ctx, probeTimeout) && isSilent():
			return fmt.Errorf("no reply for %s, although the server answers on a new connection", time.Since(lastProgress).Round(time.Second))
		}
	}
	return net.ErrClosed
}

// probeServer sends one command on a connection of its own.
func probeServer(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if err := beanstalk.NewConn(socket).Touch(unusedJobID); !errors.Is(err, beanstalk.ErrNotFound) {
		return err
	}
	return nil
}
