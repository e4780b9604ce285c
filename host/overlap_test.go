package host_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
)

// overtaking is a store whose claims, once they have chosen, wait for the next to end first.
type overtaking struct {
	adapters.Backend
	ended     chan struct{}
	overtaken *atomic.Int32
}

func (o overtaking) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	q, err := o.Backend.Queue(options)
	return &slowClaims{Queue: q, store: o}, err
}

type slowClaims struct {
	adapters.Queue
	store overtaking
}

func (q *slowClaims) Claim(ctx context.Context, claim adapters.Claim) (adapters.Batch, error) {
	time.Sleep(30 * time.Millisecond) // a slow store makes a host claim many at once
	batch, err := q.Queue.Claim(ctx, claim)
	select {
	case q.store.ended <- struct{}{}:
		return batch, err
	default:
	}
	if claim.Chosen != nil && len(batch.Deliveries) == claim.Max {
		claim.Chosen()
		select {
		case <-q.store.ended:
			q.store.overtaken.Add(1)
			time.Sleep(30 * time.Millisecond)
		case <-time.After(500 * time.Millisecond):
		}
	}
	return batch, err
}

func TestJobsKeepTheirOrderWhenAClaimOvertakesAnother(t *testing.T) {
	var overtaken atomic.Int32
	driver := adapters.Driver{Schemes: memory.Driver().Schemes, Open: func(options adapters.Options) (adapters.Backend, error) {
		b, err := memory.Driver().Open(options)
		return overtaking{Backend: b, ended: make(chan struct{}), overtaken: &overtaken}, err
	}}
	cfg := parseWith(t, driver, "memory:overtaking", "")
	c, err := client.New(cfg.ClientOptions())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	// How many a host claims depends on the machine's pace, so this may take a few rounds.
	for round := 0; overtaken.Load() == 0; round++ {
		if round == 10 {
			t.Fatal("no claim started before the last had ended")
		}
		var jobs []job.Job
		var want, got []string
		for i := range 5000 {
			want = append(want, fmt.Sprintf("%d-%04d", round, i))
			jobs = append(jobs, job.Job{Queue: "greetings", ID: want[i], Payload: []byte("world")})
		}
		c.EnqueueBatch(t.Context(), jobs)
		var released atomic.Bool
		err := host.Run(t.Context(), cfg, host.Options{Drain: true, Logger: hclog.NewNullLogger(), OnEvent: func(e event.Event) {
			switch e.Kind {
			case event.JobStarted:
				got = append(got, e.JobID)
			case event.JobReleased:
				released.Store(true)
			}
		}})
		if err == nil && released.Load() {
			// The machine stalled, and later jobs passed those whose prefetch timed out.
			overtaken.Store(0)
			continue
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%d of %d jobs started, in order: %t; error %v", len(got), len(want), slices.IsSorted(got), err)
		}
	}
}
