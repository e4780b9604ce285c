package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hostler-dev/hostler/internal/clock"
)

// Notifications only save waiting for the store's poll, so their failures are not reported.
const (
	notifyTimeout = 2 * time.Second
	// notifyEvery bounds the load of a steady stream of pushes. The first is not delayed.
	notifyEvery   = 2 * time.Millisecond
	relistenAfter = time.Second
)

// Notify sends outside the transaction that pushed, because transactions that
// notify commit one at a time across the whole server.
func (d *database) Notify(queue string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unsent[queue] = true
	if !d.sending && !d.closed {
		d.sending = true
		d.sender.Go(d.send)
	}
}

func (d *database) send() {
	for {
		d.mu.Lock()
		queues := slices.Collect(maps.Keys(d.unsent))
		clear(d.unsent)
		d.sending = len(queues) > 0
		d.mu.Unlock()
		if len(queues) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), notifyTimeout)
		_, _ = d.pool.Exec(ctx, "SELECT pg_notify($1, queue) FROM unnest($2::text[]) AS queue", d.channel, queues)
		cancel()
		time.Sleep(notifyEvery)
	}
}

var errPooler = errors.New("the connection goes through a pooler")

func (d *database) Listen(ctx context.Context, wake func(queue string)) {
	for !errors.Is(d.listen(ctx, wake), errPooler) {
		if !clock.Sleep(ctx, relistenAfter) {
			return
		}
	}
}

func (d *database) listen(ctx context.Context, wake func(queue string)) error {
	conn, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// A pooler makes up the process id that it gives its clients. Through one, LISTEN
	// would stay on a server connection and send our notifications to its next user.
	var pid int64
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return err
	}
	if pid != int64(conn.PgConn().PID()) {
		return errPooler
	}
	if _, err := conn.Exec(ctx, "LISTEN "+dialect.Quote(d.channel)); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		wake(notification.Payload)
	}
}
