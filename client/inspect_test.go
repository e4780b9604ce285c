package client_test

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func cannotBrowse(l *adapters.Limits) { l.Browse, l.Keep = false, false }

func TestListPagesByCursor(t *testing.T) {
	c := openHooked(t, hooks{})
	enqueueAll(t, c, failing("a", ""), failing("b", ""), failing("c", ""))
	query := client.Query{Queue: "q", State: job.Ready, Limit: 2}
	first, err := c.List(t.Context(), query)
	noError(t, err)
	query.Cursor = first.Cursor
	second, err := c.List(t.Context(), query)
	if err != nil || len(first.Jobs) != 2 || len(second.Jobs) != 1 || second.Jobs[0].ID != "c" || second.Cursor != "" {
		t.Errorf("got %+v, then %+v, %v", first, second, err)
	}
	if _, err := c.List(t.Context(), client.Query{Queue: "q", State: "redy"}); !client.Refused(err) || !strings.Contains(err.Error(), `mean "ready"`) {
		t.Errorf("got %v", err)
	}
}

func TestWhatABackendCannotTellIsNotZero(t *testing.T) {
	c := openHooked(t, hooks{limits: cannotBrowse})
	for _, state := range job.States() {
		_, err := c.List(t.Context(), client.Query{Queue: "q", State: state})
		if errors.Is(err, errors.ErrUnsupported) == (state == job.Dead) {
			t.Errorf("%s: got %v", state, err)
		}
	}
	if _, err := c.Wait(t.Context(), "q", "a"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
	line, err := json.Marshal(client.Stats{Ready: 2, Done: adapters.Unknown, OldestWait: adapters.Unknown})
	for _, want := range []string{`"ready":2`, `"done":null`, `"oldest_wait_seconds":null`} {
		if err != nil || !strings.Contains(string(line), want) {
			t.Errorf("got %s, %v; want %s", line, err, want)
		}
	}
}

func TestJobsWithoutAReadableBodyAreStillShown(t *testing.T) {
	c := openHooked(t, hooks{})
	enqueueAll(t, c, failing("dropped", "x"))
	work(t, c, func(adapters.Delivery) adapters.Change {
		return adapters.Change{Action: adapters.Done, Delay: time.Hour, DropBody: true}
	})
	store, _, err := c.Store().Queue("q")
	noError(t, err)
	_, err = store.Push(t.Context(), []adapters.Push{{ID: "foreign", Body: []byte("hello")}})
	noError(t, err)

	if info, err := c.Job(t.Context(), "q", "dropped"); err != nil || !info.BodyDropped || info.Unreadable != "" || info.ID != "dropped" {
		t.Errorf("got %+v, %v", info, err)
	}
	if info, err := c.Job(t.Context(), "q", "foreign"); err != nil || string(info.RawBody) != "hello" || info.Unreadable == "" {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestWaitOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		c := openHooked(t, hooks{beforeList: func() error {
			if down.Load() {
				return io.ErrUnexpectedEOF
			}
			return nil
		}})
		enqueueAll(t, c, failing("a", ""))
		go func() {
			time.Sleep(time.Second)
			down.Store(true)
			time.Sleep(time.Minute)
			work(t, c, func(adapters.Delivery) adapters.Change {
				return adapters.Change{Action: adapters.Done, Delay: time.Hour, Status: (&job.Status{Result: []byte("42")}).Encode()}
			})
			down.Store(false)
		}()
		if info, err := c.Wait(t.Context(), "q", "a"); err != nil || string(info.Status.Result) != "42" {
			t.Errorf("got %+v, %v", info, err)
		}
		if _, err := c.Wait(t.Context(), "q", "b"); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	})
}

func TestClearDeletesOnlyWaitingJobs(t *testing.T) {
	for name, test := range map[string]struct {
		hooks            hooks
		deleted, delayed int
	}{
		"by listing":  {hooks{}, 2501, 0},
		"by claiming": {hooks{limits: cannotBrowse}, 2500, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := openHooked(t, test.hooks)
			bury(t, c, failing("dead", ""))
			enqueueAll(t, c, slices.Repeat([]job.Job{{Queue: "q"}}, 2501)...)
			enqueueAll(t, c, job.Job{Queue: "q", Delay: time.Hour})
			store, _, err := c.Store().Queue("q")
			noError(t, err)
			_, err = store.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Hour})
			noError(t, err)

			tally, err := c.Clear(t.Context(), "q", client.BulkOptions{})
			noError(t, err)
			stats, err := c.Stats(t.Context(), "q")
			if err != nil || tally.Changed != test.deleted || stats.Ready != 0 || int(stats.Delayed) != test.delayed || stats.Running != 1 || stats.Dead != 1 {
				t.Errorf("got %+v, %+v, %v", tally, stats, err)
			}
		})
	}
}
