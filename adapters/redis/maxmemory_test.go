package redis

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestMaxmemoryRejectsOnlyProducersPushes(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis("--maxmemory", "1"))
	backend := openBackend(t, adapters.Options{URL: server.URL})
	for _, raw := range []bool{false, true} {
		for _, size := range []int{1, 2 * maxInline} {
			q := queueOf(t, backend, adapters.QueueOptions{Name: fmt.Sprint("q", size), Raw: raw})
			payload := bytes.Repeat([]byte("x"), size)
			newPush := func(followUp bool) adapters.Push {
				push := rawPush(t, string(payload))
				push.ID, push.FollowUp = job.NewID(), followUp
				return push
			}
			q.push(newPush(true))
			errs, err := q.Push(t.Context(), []adapters.Push{newPush(false), newPush(true)})
			if err != nil || !goredis.IsOOMError(errs.At(0)) || errs.At(1) != nil {
				t.Errorf("raw=%t size=%d: a mixed batch returned %v, %v", raw, size, errs, err)
			}
			deliveries := q.claim(10)
			if len(deliveries) != 2 {
				t.Fatalf("raw=%t size=%d: claimed %d jobs, expected the 2 follow-ups", raw, size, len(deliveries))
			}
			for _, delivery := range deliveries {
				if body, err := job.DecodeBody(delivery.Body); err != nil || !bytes.Equal(body.Payload, payload) {
					t.Errorf("raw=%t size=%d: payload has %d bytes, %v", raw, size, len(body.Payload), err)
				}
			}
			q.settle(adapters.Delete, deliveries...)
		}
	}
	if keys := do(t, server, "KEYS", "*:body:*").([]any); len(keys) != 0 {
		t.Errorf("bodies were leaked: %v", keys)
	}
}

func TestStateBackendOfABrokerWorksAtMaxmemory(t *testing.T) {
	t.Parallel()
	q := openQueue(t, testserver.For(t, testserver.Redis("--maxmemory", "1")).URL)
	q.push(adapters.Push{ID: "done", State: job.Done, Delay: time.Hour}, adapters.Push{ID: "dead", State: job.Dead, Body: make([]byte, 2*maxInline)})
	if dead := q.list(adapters.Query{ID: "dead"}); len(dead) != 1 || len(dead[0].Body) != 2*maxInline {
		t.Errorf("listed %d records for the dead job, expected 1 with its body", len(dead))
	}
	state := q.backend.State()
	if _, err := state.Swap(t.Context(), adapters.Swap{Key: "guard", Value: []byte("id"), TTL: time.Hour}); err != nil {
		t.Fatal(err)
	}
	read, readErr := state.Read(t.Context(), "guard")
	scanned, scanErr := state.Scan(t.Context(), "g", "", 10)
	if len(read.Entries) != 1 || len(scanned.Entries) != 1 {
		t.Errorf("Read returned %v, %v; Scan returned %v, %v", read, readErr, scanned, scanErr)
	}
}
