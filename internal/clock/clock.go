// Package clock waits, and converts times to and from their stored form.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d or for the end of ctx, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

// WithGracePeriod returns a context that ends gracePeriod after ctx does, for a call whose
// outcome would be unknown if it were interrupted.
func WithGracePeriod(ctx context.Context, gracePeriod time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(extended, gracePeriod)
		cancel()
	})
	return extended, func() {
		stop()
		cancel()
	}
}

// Millis returns Unix milliseconds, or 0 for the zero time.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// FromMillis undoes [Millis], in UTC.
func FromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// CeilMillis rounds up, so that nothing happens early and a duration that is set
// never reads back as unset.
func CeilMillis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
