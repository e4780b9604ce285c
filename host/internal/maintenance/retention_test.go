package maintenance

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/host/internal/health"
	"github.com/hostler-dev/hostler/internal/testing/fakelink"
)

func finishJobs(t *testing.T, queue adapters.Queue, batchCount int, change adapters.Change) {
	for range batchCount {
		batch, err := queue.Claim(t.Context(), adapters.Claim{Max: adapters.MaxBatch, Lease: time.Minute})
		var changes []adapters.Change
		for _, d := range batch.Deliveries {
			change.Receipt = d.Receipt
			changes = append(changes, change)
		}
		if _, settleErr := queue.Settle(t.Context(), changes); err != nil || settleErr != nil {
			t.Fatal(err, settleErr)
		}
	}
}

func TestFinishedJobsAreDeletedWhenTheirRetentionEnds(t *testing.T) {
	for keepDead, expectedDead := range map[time.Duration]int64{0: 1000, 2 * time.Hour: 0} {
		synctest.Test(t, func(t *testing.T) {
			var link fakelink.Link
			queue := fakelink.NewQueue(t, 4001)
			finishJobs(t, queue, 3, adapters.Change{Action: adapters.Done, Delay: time.Hour})
			finishJobs(t, queue, 1, adapters.Change{Action: adapters.Dead})
			backend := (&health.Monitor{Emit: func(event.Event) {}}).Backend("main")
			fakelink.RunInBackground(t, func(ctx context.Context) {
				RunRetention(ctx, &config.Queue{KeepDead: keepDead}, link.Wrap(queue), backend)
			})
			expectCounts := func(after time.Duration, done, dead int64) {
				t.Helper()
				time.Sleep(after)
				if counts := fakelink.Count(t, queue); counts.Done != done || counts.Dead != dead || counts.Ready != 1 {
					t.Fatalf("keep_dead %s: got %+v, expected %d done and %d dead", keepDead, counts, done, dead)
				}
			}
			expectCounts(time.Hour-time.Second, 3000, 1000)
			link.SetMode(fakelink.Refusing)
			expectCounts(time.Minute, 3000, 1000)
			link.SetMode(fakelink.Up)
			expectCounts(time.Second, 0, 1000)
			expectCounts(time.Hour, 0, expectedDead)
		})
	}
}
