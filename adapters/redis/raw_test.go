package redis

import (
	"bytes"
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func redisCLI(t *testing.T, server *testserver.Server, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.Command("redis-cli", append([]string{"-c", "-e", "-h", "127.0.0.1", "-p", strconv.Itoa(server.Port)}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("redis-cli %q: %v: %s", args, err, output)
	}
	return string(output)
}

func rawPush(t *testing.T, payload string) adapters.Push {
	body := job.NewBody(job.Job{Queue: "q", Payload: []byte(payload)}, time.Now())
	encoded, err := body.Encode(nil)
	if err != nil {
		t.Fatal(err)
	}
	return adapters.Push{ID: body.ID, Body: encoded}
}

func payloads(t *testing.T, deliveries []adapters.Delivery) (list []string) {
	t.Helper()
	for _, d := range deliveries {
		body, err := job.DecodeBody(d.Body)
		if err != nil || body.ID != d.ID || body.Queue != "q" {
			t.Fatalf("body of %s has id %q and queue %q: %v", d.ID, body.ID, body.Queue, err)
		}
		list = append(list, string(body.Payload))
	}
	return list
}

func openRaw(t *testing.T, url, source string) tester {
	return queueOf(t, openBackend(t, adapters.Options{URL: url}), adapters.QueueOptions{Name: "q", Source: source, Raw: true})
}

// checkRawLife takes messages from redis-cli through a lost host, a retry, death and revival.
func checkRawLife(t *testing.T, url string, server *testserver.Server, source string) {
	want := []string{"\x00\xff not text", "", strings.Repeat("large", maxInline)}
	for _, message := range want {
		redisCLI(t, server, message, "-x", "RPUSH", source)
	}
	lost := openRaw(t, url, source)
	lost.wantCounts(adapters.Counts{Ready: 3})
	first := lost.claimFor(time.Millisecond, 10)
	if !slices.Equal(payloads(t, first), want) {
		t.Fatalf("payloads = %.40q", payloads(t, first))
	}
	_ = lost.backend.Close()

	q := openRaw(t, url, source)
	claimSame := func(lapses int) []adapters.Delivery {
		t.Helper()
		got := q.await(10)
		if !slices.EqualFunc(got, first, func(a, b adapters.Delivery) bool {
			return a.ID == b.ID && bytes.Equal(a.Body, b.Body) && a.Lapses == lapses
		}) {
			t.Fatalf("got other jobs, or not %d lapses", lapses)
		}
		return got
	}
	q.settle(adapters.Retry, claimSame(1)...)
	q.settle(adapters.Dead, claimSame(0)...)
	var dead []adapters.Delivery
	for _, record := range q.list(adapters.Query{State: job.Dead}) {
		dead = append(dead, adapters.Delivery{Receipt: record.Receipt, Body: record.Body})
	}
	if !slices.Equal(payloads(t, dead), want) {
		t.Fatalf("dead payloads = %.40q", payloads(t, dead))
	}
	q.settle(adapters.Retry, dead...)
	q.settle(adapters.Delete, claimSame(0)...)
	q.wantCounts(adapters.Counts{})
}

func TestRawList(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis())
	t.Run("a job keeps its id and bytes", func(t *testing.T) { checkRawLife(t, server.URL, server, "legacy:mail") })

	t.Run("lifo takes what LPUSH added first", func(t *testing.T) {
		redisCLI(t, server, "", "LPUSH", "left", "1", "2", "3")
		batch, err := openRaw(t, server.URL, "left").Claim(t.Context(), adapters.Claim{Max: 2, Lease: time.Hour, LIFO: true})
		if got := payloads(t, batch.Deliveries); err != nil || !slices.Equal(got, []string{"1", "2"}) {
			t.Errorf("claim = %q, %v", got, err)
		}
	})

	t.Run("a push writes the payload alone", func(t *testing.T) {
		openRaw(t, server.URL, "out").push(rawPush(t, "a"), rawPush(t, "b"))
		if got := redisCLI(t, server, "", "LRANGE", "out", "0", "-1"); got != "a\nb\n" {
			t.Errorf("list = %q", got)
		}
	})

	t.Run("a full batch has distinct ids", func(t *testing.T) {
		redisCLI(t, server, "", append([]string{"RPUSH", "many"}, slices.Repeat([]string{"same"}, adapters.MaxBatch+1)...)...)
		q := openRaw(t, server.URL, "many")
		q.settle(adapters.Dead, q.claim(adapters.MaxBatch)...)
		q.wantCounts(adapters.Counts{Ready: 1, Dead: adapters.MaxBatch})
	})
}

func TestSourcesThatCannotWorkAreRefused(t *testing.T) {
	for url, options := range map[string]adapters.QueueOptions{
		"redis+cluster://127.0.0.1:1": {Name: "q", Source: "a{}b", Raw: true},
		"redis://127.0.0.1:1":         {Name: "q", Source: "{other}"},
	} {
		_, err := openBackend(t, adapters.Options{URL: url}).Queue(options)
		if field, ok := errors.AsType[*job.FieldError](err); !ok || field.Field != "source" {
			t.Errorf("%s with %+v: %v", url, options, err)
		}
	}
}
