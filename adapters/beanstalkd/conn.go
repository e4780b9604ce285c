package beanstalkd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/hostler-dev/hostler/adapters"
)

// conn pipelines batches of go-beanstalk calls over one connection. Each call blocks until
// its reply, so each runs in a goroutine, started once the previous call has been written.
//
// Batches that are waiting together form a round, and a round starts only after the previous
// one has all its replies. Replies carry no request id, so if bytes were lost, overlapping
// rounds would take a later put's reply as the acknowledgement of an earlier one.
type conn struct {
	client    *beanstalk.Conn
	transport *transport
	batches   chan *commandBatch
	// workers belongs to executeRounds.
	workers workerPool
	// ctx ends, with the cause, when the connection does.
	ctx    context.Context
	cancel context.CancelCauseFunc
	info   serverInfo
	// inspecting counts the claims whose jobs are reserved here and not yet in held.
	inspecting atomic.Int32

	mu sync.Mutex
	// held has the latest reservation of each job that is reserved here.
	held    map[uint64]*reservation
	nudging bool
}

type commandBatch struct {
	command func(index int) error
	errs    []error
	done    chan struct{}
}

// commandErrors are the replies that fail one command and leave the connection usable.
var commandErrors = []error{
	beanstalk.ErrNotFound, beanstalk.ErrTimeout, beanstalk.ErrDeadline,
	beanstalk.ErrDraining, beanstalk.ErrJobTooBig, beanstalk.ErrOOM, beanstalk.ErrBuried,
}

// newConn starts the connection's goroutines in running. It closes when parent ends.
func newConn(parent context.Context, socket net.Conn, running *sync.WaitGroup) *conn {
	c := &conn{batches: make(chan *commandBatch), held: map[uint64]*reservation{}}
	c.ctx, c.cancel = context.WithCancelCause(parent)
	c.transport = newTransport(socket, c.close)
	c.client = beanstalk.NewConn(c.transport)
	running.Go(c.executeRounds)
	running.Go(func() { c.close(c.transport.copyReplies()) })
	running.Go(func() { c.close(c.waitForStall(socket.RemoteAddr().String())) })
	return c
}

func (c *conn) close(cause error) {
	c.cancel(fmt.Errorf("lost the connection to beanstalkd: %w", cause))
	c.transport.Close()
}

func (c *conn) broken() bool { return c.ctx.Err() != nil }

// pipeline sends command(0) to command(count-1) in that order, and returns their errors,
// each nil or one of commandErrors. command must make exactly one call on c.client.
//
// If ctx ends first the connection stays open, since closing it would end every lease that
// it holds. The commands may then still run, so the caller must not read what they write.
func (c *conn) pipeline(ctx context.Context, count int, command func(index int) error) ([]error, error) {
	if err := ctx.Err(); err != nil || count == 0 {
		return nil, err
	}
	batch := &commandBatch{command: command, errs: make([]error, count), done: make(chan struct{})}
	for batches := c.batches; ; batches = nil {
		select {
		case batches <- batch:
		case <-batch.done:
			return batch.errs, nil
		case <-c.ctx.Done():
			return nil, context.Cause(c.ctx)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// execute is pipeline for one command.
func (c *conn) execute(ctx context.Context, command func() error) error {
	errs, err := c.pipeline(ctx, 1, func(int) error { return command() })
	if err != nil {
		return err
	}
	return errs[0]
}

func (c *conn) executeRounds() {
	defer c.workers.stop()
	var sequence uint64
	for {
		round, commandCount := c.collectRound()
		if round == nil {
			return
		}
		c.transport.beginRound(commandCount)
		var commands sync.WaitGroup
		commands.Add(commandCount)
		for _, batch := range round {
			for index := range batch.errs {
				sequence++
				commandSequence := sequence
				c.transport.writingCommand.Store(commandSequence)
				c.workers.start(func() {
					defer commands.Done()
					batch.errs[index] = c.runCommand(batch.command, index)
					c.transport.outstandingReplies.Add(-1)
					c.transport.markWritten(commandSequence)
				})
				<-c.transport.commandWritten
			}
		}
		c.transport.flush()
		if commands.Wait(); c.broken() {
			return
		}
		for _, batch := range round {
			close(batch.done)
		}
	}
}

// collectRound waits for a batch and adds those that are waiting too. It returns nil once
// the connection is closed.
func (c *conn) collectRound() (round []*commandBatch, commandCount int) {
	const workerIdleTimeout = 500 * time.Millisecond
	for idle := time.After(workerIdleTimeout); round == nil; {
		select {
		case batch := <-c.batches:
			round, commandCount = []*commandBatch{batch}, len(batch.errs)
		case <-idle:
			c.workers.stop()
		case <-c.ctx.Done():
			return nil, 0
		}
	}
	for commandCount < adapters.MaxBatch {
		select {
		case batch := <-c.batches:
			round, commandCount = append(round, batch), commandCount+len(batch.errs)
		default:
			return round, commandCount
		}
	}
	return round, commandCount
}

// runCommand closes the connection after any error that may leave replies out of step with commands.
func (c *conn) runCommand(command func(index int) error, index int) error {
	defer func() {
		// go-beanstalk panics on a reply whose body size is negative.
		if cause := recover(); cause != nil {
			c.close(fmt.Errorf("malformed reply: %v", cause))
		}
	}()
	err := command(index)
	if err != nil && !slices.ContainsFunc(commandErrors, func(target error) bool { return errors.Is(err, target) }) {
		c.close(err)
	}
	return err
}
