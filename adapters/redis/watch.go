package redis

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/adapters/internal/watch"
	"github.com/hostler-dev/hostler/internal/clock"
)

const (
	// silence is how long the subscription may be quiet before it is probed, and
	// then before it is given up.
	silence = 5 * time.Second
	// resubscribeAfter also paces a user who may not subscribe, whose watchers are
	// woken at each refusal.
	resubscribeAfter = 500 * time.Millisecond
)

// watchers shares one subscription among all Watch calls. A script publishes the
// base of its queue's keys on the prefix's one channel.
type watchers struct {
	watch.Set
	listening sync.Once
}

func (q *queue) Watch(ctx context.Context, wake func()) {
	defer q.watch.Add(q.keys.base, wake)()
	q.watch.listening.Do(func() { q.spawn(q.listen) })
	select {
	case <-ctx.Done():
	case <-q.closed.Done():
	}
}

// listen keeps the subscription up until the backend is closed.
func (b *backend) listen() {
	for {
		if err := b.subscribe(); goredis.IsPermissionError(err) {
			b.watch.WakeAll()
		}
		if !clock.Sleep(b.closed, resubscribeAfter) {
			return
		}
	}
}

// subscribe passes messages on until the connection fails.
func (b *backend) subscribe() error {
	subscription := b.client().Subscribe(b.closed, b.prefix+":wake")
	defer subscription.Close()
	defer context.AfterFunc(b.closed, func() { _ = subscription.Close() })()
	for probed := false; ; {
		received, err := subscription.ReceiveTimeout(b.closed, silence)
		if probed = !probed && errors.Is(err, os.ErrDeadlineExceeded); probed {
			err = subscription.Ping(b.closed)
		}
		if err != nil {
			return err
		}
		switch message := received.(type) {
		case *goredis.Subscription:
			b.watch.WakeAll()
		case *goredis.Message:
			b.watch.Wake(message.Payload)
		}
	}
}
