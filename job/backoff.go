package job

import (
	"cmp"
	"time"

	"github.com/hostler-dev/hostler/internal/backoff"
)

// Backoff says how long a failed job waits before its next attempt.
type Backoff struct {
	// Initial is the first wait. Each later one is Factor times longer, up to Max.
	Initial time.Duration
	Factor  float64
	Max     time.Duration
	// Jitter moves each wait by up to this fraction of it, either way.
	Jitter float64
	// Delays, if set, replaces Initial, Factor and Max. The last one repeats.
	Delays []time.Duration
}

// DefaultBackoff is what a queue uses unless it says otherwise.
func DefaultBackoff() Backoff {
	return Backoff{Initial: time.Second, Factor: 2, Max: 5 * time.Minute, Jitter: 0.2}
}

// Delay returns the wait after the given failed attempt, counted from 1.
// random is a uniform draw from [0, 1). A Factor of zero means 1, and a Max of
// zero means [MaxDuration].
func (b Backoff) Delay(attempt int, random float64) time.Duration {
	var delay time.Duration
	if len(b.Delays) > 0 {
		delay = b.Delays[min(max(attempt, 1), len(b.Delays))-1]
	} else {
		delay = backoff.Grow(b.Initial, cmp.Or(b.Max, MaxDuration), max(b.Factor, 1), attempt)
	}
	return backoff.AddJitter(delay, b.Jitter, random)
}

// Validate returns a [*FieldError] for the first value that makes no sense.
func (b Backoff) Validate() error {
	switch {
	case len(b.Delays) > MaxBackoffDelays:
		return invalid("backoff", "has %d delays; the limit is %d", len(b.Delays), MaxBackoffDelays)
	case b.Factor != 0 && !(b.Factor >= 1 && b.Factor <= maxFactor):
		return invalid("backoff", "factor must be between 1 and %d", maxFactor)
	case !(b.Jitter >= 0 && b.Jitter <= 1):
		return invalid("backoff", "jitter must be between 0 and 1")
	case b.Max != 0 && b.Max < b.Initial:
		return invalid("backoff", "max (%s) is less than initial (%s)", b.Max, b.Initial)
	}
	for _, d := range append([]time.Duration{b.Initial, b.Max}, b.Delays...) {
		if err := checkDuration("backoff", d); err != nil {
			return err
		}
	}
	return nil
}
