package client_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hooks alters the queues of a memory backend.
type hooks struct {
	limits func(*adapters.Limits)
	// beforePush and afterPush fail the request if they return an error.
	beforePush  func(context.Context, []adapters.Push) error
	afterPush   func() error
	beforeList  func() error
	afterSettle func()
	// honourCancel makes Settle fail, after it took effect, if its context has ended.
	honourCancel bool
	// validatePush, if set, makes the queues implement adapters.PushValidator.
	validatePush func([]adapters.Push) (adapters.Errors, error)
}

type hookedBackend struct {
	adapters.Backend
	hooks hooks
}

func (b hookedBackend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	q, err := b.Backend.Queue(options)
	if b.hooks.validatePush != nil {
		return validatingQueue{hookedQueue{q, b.hooks}}, err
	}
	return hookedQueue{q, b.hooks}, err
}

type validatingQueue struct{ hookedQueue }

func (q validatingQueue) ValidatePush(_ context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	return q.validatePush(jobs)
}

type hookedQueue struct {
	adapters.Queue
	hooks
}

func (q hookedQueue) Limits() adapters.Limits {
	limits := q.Queue.Limits()
	if q.limits != nil {
		q.limits(&limits)
	}
	return limits
}

func (q hookedQueue) Push(ctx context.Context, jobs []adapters.Push) (adapters.Errors, error) {
	if q.beforePush != nil {
		if err := q.beforePush(ctx, jobs); err != nil {
			return nil, err
		}
	}
	errs, err := q.Queue.Push(ctx, jobs)
	if err == nil && q.afterPush != nil {
		err = q.afterPush()
	}
	return errs, err
}

func (q hookedQueue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	if q.beforeList != nil {
		if err := q.beforeList(); err != nil {
			return adapters.Page{}, err
		}
	}
	return q.Queue.List(ctx, query)
}

func (q hookedQueue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	errs, err := q.Queue.Settle(ctx, changes)
	if q.afterSettle != nil {
		q.afterSettle()
	}
	if q.honourCancel && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return errs, err
}

func hookedDriver(h hooks) adapters.Driver {
	return adapters.Driver{Schemes: []string{"memory"}, Open: func(options adapters.Options) (adapters.Backend, error) {
		backend, err := memory.Driver().Open(options)
		return hookedBackend{backend, h}, err
	}}
}

func openHooked(t testing.TB, h hooks) *client.Client {
	t.Helper()
	c, err := client.Open("memory:", hookedDriver(h))
	noError(t, err)
	t.Cleanup(func() { noError(t, c.Close()) })
	return c
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enqueueAll(t testing.TB, c *client.Client, jobs ...job.Job) {
	t.Helper()
	for _, result := range c.EnqueueBatch(t.Context(), jobs) {
		noError(t, result.Err)
	}
}

func listIDs(t testing.TB, c *client.Client, queue string, state job.State) []string {
	t.Helper()
	var ids []string
	for info, err := range c.Jobs(t.Context(), client.Query{Queue: queue, State: state}) {
		noError(t, err)
		ids = append(ids, info.ID)
	}
	return ids
}

// work stands in for a host: it claims every ready job of "q" and settles it as decide says.
func work(t testing.TB, c *client.Client, decide func(adapters.Delivery) adapters.Change) {
	t.Helper()
	store, _, err := c.Store().Queue("q")
	noError(t, err)
	if hooked, ok := store.(hookedQueue); ok {
		store = hooked.Queue
	}
	for {
		batch, err := store.Claim(t.Context(), adapters.Claim{Max: adapters.MaxBatch, Lease: time.Hour})
		noError(t, err)
		if len(batch.Deliveries) == 0 {
			return
		}
		changes := make([]adapters.Change, len(batch.Deliveries))
		for i, d := range batch.Deliveries {
			changes[i] = decide(d)
			changes[i].Receipt = d.Receipt
		}
		errs, err := store.Settle(t.Context(), changes)
		if err != nil || errs != nil {
			t.Fatal(err, errs)
		}
	}
}
