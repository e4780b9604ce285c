package adaptertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

const (
	// patience is how long to wait for what must happen.
	patience = 45 * time.Second
	pause    = 20 * time.Millisecond
	// long is a lease or a delay that does not end during a check.
	long = 10 * time.Minute
	// fixedLease is for a server that fixes a lease at the push. Some checks wait for
	// one to lapse, and the others must finish within one.
	fixedLease = 5 * time.Second
	// rounding allows for a store that keeps times to the millisecond.
	rounding = 2 * time.Millisecond
)

// fixture is one process's view of one queue. Its methods end the check if a call
// fails, so only the check's own goroutine may use them.
type fixture struct {
	*testing.T
	ctx          context.Context
	open         Open
	prefix, name string
	backend      adapters.Backend
	queue        adapters.Queue
	limits       adapters.Limits
}

func freshName() string { return "t" + strings.ToLower(rand.Text()[:12]) }

func newFixture(t *testing.T, open Open) *fixture {
	f := fixture{T: t, ctx: t.Context(), open: open, prefix: freshName(), name: freshName()}
	return f.other()
}

// other opens the same queue as another process would.
func (f *fixture) other() *fixture {
	f.Helper()
	g := *f
	g.backend = &closeOnce{Backend: f.open(f.T, f.prefix)}
	f.Cleanup(func() {
		if err := g.backend.Close(); err != nil {
			f.Errorf("Close: %v", err)
		}
	})
	return g.with(adapters.QueueOptions{Name: f.name})
}

// with opens another queue of the same backend, and skips the check if the
// adapter refuses the options as it should.
func (f *fixture) with(options adapters.QueueOptions) *fixture {
	f.Helper()
	options.Lease = fixedLease
	queue, err := f.backend.Queue(options)
	if isFieldError(err) && (options.Raw || options.Source != "") {
		f.Skip(err)
	}
	f.ok(err)
	g := *f
	g.name, g.queue, g.limits = options.Name, queue, queue.Limits()
	return &g
}

type closeOnce struct {
	adapters.Backend
	closed bool
}

func (c *closeOnce) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	return c.Backend.Close()
}

func isFieldError(err error) bool {
	field, ok := errors.AsType[*job.FieldError](err)
	return ok && field.Field != ""
}

func (f *fixture) needs(supported bool) {
	f.Helper()
	if !supported {
		f.Skip("the adapter's limits rule this out")
	}
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) want(holds bool, format string, args ...any) {
	f.Helper()
	if !holds {
		f.Fatalf(format, args...)
	}
}

// eventually counts pauses and not time, so that a stalled machine does not fail it.
func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for waited, step := time.Duration(0), pause; !holds(); waited, step = waited+step, min(step+pause/4, 10*pause) {
		f.want(waited < patience, "gave up waiting for %s", what)
		time.Sleep(step)
	}
}

// short is a delay that is quick to wait for and that the server can keep.
func (f *fixture) short() time.Duration { return max(300*time.Millisecond, f.limits.Precision) }

func (f *fixture) shortLease() time.Duration { return max(f.short(), f.limits.MinLease) }

func (f *fixture) longLease() time.Duration {
	return max(min(long, cmp.Or(f.limits.MaxLease, long)), f.limits.MinLease)
}

// tick lets the store's clock move on, so that what follows has a later time.
func tick() { time.Sleep(rounding + time.Millisecond) }

// encode makes a push as the client does.
func (f *fixture) encode(j job.Job) adapters.Push {
	f.Helper()
	j.Queue = f.name
	body := job.NewBody(j, time.Now())
	data, err := body.Encode(nil)
	f.ok(err)
	return adapters.Push{ID: body.ID, Body: data, Named: body.Named, Unique: j.Unique, Priority: j.Priority, Delay: j.Delay, At: j.At}
}

// jobs makes n pushes whose ids sort in no particular order.
func (f *fixture) jobs(n int) []adapters.Push {
	pushes := make([]adapters.Push, n)
	for i := range pushes {
		pushes[i] = f.encode(job.Job{Payload: fmt.Appendf(nil, "payload %d", i)})
	}
	shuffle(pushes)
	return pushes
}

func status(attempts int) []byte {
	s := job.Status{Attempts: attempts}
	s.AddError(job.Failure{Attempt: attempts, Cause: job.CauseError, Message: "it's \"broken\" \\ é"})
	return s.Encode()
}
