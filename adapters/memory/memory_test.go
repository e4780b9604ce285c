package memory_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
)

func open(t *testing.T, url string) (adapters.Backend, adapters.Queue) {
	t.Helper()
	backend, err := adapters.Open([]adapters.Driver{memory.Driver()}, adapters.Options{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { backend.Close() })
	queue, err := backend.Queue(adapters.QueueOptions{Name: "mail"})
	if err != nil {
		t.Fatal(err)
	}
	return backend, queue
}

func push(t *testing.T, queue adapters.Queue, delay time.Duration) {
	t.Helper()
	if errs, err := queue.Push(t.Context(), []adapters.Push{{ID: "a", Body: []byte("x"), Delay: delay}}); errs != nil || err != nil {
		t.Fatal(errs, err)
	}
}

func TestNamedStoreIsSharedWhileAnyBackendIsOpen(t *testing.T) {
	wantReady := func(url string, want int64) {
		t.Helper()
		backend, queue := open(t, url)
		defer backend.Close()
		if counts, err := queue.Count(t.Context()); err != nil || counts.Ready != want {
			t.Errorf("%s has %d ready jobs (%v), want %d", url, counts.Ready, err, want)
		}
	}
	first, queue := open(t, "memory:shared")
	second, _ := open(t, "memory:shared")
	push(t, queue, 0)
	first.Close()
	first.Close()
	wantReady("memory:shared", 1)
	wantReady("memory:other", 0)
	second.Close()
	wantReady("memory:shared", 0)

	_, private := open(t, "memory:")
	push(t, private, 0)
	wantReady("memory:", 0)
}

func TestFollowsASimulatedClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, queue := open(t, "memory:")
		go queue.Watch(t.Context(), func() {})
		push(t, queue, time.Hour)
		for lapses, wait := range []time.Duration{time.Hour, time.Minute} {
			claim := adapters.Claim{Max: 1, Lease: time.Minute}
			if batch, err := queue.Claim(t.Context(), claim); err != nil || batch.Next != wait {
				t.Fatalf("claim = %+v, %v; want a job in %s", batch, err, wait)
			}
			time.Sleep(wait)
			batch, err := queue.Claim(t.Context(), claim)
			if err != nil || len(batch.Deliveries) != 1 || batch.Deliveries[0].Lapses != lapses {
				t.Fatalf("claim = %+v, %v; want the job with %d lapses", batch, err, lapses)
			}
		}
	})
}
