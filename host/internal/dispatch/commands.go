package dispatch

import (
	"context"
	"time"

	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/control"
)

// A cancel takes at most two seconds: commandPollInterval, cancelGrace, and the kill.
const (
	commandPollInterval = 500 * time.Millisecond
	cancelGrace         = time.Second
	withdrawTimeout     = 2 * time.Second
)

// pollCommands applies operators' pauses and cancels to queues that share one state backend.
func pollCommands(ctx context.Context, queues []*queue) {
	health.Repeat(ctx, func() (time.Duration, error) {
		return commandPollInterval, queues[0].stateBackend.Call(ctx, health.CallTimeout, func(ctx context.Context) error {
			commands, err := control.Read(ctx, queues[0].state)
			if err == nil {
				for _, q := range queues {
					q.applyCommands(commands[q.Config.Name])
				}
			}
			return err
		})
	})
}

func (q *queue) applyCommands(commands control.QueueOrders) {
	if previous := q.commands.Swap(&commands); previous == nil || previous.Paused != commands.Paused {
		if commands.Paused {
			q.shared.Logger.Info("queue paused", "queue", q.Config.Name)
		} else if previous != nil {
			q.shared.Logger.Info("queue resumed", "queue", q.Config.Name)
		}
		q.executor.Wakeup.Notify()
	}
	if len(commands.Cancels) == 0 {
		return
	}
	for id, holder := range q.leases.Holders() {
		if _, listed := commands.Cancels[id]; listed {
			holder.(*execution).abortIfCancelled(&commands)
		}
	}
}

func (e *execution) abortIfCancelled(commands *control.QueueOrders) {
	e.mu.Lock()
	isCancelled := commands.Cancelled(e.lease.ID, &e.body, &e.status)
	e.mu.Unlock()
	if executor := e.queue.executor; isCancelled {
		executor.Pool.Abort(&e.task, min(executor.Config.KillGrace, cancelGrace))
	}
}

// withdrawCancel removes a command that has been carried out. If that fails the command
// expires, and until then applies to no other job.
func (q *queue) withdrawCancel(id string) {
	q.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
		defer cancel()
		_ = control.Withdraw(ctx, q.state, q.Config.Name, id)
	})
}
