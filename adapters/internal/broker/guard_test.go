package broker

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
)

// sink is a channel whose sends are the test's to decide. It cannot be received from.
type sink struct {
	Channel
	send func() error
}

func (sink) Describe(context.Context) (Facts, error) {
	const capacity = 1 << 16
	return Facts{Capacity: capacity, Room: func(data []byte) int { return capacity - len(data) }}, nil
}

func (s sink) Send(context.Context, []Outgoing) (adapters.Errors, error) { return nil, s.send() }

func TestAPushInProgressIsNotYetADuplicate(t *testing.T) {
	for name, c := range map[string]struct {
		// end is how the first pusher's send ends.
		end   func() error
		sends bool
		waits time.Duration
	}{
		"it succeeds": {func() error { return nil }, false, 0},
		"it fails":    {func() error { return errors.New("refused") }, true, 0},
		"it crashes":  {func() error { runtime.Goexit(); return nil }, true, pendingTTL},
	} {
		for kind, pushes := range map[string][2]adapters.Push{
			"id":         {{ID: "tick", Named: true}, {ID: "tick", Named: true}},
			"unique key": {{ID: "a", Unique: "key"}, {ID: "b", Unique: "key"}},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					state, err := memory.Driver().Open(adapters.Options{URL: "memory:"})
					if err != nil {
						t.Fatal(err)
					}
					defer state.Close()
					push := func(p adapters.Push, send func() error) error {
						queues, _ := NewQueues(adapters.Options{State: state})
						q, _ := queues.Open(adapters.QueueOptions{Name: "q"}, func(adapters.QueueOptions) (Server, error) {
							return Server{Main: &sink{send: send}}, nil
						})
						errs, err := q.Push(t.Context(), []adapters.Push{p})
						return errors.Join(err, errs.At(0))
					}
					const slow = 3 * time.Second
					start, sent := time.Now(), false
					go func() { _ = push(pushes[0], func() error { time.Sleep(slow); return c.end() }) }()
					synctest.Wait()
					err = push(pushes[1], func() error { sent = true; return nil })
					_, taken := errors.AsType[*adapters.UniqueError](err)
					refused := taken || errors.Is(err, adapters.ErrDuplicate)
					if waited, want := time.Since(start), max(slow, c.waits); sent != c.sends || refused == c.sends || waited < want || waited > want+time.Second {
						t.Errorf("after %s the second push gave %v, and sent: %t", waited, err, sent)
					}
				})
			})
		}
	}
}
