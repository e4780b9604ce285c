package limiter

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/host/config"
)

// rateSteps is how many timestamps a period is divided into. It bounds the state's
// size, and the rounding costs a saturated queue about 2% of its rate.
const rateSteps = 100

// limiterState is the fleet's use of one queue's limits, stored as JSON under
// limit/QUEUE. Times are Unix milliseconds on the store's clock.
type limiterState struct {
	// Permits says how many jobs each host may have running.
	Permits map[string]permits `json:"permits,omitempty"`
	// Starts holds the starts granted recently. Counting them over a sliding period,
	// unlike a token bucket, never lets a period exceed the rate.
	Starts []starts `json:"starts,omitempty"`
}

type permits struct {
	Count int   `json:"count"`
	Until int64 `json:"until"`
}

type starts struct {
	Count int `json:"count"`
	// By is the latest time at which they can happen.
	By int64 `json:"by"`
	// Period is that of the host that was granted them. They are kept for so long, even
	// by a host whose rate has a shorter one.
	Period int64 `json:"period,omitzero"`
}

// removeExpired drops the permits of silent hosts, and old starts. It returns how long
// the remaining starts must be kept.
func (s *limiterState) removeExpired(now int64, rate config.Rate) time.Duration {
	maps.DeleteFunc(s.Permits, func(_ string, p permits) bool { return p.Until <= now })
	retention := rate.Per.Milliseconds()
	s.Starts = slices.DeleteFunc(s.Starts, func(entry starts) bool {
		remaining := entry.By + cmp.Or(entry.Period, rate.Per.Milliseconds()) - now
		retention = max(retention, remaining)
		return entry.Count <= 0 || remaining <= 0
	})
	return time.Duration(retention) * time.Millisecond
}

// countAvailablePermits returns how many permits holder may have in all.
func (s *limiterState) countAvailablePermits(holder string, concurrency int) int {
	for other, p := range s.Permits {
		if other != holder {
			concurrency -= p.Count
		}
	}
	return max(concurrency, 0)
}

func (s *limiterState) setPermits(holder string, count int, until int64) {
	delete(s.Permits, holder)
	if count > 0 {
		if s.Permits == nil {
			s.Permits = map[string]permits{}
		}
		s.Permits[holder] = permits{Count: count, Until: until}
	}
}

// countAvailableStarts returns how many more jobs may start or, if none, how long until one may.
func (s *limiterState) countAvailableStarts(now int64, rate config.Rate) (int, time.Duration) {
	available, delay := rate.Count, 2*rate.Per
	for _, entry := range s.Starts {
		if remaining := time.Duration(entry.By-now)*time.Millisecond + rate.Per; remaining > 0 {
			available, delay = available-entry.Count, min(delay, remaining)
		}
	}
	if available > 0 {
		return available, 0
	}
	return 0, delay
}

// addStarts records count starts that will have happened by the given time.
func (s *limiterState) addStarts(count int, by int64, rate config.Rate) starts {
	step := max(rate.Per.Milliseconds()/rateSteps, 1)
	added := starts{Count: count, By: (by/step + 1) * step, Period: rate.Per.Milliseconds()}
	if !s.adjustStarts(added, count) {
		s.Starts = append(s.Starts, added)
	}
	return added
}

// adjustStarts adds delta to the entry with the time and period of match, if there is one.
func (s *limiterState) adjustStarts(match starts, delta int) bool {
	index := slices.IndexFunc(s.Starts, func(entry starts) bool { return entry.By == match.By && entry.Period == match.Period })
	if index >= 0 {
		s.Starts[index].Count += delta
	}
	return index >= 0
}
