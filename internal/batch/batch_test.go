package batch

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestBatchesKeepTheOrderAndAreAsLargeAsTheLimitAllows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := Limit{Count: rapid.IntRange(1, 5).Draw(t, "count"), Bytes: rapid.IntRange(1, 20).Draw(t, "bytes")}
		sizes := rapid.SliceOf(rapid.IntRange(0, 30)).Draw(t, "sizes")
		queue := NewQueue(limit, func(size *int) int { return *size })
		for _, size := range sizes {
			queue.Add(size)
		}
		queue.Requeue(queue.Take(nil))
		for remaining := sizes; len(remaining) > 0; {
			taken, totalBytes := queue.Take(nil), 0
			for _, size := range taken {
				totalBytes += size
			}
			if len(taken) == 0 || !slices.Equal(taken, remaining[:len(taken)]) || len(taken) > limit.Count || len(taken) > 1 && totalBytes > limit.Bytes {
				t.Fatalf("took %v from %v", taken, remaining)
			}
			if remaining = remaining[len(taken):]; len(remaining) > 0 && len(taken) < limit.Count && totalBytes+remaining[0] <= limit.Bytes {
				t.Fatalf("%v had room for %d", taken, remaining[0])
			}
		}
	})
}

func TestNextWaitsForAnItemOrForItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		queue, start := NewQueue[int](Limit{}, nil), time.Now()
		queue.AddAfter(7, time.Second)
		if items := queue.Next(ctx, nil); !slices.Equal(items, []int{7}) || time.Since(start) != time.Second {
			t.Errorf("got %v after %s", items, time.Since(start))
		}
		if items := queue.Next(ctx, nil); items != nil {
			t.Errorf("got %v after the context ended", items)
		}
	})
}
