package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

// The figures that several sides record.
const (
	drainFigure   = "drain"
	enqueueFigure = "enqueue"
	summaryFigure = "dead summary"
	retryFigure   = "dead retry"
	medianFigure  = "enqueue to start, median"
	p99Figure     = "enqueue to start, p99"
)

const (
	// perSecond is the only unit of which more is better.
	perSecond = "/s"
	workers   = 8
	producers = 50
	queueName = "bench"
)

// payload is every job's, unless its executor needs another: 100 bytes of JSON.
var payload = padded(`{"pad":"`, `"}`)

func padded(before, after string) []byte {
	return []byte(before + strings.Repeat("x", 100-len(before)-len(after)) + after)
}

// A trial is one measurement of one side.
type trial struct {
	*entrant
	ctx      context.Context
	n        int // how many jobs
	owned    resources
	recorded []reading
}

type reading struct {
	figure, unit string
	value        float64
}

func (r reading) String() string { return r.figure + " " + amount(r.value, r.unit) + ";" }

func (t *trial) record(figure string, value float64, unit string) {
	t.recorded = append(t.recorded, reading{figure, unit, value})
}

// rate times work, which deals with all the trial's jobs.
func (t *trial) rate(figure string, work func() error) error {
	began := time.Now()
	err := work()
	t.record(figure, float64(t.n)/time.Since(began).Seconds(), perSecond)
	return err
}

// latencies records the median and the 99th percentile of the jobs' waits, in ms.
func (t *trial) latencies(waits []float64) error {
	if len(waits) != t.n {
		return fmt.Errorf("%d of %d jobs started", len(waits), t.n)
	}
	slices.Sort(waits)
	t.record(medianFigure, median(waits), "ms")
	t.record(p99Figure, waits[(t.n-1)*99/100], "ms")
	return nil
}

// each calls do once for every job, from so many goroutines, and says which is calling.
func (t *trial) each(goroutines int, do func(goroutine int) error) error {
	group, ctx := errgroup.WithContext(t.ctx)
	var taken atomic.Int64
	for g := range goroutines {
		group.Go(func() error {
			for taken.Add(1) <= int64(t.n) && ctx.Err() == nil {
				if err := do(g); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// until polls until done says so.
func (t *trial) until(every time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := t.sleep(every); err != nil {
			return err
		}
	}
}

func (t *trial) sleep(d time.Duration) error {
	clock.Sleep(t.ctx, d)
	return t.ctx.Err()
}

// finished waits for a peer in this process to run every job and for its store to show
// that. The store is asked only at the end, so that asking does not slow the peer.
func (t *trial) finished(ran *atomic.Int64, settled func() (bool, error)) error {
	return t.until(5*time.Millisecond, func() (bool, error) {
		if ran.Load() < int64(t.n) {
			return false, nil
		}
		return settled()
	})
}

// resources are released together, the newest first.
type resources []func()

func (r *resources) add(release func()) { *r = append(*r, release) }

func (r *resources) release() {
	for _, release := range slices.Backward(*r) {
		release()
	}
}

func (r *resources) launch(spec testserver.Spec) (*testserver.Server, error) {
	server, err := testserver.Launch(spec)
	if err == nil {
		r.add(server.Close)
	}
	return server, err
}

func (r *resources) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "hostler-bench-")
	if err == nil {
		r.add(func() { _ = os.RemoveAll(dir) })
	}
	return dir, err
}
