package redis

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// A job is stored in several forms (plain or noted, inline or blob, in a batch's lease or
// its own). Whatever path it takes through them, it keeps its body and leaves nothing behind.
func TestRandomWorkKeepsBodiesAndLeavesNoKeys(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	q, random := openQueue(t, server.URL), rand.New(rand.NewPCG(1, 2))
	bodies := map[string][]byte{}
	var held []adapters.Delivery
	for step := range 1500 {
		switch random.IntN(6) {
		case 0:
			jobs := make([]adapters.Push, 1+random.IntN(5))
			for i := range jobs {
				id := fmt.Sprint(step, "-", i)
				jobs[i] = adapters.Push{ID: id, Body: []byte(id), Priority: random.IntN(3) - 1}
				switch random.IntN(8) {
				case 0:
					jobs[i].Body = bytes.Repeat(jobs[i].Body, maxInline)
				case 1:
					jobs[i].Unique = id
				case 2:
					jobs[i].Delay = 2 * time.Millisecond
				}
				bodies[id] = jobs[i].Body
			}
			q.push(jobs...)
		case 1:
			for _, d := range q.claim(1 + random.IntN(8)) {
				if !bytes.Equal(d.Body, bodies[d.ID]) {
					t.Fatalf("job %s came with another body", d.ID)
				}
				held = append(held, d)
			}
		case 2:
			if len(held) > 0 {
				q.succeed(q.Extend(t.Context(), []adapters.Extension{{Receipt: held[random.IntN(len(held))].Receipt}}, time.Hour))
			}
		case 3:
			if random.IntN(10) == 0 && len(q.list(adapters.Query{State: job.Running})) != len(held) {
				t.Fatalf("the running jobs listed are not the %d held", len(held))
			}
		default:
			random.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
			n := min(len(held), random.IntN(4))
			list := changes(adapters.Delete, held[:n])
			for i := range list {
				if random.IntN(2) == 0 {
					delete(bodies, list[i].ID)
				} else {
					list[i].Action, list[i].Status = adapters.Release+adapters.Action(random.IntN(4)), []byte("status")
				}
			}
			q.succeed(q.Settle(t.Context(), list))
			errs, err := q.Settle(t.Context(), list)
			for i := range list {
				if err != nil || !errors.Is(errs.At(i), adapters.ErrStale) {
					t.Fatalf("a spent receipt gave %v, %v", errs, err)
				}
			}
			held = held[n:]
		}
	}
	for id, body := range bodies {
		found := q.list(adapters.Query{ID: id})
		if len(found) != 1 || !bytes.Equal(found[0].Body, body) {
			t.Fatalf("job %s is lost or changed", id)
		}
		q.settle(adapters.Delete, adapters.Delivery{Receipt: found[0].Receipt})
	}
	q.wantCounts(adapters.Counts{})
	if keys := do(t, server, "KEYS", base+"*").([]any); len(keys) != 2 {
		t.Errorf("keys = %q; want only the format and one caller's memo", keys)
	}
}
