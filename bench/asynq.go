package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
)

var asynqConcurrencies = []int{8, 16, 32, 50}

// asynqFill enqueues from many goroutines, since asynq has no call for a batch.
func asynqFill(t *trial) (asynq.RedisClientOpt, error) {
	server, err := t.owned.launch(onRedis.server)
	if err != nil {
		return asynq.RedisClientOpt{}, err
	}
	// No goroutine should have to wait for a connection.
	redis := asynq.RedisClientOpt{Addr: server.Addr(), PoolSize: 2 * producers}
	client := asynq.NewClient(redis)
	defer client.Close()
	task := asynq.NewTask("job", payload)
	return redis, t.rate(enqueueFigure, func() error {
		return t.each(producers, func(int) error {
			_, err := client.Enqueue(task)
			return err
		})
	})
}

func asynqEnqueue(t *trial) error {
	_, err := asynqFill(t)
	return err
}

func asynqNoOp(t *trial) error { return asynqDrain(t, func([]byte) error { return nil }) }

func asynqPosting(t *trial, url string) error {
	return asynqDrain(t, func(body []byte) error {
		_, err := t.call(url, "", body)
		return err
	})
}

func asynqDrain(t *trial, work func(payload []byte) error) error {
	redis, err := asynqFill(t)
	if err != nil {
		return err
	}
	inspector := asynq.NewInspector(redis)
	defer inspector.Close()
	server := asynq.NewServer(redis, asynq.Config{Concurrency: t.concurrency, LogLevel: asynq.WarnLevel, TaskCheckInterval: 10 * time.Millisecond})
	defer server.Shutdown()

	var ran atomic.Int64
	return t.rate(drainFigure, func() error {
		err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
			defer ran.Add(1)
			return work(task.Payload())
		}))
		if err != nil {
			return err
		}
		return t.finished(&ran, func() (bool, error) {
			queue, err := inspector.GetQueueInfo("default")
			if err != nil {
				return false, err
			}
			if queue.FailedTotal > 0 {
				return false, fmt.Errorf("%d jobs failed", queue.FailedTotal)
			}
			return queue.Size == 0 && queue.ProcessedTotal == t.n, nil
		})
	})
}
