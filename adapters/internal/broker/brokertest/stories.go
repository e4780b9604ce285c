package brokertest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// Server is what the stories need to know of one.
type Server struct {
	Driver adapters.Driver
	URL    string
	// Put stores a message in the named source, as another program would.
	Put func(t *testing.T, source string, message []byte)
	// MaxMessage is the size of the largest that it can.
	MaxMessage int
	// CountLag is how long after the last change the server's counts become exact.
	CountLag time.Duration
}

// readExactCounts returns the counts of a queue that is no longer changing.
func (s Server) readExactCounts(q *Queue) adapters.Counts {
	time.Sleep(s.CountLag)
	return q.Counts()
}

// Stories checks what is hard for a server that limits sizes and cannot edit or list.
func Stories(t *testing.T, s Server) {
	withAndWithoutState(t, func(t *testing.T, state bool) {
		var running sync.WaitGroup
		for name, story := range map[string]func(*testing.T, adapters.Options){
			"the largest payload survives":          s.largestPayload,
			"a raw message of full size survives":   s.fullRawMessage,
			"a foreign message of full size dies":   s.fullForeignMessage,
			"a hand-back is not a lapse":            s.handBack,
			"hosts that push one tick make one job": s.oneTick,
			"a cancelled wait leaves no job leased": s.cancelledWait,
			"ValidatePush agrees with Push":         s.testValidatePush,
			"closing a handle affects no other":     s.testCloseHandle,
		} {
			running.Go(func() { t.Run(name, func(t *testing.T) { story(t, Options(t, s.URL, state)) }) })
		}
		running.Wait()
	})
}

// noise is text that does not compress.
func noise(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	for i, b := range data {
		data[i] = ' ' + b%('~'-' '+1)
	}
	return data
}

// failToDeath fails d with long errors, makes it dead, revives it and deletes it,
// checking at each step that it is the same job and has its counts and last cause.
func (s Server) failToDeath(t *testing.T, q *Queue, d adapters.Delivery) {
	t.Helper()
	const attempts = 3
	id, body := d.ID, d.Body
	var status job.Status
	check := func(step, gotID string, gotBody, gotStatus []byte) {
		t.Helper()
		got, err := job.DecodeStatus(gotStatus)
		if gotID != id || !bytes.Equal(gotBody, body) {
			t.Fatalf("%s: job %q of %d bytes became %q of %d", step, id, len(body), gotID, len(gotBody))
		}
		if err != nil || got.Attempts != status.Attempts || got.Lost != status.Lost || got.LastError().Cause != status.LastError().Cause ||
			len(got.Errors) > 0 && !strings.HasPrefix(got.LastError().Message, "boom") {
			t.Fatalf("%s: the status is %+v (%v) after %d attempts", step, got, err, status.Attempts)
		}
	}
	for status.Lost = 1; ; {
		status.Attempts++
		status.AddError(job.Failure{Attempt: status.Attempts, At: time.Now(), Cause: job.CauseError, Message: "boom" + string(noise(job.MaxErrorBytes))})
		for range job.MaxLogLines {
			status.AddLog(job.LogLine{At: time.Now(), Text: string(noise(job.MaxLogLineBytes))})
		}
		if status.Attempts == attempts {
			break
		}
		q.Change(d.Receipt, adapters.Retry, status.Encode())
		d = q.Next()
		check("retry", d.ID, d.Body, d.Status)
	}
	q.Change(d.Receipt, adapters.Dead, status.Encode())
	dead := q.Dead(id)
	check("death", dead.ID, dead.Body, dead.Status)
	status = job.Status{}
	q.Change(dead.Receipt, adapters.Retry, nil)
	d = q.Next()
	check("revival", d.ID, d.Body, d.Status)
	q.Change(d.Receipt, adapters.Delete, nil)
	if c := s.readExactCounts(q); c.Ready+c.Delayed+c.Running+c.Dead != 0 {
		t.Errorf("something is left: %+v", c)
	}
}

func (s Server) largestPayload(t *testing.T, options adapters.Options) {
	q := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q"})
	limitFor := func(j job.Job, size int) int {
		j.Payload = noise(size)
		err := q.Offer(j)
		field, ok := errors.AsType[*job.FieldError](err)
		if !ok || field.Field != "payload" {
			t.Fatalf("a payload of %d bytes gave %v", size, err)
		}
		limit, err := strconv.Atoi(field.Problem[strings.LastIndex(field.Problem, " ")+1:])
		if err != nil {
			t.Fatalf("%q does not end with the limit", field)
		}
		return limit
	}
	long := strings.Repeat("k", job.MaxName)
	for _, j := range []job.Job{{}, {ID: long, Unique: long, Meta: map[string]string{"k": strings.Repeat("v", job.MaxMetaBytes-1)}}} {
		limit := limitFor(j, s.MaxMessage)
		if again := limitFor(j, limit+1); again != limit {
			t.Fatalf("the limit is given as %d and as %d", limit, again)
		}
		j.Payload = noise(limit)
		q.Add(j)
		d := q.Next()
		if !bytes.Equal(q.Payload(d.Body), j.Payload) {
			t.Fatal("the payload changed")
		}
		s.failToDeath(t, q, d)
	}
}

func (s Server) fullRawMessage(t *testing.T, options adapters.Options) {
	q := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q", Source: options.Prefix, Raw: true})
	message := noise(s.MaxMessage)
	s.Put(t, options.Prefix, message)
	d := q.Next()
	if !bytes.Equal(q.Payload(d.Body), message) {
		t.Fatal("the payload is not the message")
	}
	s.failToDeath(t, q, d)
}

func (s Server) fullForeignMessage(t *testing.T, options adapters.Options) {
	q := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q", Source: options.Prefix})
	message := noise(s.MaxMessage)
	s.Put(t, options.Prefix, message)
	d := q.Next()
	if !bytes.Equal(d.Body, message) {
		t.Fatal("the body is not the message")
	}
	s.failToDeath(t, q, d)
}

func (s Server) handBack(t *testing.T, options adapters.Options) {
	for _, raw := range []bool{false, true} {
		q := Open(t, s.Driver, options, adapters.QueueOptions{Name: fmt.Sprint(options.Prefix, raw), Raw: raw})
		q.Add(job.Job{Payload: []byte("x")})
		first := q.Next()
		for d, n := first, 0; n < 3; n++ {
			q.Change(d.Receipt, adapters.Release, d.Status)
			if d = q.Next(); d.Lapses != 0 || d.ID != first.ID {
				t.Fatalf("raw %t: job %q came back as %q with %d lapses", raw, first.ID, d.ID, d.Lapses)
			}
		}
	}
}

func (s Server) cancelledWait(t *testing.T, options adapters.Options) {
	q := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q"})
	other := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q"})
	q.Try(adapters.Claim{Max: 1})
	other.Try(adapters.Claim{Max: 1})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var waiting sync.WaitGroup
	waiting.Go(func() {
		batch, _ := q.Claim(ctx, adapters.Claim{Max: 10, Lease: time.Hour, Wait: q.Limits().LongPoll})
		if len(batch.Deliveries) > 0 {
			t.Error("a claim delivered a job that was pushed after it was cancelled")
		}
	})
	time.Sleep(q.Limits().LongPoll / 4) // only makes it likely that the server has the wait
	cancel()
	other.Add(job.Job{})
	waiting.Wait()
	if c := s.readExactCounts(other); c.Running != 0 {
		t.Errorf("a job is left leased: %+v", c)
	}
	if d := other.Next(); d.Lapses != 0 {
		t.Errorf("the job has %d lapses", d.Lapses)
	}
}

// oneTick pushes an id from several hosts at once, while another finishes the job.
func (s Server) oneTick(t *testing.T, options adapters.Options) {
	const hosts, ticks = 4, 10
	worker := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q"})
	if !worker.Limits().IDs {
		t.Skip("ids need a state backend")
	}
	var pushing sync.WaitGroup
	var accepted atomic.Int32
	for range hosts {
		q := Open(t, s.Driver, options, adapters.QueueOptions{Name: "q"})
		pushing.Go(func() {
			for tick := range ticks {
				errs, err := q.Push(t.Context(), []adapters.Push{q.Encode(job.Job{ID: strconv.Itoa(tick)})})
				if err == nil && errs == nil {
					accepted.Add(1)
				} else if !errors.Is(errs.At(0), adapters.ErrDuplicate) {
					t.Error(errs, err)
				}
			}
		})
	}
	defer pushing.Wait()
	for range ticks {
		worker.ok(worker.Settle(t.Context(), []adapters.Change{{Receipt: worker.Next().Receipt, Action: adapters.Done, Delay: time.Hour, DropBody: true}}))
	}
	pushing.Wait()
	if c := s.readExactCounts(worker); accepted.Load() != ticks || c.Ready != 0 || c.Done != ticks {
		t.Errorf("%d pushes of %d ticks were accepted, and the counts are %+v", accepted.Load(), ticks, c)
	}
}
