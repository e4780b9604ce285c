package client

import (
	"context"
	"errors"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/job"
)

// Wait returns a job once it is done or dead. A job that succeeds is there to be
// found only while it is kept, so set its Keep; otherwise Wait gives [ErrNotFound].
//
// It polls, ever less often. A backend that has answered once may then fail for as
// long as ctx allows.
func (c *Client) Wait(ctx context.Context, queue, id string) (job.Info, error) {
	const initialInterval, maxInterval, growthFactor = time.Millisecond, 500 * time.Millisecond, 1.25
	q, err := c.queue(queue)
	if err != nil {
		return job.Info{}, err
	}
	if err := q.checkListable(job.Done); err != nil {
		return job.Info{}, err
	}
	answered := false
	for attempt := 1; ; attempt++ {
		info, err := c.Job(ctx, queue, id)
		switch {
		case err == nil && info.State.Final():
			return info, nil
		case err == nil || errors.Is(err, errors.ErrUnsupported):
			answered = true
		case !answered || errors.Is(err, ErrNotFound) || errors.Is(err, adapters.ErrFormat):
			return job.Info{}, err
		}
		if !clock.Sleep(ctx, backoff.Grow(initialInterval, maxInterval, growthFactor, attempt)) {
			return job.Info{}, ctx.Err()
		}
	}
}
