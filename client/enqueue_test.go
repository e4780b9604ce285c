package client_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func TestDuplicatesNameTheStoredJob(t *testing.T) {
	c := openHooked(t, hooks{})
	for _, step := range []struct {
		job  job.Job
		want client.Enqueued
	}{
		{job.Job{Queue: "q", ID: "a", Unique: "key", Payload: []byte("first")}, client.Enqueued{ID: "a"}},
		{job.Job{Queue: "q", ID: "a", Payload: []byte("second")}, client.Enqueued{ID: "a", Duplicate: true}},
		{job.Job{Queue: "q", Unique: "key"}, client.Enqueued{ID: "a", Duplicate: true}},
	} {
		if got, err := c.Enqueue(t.Context(), step.job); got != step.want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, step.want)
		}
	}
	if info, err := c.Job(t.Context(), "q", "a"); err != nil || string(info.Payload) != "first" {
		t.Errorf("got %+v, %v", info, err)
	}
	for _, id := range []string{"b", ""} {
		if _, err := c.Job(t.Context(), "q", id); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("id %q: got %v", id, err)
		}
	}
}

func TestFieldsThatAQueueCannotHonourAreRefused(t *testing.T) {
	later := time.Now().Add(time.Hour)
	for field, j := range map[string]job.Job{
		"payload": {Payload: []byte("12345")}, "id": {ID: "a"}, "unique": {Unique: "a"}, "kind": {Kind: "a"},
		"meta": {Meta: map[string]string{"a": "b"}}, "delay": {Delay: 1}, "at": {At: later}, "expires": {Expires: later},
		"priority": {Priority: 1}, "timeout": {Timeout: 1}, "max_attempts": {MaxAttempts: 1}, "backoff": {Backoff: &job.Backoff{}},
		"keep": {Keep: 1},
	} {
		j.Queue = "q"
		err := client.CheckJob(adapters.Limits{MaxPayload: 4}, j)
		if !client.Refused(err) || !strings.HasPrefix(err.Error(), field+" ") {
			t.Errorf("%s: got %v", field, err)
		}
		noError(t, client.CheckJob(adapters.Limits{Options: true, IDs: true, Unique: true, Keep: true, Priority: true, Delay: true}, j))
	}
}

func TestPublishStoresWhereIDsCannotBeGuarded(t *testing.T) {
	c := openHooked(t, hooks{limits: func(l *adapters.Limits) { l.IDs = false }})
	jobs := []job.Job{{Queue: "q", ID: "a"}}
	if err := c.EnqueueBatch(t.Context(), jobs)[0].Err; !client.Refused(err) {
		t.Errorf("got %v", err)
	}
	if got := c.Publish(t.Context(), jobs)[0]; got != (client.Enqueued{ID: "a"}) {
		t.Errorf("got %+v", got)
	}
}

func TestBatchIsSplitAndKeepsOrder(t *testing.T) {
	c := openHooked(t, hooks{beforePush: func(_ context.Context, pushes []adapters.Push) error {
		size := 0
		for _, p := range pushes {
			size += len(p.Body)
		}
		if len(pushes) > adapters.MaxBatch || len(pushes) > 1 && size > adapters.MaxBatchBytes {
			t.Errorf("a request has %d jobs and %d bytes", len(pushes), size)
		}
		return nil
	}})
	jobs := make([]job.Job, 5000)
	for i := range jobs {
		jobs[i].Queue = "q" + strconv.Itoa(i%2)
	}
	jobs[7].Priority = job.MaxPriority + 1
	jobs[10].Payload, jobs[12].Payload = make([]byte, job.MaxPayload), make([]byte, 5<<20)
	want := map[string][]string{}
	for i, result := range c.EnqueueBatch(t.Context(), jobs) {
		if client.Refused(result.Err) != (i == 7) {
			t.Fatalf("job %d: %v", i, result.Err)
		} else if result.Err == nil {
			want[jobs[i].Queue] = append(want[jobs[i].Queue], result.ID)
		}
	}
	for _, queue := range []string{"q0", "q1"} {
		if got := listIDs(t, c, queue, job.Ready); len(got) < 2499 || !slices.Equal(got, want[queue]) {
			t.Errorf("%s holds %d jobs, or holds them out of order", queue, len(got))
		}
	}
}

func TestBatchTellsUnknownFromUnsent(t *testing.T) {
	requests := 0
	c := openHooked(t, hooks{afterPush: func() error {
		if requests++; requests == 2 {
			return io.ErrUnexpectedEOF
		}
		return nil
	}})
	for i, result := range c.EnqueueBatch(t.Context(), slices.Repeat([]job.Job{{Queue: "q"}}, 3500)) {
		unknown := errors.Is(result.Err, client.ErrOutcomeUnknown)
		if (result.Err == nil) != (i < 1000) || unknown != (i/1000 == 1) || client.Refused(result.Err) {
			t.Fatalf("job %d: %v", i, result.Err)
		}
	}
	if stored := len(listIDs(t, c, "q", job.Ready)); stored != 2000 {
		t.Errorf("%d jobs are stored", stored)
	}
}

// stalled is a client whose requests each wait for a token, with all its flights taken.
type stalled struct {
	*client.Client
	tokens  chan struct{}
	callers sync.WaitGroup

	mu    sync.Mutex
	sizes []int
}

func stall(t *testing.T) *stalled {
	s := &stalled{tokens: make(chan struct{})}
	s.Client = openHooked(t, hooks{beforePush: func(ctx context.Context, pushes []adapters.Push) error {
		s.mu.Lock()
		s.sizes = append(s.sizes, len(pushes))
		s.mu.Unlock()
		select {
		case <-s.tokens:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}})
	s.start(t.Context(), "first")
	s.start(t.Context(), "second")
	return s
}

// start returns once the call is blocked.
func (s *stalled) start(ctx context.Context, id string) *client.Enqueued {
	result := new(client.Enqueued)
	s.callers.Go(func() { *result, _ = s.Enqueue(ctx, job.Job{Queue: "q", ID: id}) })
	synctest.Wait()
	return result
}

func TestWaitingCallsShareARequestAndKeepTheirOwnResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := stall(t)
		impatient, cancel := context.WithCancel(t.Context())
		a, gone, again, b := s.start(t.Context(), "a"), s.start(impatient, "gone"), s.start(t.Context(), "a"), s.start(t.Context(), "b")
		cancel()
		synctest.Wait()
		if !errors.Is(gone.Err, context.Canceled) || errors.Is(gone.Err, client.ErrOutcomeUnknown) {
			t.Errorf("a call that left before the request got %v", gone.Err)
		}
		close(s.tokens)
		s.callers.Wait()
		if *a != (client.Enqueued{ID: "a"}) || *again != (client.Enqueued{ID: "a", Duplicate: true}) || *b != (client.Enqueued{ID: "b"}) {
			t.Errorf("got %+v, %+v, %+v", a, again, b)
		}
		if ids := listIDs(t, s.Client, "q", job.Ready); !slices.Equal(s.sizes, []int{1, 1, 3}) || slices.Contains(ids, "gone") {
			t.Errorf("requests of %v stored %v", s.sizes, ids)
		}
	})
}

func TestSharedRequestLastsAsLongAsOneCallerWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := stall(t)
		ctxA, cancelA := context.WithCancel(t.Context())
		ctxB, cancelB := context.WithCancel(t.Context())
		a, b := s.start(ctxA, "a"), s.start(ctxB, "b")
		s.tokens <- struct{}{}
		synctest.Wait()
		cancelA()
		synctest.Wait()
		if !errors.Is(a.Err, client.ErrOutcomeUnknown) || b.Err != nil {
			t.Errorf("got %v and %v", a.Err, b.Err)
		}
		cancelB()
		synctest.Wait()
		close(s.tokens)
		s.callers.Wait()
		if ids := listIDs(t, s.Client, "q", job.Ready); len(ids) != 2 {
			t.Errorf("the abandoned request went on: %v", ids)
		}
	})
}

func TestConcurrentEnqueuesAreEachStoredOnce(t *testing.T) {
	c := openHooked(t, hooks{})
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			for range 100 {
				if _, err := c.Enqueue(t.Context(), job.Job{Queue: "q"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	if stored := len(listIDs(t, c, "q", job.Ready)); stored != 5000 {
		t.Errorf("%d jobs are stored", stored)
	}
}

func TestTimeoutEndsARequestThatIsNeverAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := hookedDriver(hooks{beforePush: func(ctx context.Context, _ []adapters.Push) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		c, err := client.New(client.Options{
			Drivers: []adapters.Driver{silent}, Backends: []client.Backend{{Name: "main", URL: "memory:"}},
			Queues: []client.Queue{{Name: "images"}}, Timeout: time.Minute,
		})
		noError(t, err)
		defer c.Close()
		if _, err := c.Enqueue(t.Context(), job.Job{Queue: "images"}); err == nil || !strings.Contains(err.Error(), "no answer within 1m") {
			t.Errorf("got %v", err)
		}
		if _, err := c.Enqueue(t.Context(), job.Job{Queue: "imags"}); !client.Refused(err) || !strings.Contains(err.Error(), `did you mean "images"`) {
			t.Errorf("got %v", err)
		}
	})
}
