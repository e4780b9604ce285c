package redis

import (
	"context"
	"time"
)

// clockSample relates a server's clock to this process's monotonic clock.
type clockSample struct {
	serverTime time.Time
	receivedAt time.Time
}

func newClockSample(serverTime time.Time) *clockSample {
	return &clockSample{serverTime: serverTime, receivedAt: time.Now()}
}

// computeDeadline returns, in the server's Unix milliseconds, when the caller stops waiting
// for a reply: at ctx's deadline or after timeout, whichever is first. It is early by the
// latency of the sampled reply, and never late.
func (s *clockSample) computeDeadline(ctx context.Context, timeout time.Duration) int64 {
	deadline := time.Now().Add(timeout)
	if contextDeadline, ok := ctx.Deadline(); ok && contextDeadline.Before(deadline) {
		deadline = contextDeadline
	}
	return s.serverTime.Add(deadline.Sub(s.receivedAt)).UnixMilli()
}
