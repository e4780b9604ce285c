package adaptertest_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/adaptertest"
	"github.com/hostler-dev/hostler/adapters/memory"
)

// fault changes what goes into, or comes out of, a sound adapter.
type fault struct {
	// caughtBy names the checks that must each fail.
	caughtBy []string
	push     func(*adapters.Push)
	claim    func(*adapters.Claim)
	delivery func(adapters.Queue, *adapters.Delivery)
	change   func(adapters.Queue, *adapters.Change)
	query    func(*adapters.Query)
	swap     func(*adapters.Swap)
	noExtend bool
}

const model = "RandomOperationsMatchAModel"

var faults = map[string]fault{
	"ids lose their case": {
		caughtBy: []string{"IDsAreComparedByteForByte"},
		push:     func(p *adapters.Push) { p.ID = strings.ToLower(p.ID) },
	},
	"bodies are kept as text": {
		caughtBy: []string{"BodiesComeBackByteForByte", "BodiesAreOpaque"},
		push:     func(p *adapters.Push) { p.Body = bytes.ToValidUTF8(p.Body, nil) },
	},
	"unique keys are ignored": {
		caughtBy: []string{"UniqueKeyIsHeldWhileUnfinished", "OneOfManyPushersWins", model},
		push:     func(p *adapters.Push) { p.Unique = "" },
	},
	"priority is upside down": {
		caughtBy: []string{"HighestPriorityIsClaimedFirst", model},
		push:     func(p *adapters.Push) { p.Priority = -p.Priority },
	},
	"delays are ignored": {
		caughtBy: []string{"DelayedJobWaits", model},
		push:     func(p *adapters.Push) { p.Delay = 0 },
	},
	"LIFO is ignored": {
		caughtBy: []string{"NewestIsClaimedFirstUnderLIFO", model},
		claim:    func(c *adapters.Claim) { c.LIFO = false },
	},
	"MaxBytes is ignored": {
		caughtBy: []string{"ClaimStopsPastMaxBytes"},
		claim:    func(c *adapters.Claim) { c.MaxBytes = 0 },
	},
	"lapses are not counted": {
		caughtBy: []string{"LapsesAreCountedUntilSettled"},
		delivery: func(_ adapters.Queue, d *adapters.Delivery) { d.Lapses = 0 },
	},
	"a claim leases nothing": {
		caughtBy: []string{"ClaimersNeverShareAJob", "DeliveryDescribesItselfAndLease"},
		delivery: func(q adapters.Queue, d *adapters.Delivery) {
			_, _ = q.Settle(context.Background(), []adapters.Change{{Receipt: d.Receipt, Action: adapters.Release}})
		},
	},
	"renewal does nothing": {caughtBy: []string{"ExtendedLeaseOutlastsItsFirst"}, noExtend: true},
	"any receipt will do": {
		caughtBy: []string{"LapsedReceiptChangesNothing", "SettlingSpendsTheReceipt", "ReceiptDoesNotFitALaterJob", model},
		change: func(q adapters.Queue, c *adapters.Change) {
			if page, _ := q.List(context.Background(), adapters.Query{ID: c.ID, Limit: 1}); len(page.Records) > 0 {
				c.Receipt = page.Records[0].Receipt
			}
		},
	},
	"a released job goes last": {
		caughtBy: []string{"ReleasedJobKeepsItsPlace", model},
		change: func(_ adapters.Queue, c *adapters.Change) {
			if c.Action == adapters.Release {
				c.Action = adapters.Retry
			}
		},
	},
	"bodies are never dropped": {
		caughtBy: []string{"DoneJobIsKept", model},
		change:   func(_ adapters.Queue, c *adapters.Change) { c.DropBody = false },
	},
	"After takes in its own instant": {
		caughtBy: []string{"BeforeAndAfterBoundAList"},
		query: func(q *adapters.Query) {
			if !q.After.IsZero() {
				q.After = q.After.Add(-1)
			}
		},
	},
	"swaps do not compare": {
		caughtBy: []string{"StateSwapsOnlyTheExpectedVersion", "StateSwapsEachOnItsOwn"},
		swap:     func(s *adapters.Swap) { s.Version = adapters.AnyVersion },
	},
}

func altered[T any](items []T, alter func(*T)) []T {
	items = slices.Clone(items)
	for i := 0; alter != nil && i < len(items); i++ {
		alter(&items[i])
	}
	return items
}

type brokenBackend struct {
	adapters.Backend
	fault
}

func (b brokenBackend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	queue, err := b.Backend.Queue(options)
	return brokenQueue{queue, b.fault}, err
}

func (b brokenBackend) State() adapters.State { return brokenState{b.Backend.State(), b.fault} }

type brokenState struct {
	adapters.State
	fault
}

func (s brokenState) Swap(ctx context.Context, swaps ...adapters.Swap) ([]string, error) {
	return s.State.Swap(ctx, altered(swaps, s.swap)...)
}

type brokenQueue struct {
	adapters.Queue
	fault
}

func (q brokenQueue) Push(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	return q.Queue.Push(ctx, altered(jobs, q.push))
}

func (q brokenQueue) Claim(ctx context.Context, c adapters.Claim) (adapters.Batch, error) {
	if q.claim != nil {
		q.claim(&c)
	}
	batch, err := q.Queue.Claim(ctx, c)
	if q.delivery != nil {
		batch.Deliveries = altered(batch.Deliveries, func(d *adapters.Delivery) { q.delivery(q.Queue, d) })
	}
	return batch, err
}

func (q brokenQueue) Extend(ctx context.Context, leases []adapters.Extension, lease time.Duration) (adapters.Errors, error) {
	if q.noExtend {
		return nil, nil
	}
	return q.Queue.Extend(ctx, leases, lease)
}

func (q brokenQueue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	if q.change != nil {
		changes = altered(changes, func(c *adapters.Change) { q.change(q.Queue, c) })
	}
	return q.Queue.Settle(ctx, changes)
}

func (q brokenQueue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	if q.query != nil {
		q.query(&query)
	}
	return q.Queue.List(ctx, query)
}

// Each broken adapter runs in a child, since a failed check fails its whole process.
func TestSuiteCatchesBrokenAdapters(t *testing.T) {
	const variable = "HOSTLER_TEST_FAULT"
	if name := os.Getenv(variable); name != "" {
		adaptertest.Run(t, func(t *testing.T, prefix string) adapters.Backend {
			backend, err := memory.Driver().Open(adapters.Options{URL: "memory:broken", Prefix: prefix})
			if err != nil {
				t.Fatal(err)
			}
			return brokenBackend{backend, faults[name]}
		})
		return
	}
	parent := t.Name()
	run := func(t *testing.T, name string, checks []string) ([]byte, error) {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+parent+"$/^("+strings.Join(checks, "|")+")$")
		child.Env = append(os.Environ(), variable+"="+name, "GORACE=atexit_sleep_ms=0")
		return child.CombinedOutput()
	}
	var all []string
	for name, fault := range faults {
		all = append(all, fault.caughtBy...)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, err := run(t, name, fault.caughtBy)
			if _, failed := errors.AsType[*exec.ExitError](err); !failed {
				t.Errorf("the suite ended with %v", err)
			}
			for _, check := range fault.caughtBy {
				if !bytes.Contains(output, []byte("--- FAIL: "+parent+"/"+check+" ")) {
					t.Errorf("%s did not fail:\n%s", check, output)
				}
			}
		})
	}
	t.Run("the same checks pass with no fault", func(t *testing.T) {
		t.Parallel()
		if output, err := run(t, "none", all); err != nil {
			t.Errorf("%v:\n%s", err, output)
		}
	})
}
