// Package backoff computes exponential retry delays.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"
)

// Policy doubles a delay from Initial up to Max.
type Policy struct {
	Initial, Max time.Duration
	// Jitter moves each delay by up to this fraction of it, in either direction.
	Jitter float64
}

// Delay returns the delay after the given failed attempt, counted from 1.
func (p Policy) Delay(attempt int) time.Duration {
	return AddJitter(Grow(p.Initial, p.Max, 2, attempt), p.Jitter, rand.Float64())
}

// Grow multiplies initial by factor once for each attempt after the first, up to limit.
func Grow(initial, limit time.Duration, factor float64, attempt int) time.Duration {
	if initial <= 0 {
		return 0
	}
	return time.Duration(min(float64(initial)*math.Pow(factor, float64(max(attempt, 1)-1)), float64(limit)))
}

// AddJitter moves delay by up to fraction of it, in either direction. random is in [0, 1).
func AddJitter(delay time.Duration, fraction, random float64) time.Duration {
	return time.Duration(float64(delay) * (1 + fraction*(2*random-1)))
}
