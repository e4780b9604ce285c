package beanstalkd

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// reservation is a broker.Handle. It is good only on its own connection: on another,
// after a restart, its id may be some other job's.
type reservation struct {
	conn     *conn
	id       uint64
	priority uint32
	ttr      time.Duration
	parts    []uint64

	// conn.mu guards these.
	lapsed   time.Time // by when the TTR has surely run out
	released bool
}

func (r *reservation) Broken() context.Context { return r.conn.ctx }

// hold notes that the server granted or renewed r before now.
func (r *reservation) hold(now time.Time) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	r.conn.held[r.id], r.lapsed, r.released = r, now.Add(r.ttr+time.Second), false
	if !r.conn.nudging {
		r.conn.nudging = true
		time.AfterFunc(nudgeEvery, r.conn.nudge)
	}
}

const nudgeEvery = time.Second

// nudge sends a harmless command while jobs are held. If beanstalkd 1.12 looks at a TTR
// in the very microsecond in which it ends, as an idle server often does, it does not
// look again until the connection's next command.
func (c *conn) nudge() {
	c.holdsJobs() // forgets those that have lapsed
	if _ = c.execute(c.ctx, func() error { return c.client.Touch(unusedJobID) }); c.broken() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nudging = len(c.held) > 0; c.nudging {
		time.AfterFunc(nudgeEvery, c.nudge)
	}
}

func (r *reservation) drop(released bool) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if r.conn.held[r.id] == r {
		delete(r.conn.held, r.id)
	}
	r.released = released
}

// state says whether r is its job's latest reservation here, or else was released.
func (r *reservation) state() (current, released bool) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	return r.conn.held[r.id] == r, r.released
}

func (c *conn) holdsJobs() bool {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.held, func(_ uint64, r *reservation) bool { return now.After(r.lapsed) })
	return len(c.held) > 0 || c.inspecting.Load() > 0
}

func (t *tube) Touch(ctx context.Context, handles []broker.Handle, _ time.Duration) (adapters.Errors, error) {
	return applyCommands(ctx, handles, func(r *reservation) *reservationCommand {
		switch current, released := r.state(); {
		case current:
			return &touchCommand
		case released:
			return &reserveAgainCommand
		}
		return nil
	})
}

func (t *tube) Return(ctx context.Context, handles []broker.Handle) (adapters.Errors, error) {
	return applyCommands(ctx, handles, releaseCommand.selectIfCurrent)
}

func (t *tube) Delete(ctx context.Context, handles []broker.Handle) (adapters.Errors, error) {
	return applyCommands(ctx, handles, deleteCommand.selectIfCurrent)
}

// reservationCommand is a command on one reserved job, and what to record when it succeeds.
type reservationCommand struct {
	send      func(*reservation) error
	onSuccess func(context.Context, *reservation)
}

var (
	touchCommand = reservationCommand{
		send: func(r *reservation) error { return r.conn.client.Touch(r.id) },
		onSuccess: func(_ context.Context, r *reservation) {
			if current, _ := r.state(); current {
				r.hold(time.Now())
			}
		},
	}
	reserveAgainCommand = reservationCommand{
		send: func(r *reservation) error {
			_, err := r.conn.client.ReserveJob(r.id)
			return err
		},
		onSuccess: func(_ context.Context, r *reservation) { r.hold(time.Now()) },
	}
	releaseCommand = reservationCommand{
		send:      func(r *reservation) error { return r.conn.client.Release(r.id, r.priority, 0) },
		onSuccess: func(_ context.Context, r *reservation) { r.drop(true) },
	}
	deleteCommand = reservationCommand{
		send: func(r *reservation) error { return r.conn.client.Delete(r.id) },
		onSuccess: func(ctx context.Context, r *reservation) {
			if r.parts != nil { // a part that is left behind only wastes space
				_, _ = r.conn.pipeline(ctx, len(r.parts), func(i int) error { return r.conn.client.Delete(r.parts[i]) })
			}
			r.drop(false)
		},
	}
)

func (c *reservationCommand) selectIfCurrent(r *reservation) *reservationCommand {
	if current, _ := r.state(); current {
		return c
	}
	return nil
}

// applyCommands sends the command that selectCommand returns for each reservation, in one
// batch per connection. A reservation is stale if it gets no command, if the server does not
// know it, or if its connection is closed.
func applyCommands(ctx context.Context, handles []broker.Handle, selectCommand func(*reservation) *reservationCommand) (errs adapters.Errors, err error) {
	type selection struct {
		index       int
		reservation *reservation
		command     *reservationCommand
	}
	byConn := map[*conn][]selection{}
	for i, handle := range handles {
		r := handle.(*reservation)
		if command := selectCommand(r); command != nil {
			byConn[r.conn] = append(byConn[r.conn], selection{i, r, command})
		} else {
			errs.Set(i, len(handles), adapters.ErrStale)
		}
	}
	for c, selected := range byConn {
		commandErrs, err := c.pipeline(ctx, len(selected), func(i int) error { return selected[i].command.send(selected[i].reservation) })
		if err != nil && !c.broken() {
			return nil, err
		}
		for i, s := range selected {
			switch {
			case err != nil || errors.Is(commandErrs[i], beanstalk.ErrNotFound):
				s.reservation.drop(false)
				errs.Set(s.index, len(handles), adapters.ErrStale)
			case commandErrs[i] != nil:
				errs.Set(s.index, len(handles), commandErrs[i])
			default:
				s.command.onSuccess(ctx, s.reservation)
			}
		}
	}
	return errs, nil
}
