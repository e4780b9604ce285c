package job_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/job"
)

func TestBackoffDelay(t *testing.T) {
	list := job.Backoff{Initial: time.Hour, Delays: []time.Duration{time.Second, time.Minute}}
	for _, test := range []struct {
		backoff job.Backoff
		attempt int
		random  float64
		want    time.Duration
	}{
		{job.DefaultBackoff(), 1, 0.5, time.Second},
		{job.DefaultBackoff(), 0, 0.5, time.Second},
		{job.DefaultBackoff(), 4, 0.5, 8 * time.Second},
		{job.DefaultBackoff(), 1, 0, 800 * time.Millisecond},
		{job.DefaultBackoff(), math.MaxInt32, 0.5, 5 * time.Minute},
		{job.Backoff{Initial: time.Second}, 9, 0, time.Second},
		{job.Backoff{Initial: time.Second, Factor: 1000}, 1000, 0, job.MaxDuration},
		{job.Backoff{Factor: 2}, 5000, 0, 0},
		{list, 1, 0, time.Second},
		{list, 7, 0, time.Minute},
	} {
		if got := test.backoff.Delay(test.attempt, test.random); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestBackoffGrowsAndStaysWithinItsJitter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		b := job.Backoff{Initial: time.Duration(random.Int64N(1e12)), Factor: 1 + 9*random.Float64(), Jitter: random.Float64()}
		b.Max = b.Initial * time.Duration(random.IntN(100))
		attempt := 1 + random.IntN(1<<random.IntN(12))
		middle, got := b.Delay(attempt, 0.5), b.Delay(attempt, random.Float64())
		if b.Validate() != nil || middle < b.Initial || b.Max > 0 && middle > b.Max || b.Delay(attempt+1, 0.5) < middle ||
			math.Abs(float64(got-middle)) > float64(middle)*b.Jitter+100 {
			t.Fatalf("%+v at attempt %d: %s, and %s with jitter", b, attempt, middle, got)
		}
	}
}
