package beanstalkd

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/beanstalkd/go-beanstalk"
	"go.uber.org/goleak"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	plain  = adapters.QueueOptions{Name: "q"}
	legacy = adapters.QueueOptions{Name: "q", Source: "legacy", Raw: true}
)

// start runs a server with args for a parallel test, and returns options for it.
func start(t *testing.T, args ...string) (*testserver.Server, adapters.Options) {
	t.Parallel()
	server := testserver.For(t, testserver.Beanstalkd(args...))
	return server, brokertest.Options(t, server.URL, false)
}

func put(t *testing.T, server *testserver.Server, tube string, body []byte, ttr time.Duration) {
	t.Helper()
	if _, err := beanstalk.NewTube(dial(t, server), tube).Put(body, normalPriority, 0, ttr); err != nil {
		t.Fatal(err)
	}
}

func wantStale(t *testing.T, q *brokertest.Queue, receipt adapters.Receipt, action adapters.Action) {
	t.Helper()
	errs, err := q.Settle(t.Context(), []adapters.Change{{Receipt: receipt, Action: action}})
	if err != nil || !errors.Is(errs.At(0), adapters.ErrStale) {
		t.Errorf("action %d gave %v, %v; want ErrStale", action, errs, err)
	}
}

func TestConformance(t *testing.T) {
	server, _ := start(t)
	brokertest.Conform(t, Driver(), server.URL)
}

func TestStories(t *testing.T) {
	server, _ := start(t)
	brokertest.Stories(t, brokertest.Server{
		Driver: Driver(), URL: server.URL, MaxMessage: 65535,
		Put: func(t *testing.T, tube string, message []byte) { put(t, server, tube, message, time.Minute) },
	})
	tubes, err := dial(t, server).ListTubes()
	if err != nil || slices.ContainsFunc(tubes, func(name string) bool { return strings.HasSuffix(name, "/parts") }) {
		t.Errorf("parts of deleted jobs are left: %v, %v", tubes, err)
	}
}

func TestRefusesBadSettings(t *testing.T) {
	for url, want := range map[string]string{
		"beanstalkd://":                    "host",
		"beanstalkd://127.0.0.1/tube":      "path",
		"beanstalkd://127.0.0.1:0":         "port",
		"beanstalkd://u:hunter2@127.0.0.1": "password",
		"beanstalkd://127.0.0.1?ttr=5s":    `unknown parameter "ttr"`,
	} {
		if _, err := open(adapters.Options{URL: url}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want a mention of %q", url, err, want)
		}
	}
	_, options := start(t)
	backend := brokertest.Open(t, Driver(), options, plain).Backend
	for _, source := range []string{"a:b", "-a", "a b", "a\r\nput", "a\n", strings.Repeat("a", 200)} {
		_, err := backend.Queue(adapters.QueueOptions{Name: "q", Source: source})
		if field, ok := errors.AsType[*job.FieldError](err); !ok || field.Field != "source" {
			t.Errorf("source %q gave %v", source, err)
		}
	}
}

func TestPingReportsAMissingBinlog(t *testing.T) {
	t.Parallel()
	for risks, args := range [][]string{{"-b", "."}, nil} {
		url := testserver.For(t, testserver.Beanstalkd(args...)).URL
		health, err := brokertest.Open(t, Driver(), adapters.Options{URL: url}, plain).Backend.Ping(t.Context())
		if err != nil || len(health.Risks) != risks || !strings.HasPrefix(health.Server, "Beanstalkd 1.") {
			t.Errorf("with %q: %+v, %v", args, health, err)
		}
	}
}

func TestRenewsByTheJobsOwnTTR(t *testing.T) {
	server, options := start(t)
	const ttr = 3 * time.Second
	q, other := brokertest.Open(t, Driver(), options, legacy), brokertest.Open(t, Driver(), options, legacy)
	put(t, server, "legacy", []byte("slow"), ttr)
	d := q.Next()
	if d.Lease != ttr {
		t.Fatalf("the lease is %s", d.Lease)
	}
	for end := time.Now().Add(ttr + time.Second); time.Now().Before(end); {
		if errs, err := q.Extend(t.Context(), []adapters.Extension{{Receipt: d.Receipt}}, time.Hour); errs != nil || err != nil {
			t.Fatal(errs, err)
		}
		if got := other.Try(adapters.Claim{Max: 1}); len(got) > 0 {
			t.Fatal("another host got the running job")
		}
		time.Sleep(ttr / 20)
	}
	q.Change(d.Receipt, adapters.Delete, nil)
}

func TestLateSettleChangesNothing(t *testing.T) {
	_, options := start(t)
	q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: plain.Name, Lease: time.Second})
	q.Add(job.Job{}, job.Job{}, job.Job{})
	late := []adapters.Delivery{q.Next(), q.Next(), q.Next()}
	poll.Until(t, "the leases to lapse", func() bool { return q.Counts().Running == 0 })
	for i, action := range []adapters.Action{adapters.Delete, adapters.Retry, adapters.Dead} {
		wantStale(t, q, late[i].Receipt, action)
	}
	if c := q.Counts(); c.Ready != 3 || c.Dead != 0 {
		t.Errorf("the counts are %+v", c)
	}
}

func TestJobsOfAKilledHostHaveLapsed(t *testing.T) {
	server, options := start(t)
	put(t, server, "legacy", []byte("x"), time.Hour)
	var id string
	for lapses := range 3 {
		q := brokertest.Open(t, Driver(), options, legacy)
		d := q.Next()
		if d.Lapses != lapses || id != "" && d.ID != id {
			t.Fatalf("got job %q with %d lapses, want %q with %d", d.ID, d.Lapses, id, lapses)
		}
		id = d.ID
		q.Backend.Close()
	}
}

func TestRestartBreaksLeasesAndFreesKeys(t *testing.T) {
	server, _ := start(t)
	q := brokertest.Open(t, Driver(), brokertest.Options(t, server.URL, true), plain)
	q.Add(job.Job{Unique: "key"})
	old := q.Next()
	server.Kill()
	poll.Until(t, "the drop to be noticed", func() bool { return old.Broken.Err() != nil })
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	poll.Until(t, "a new connection", func() bool { _, err := q.Backend.Ping(t.Context()); return err == nil })
	q.Add(job.Job{Unique: "key"}) // the server gives it the old job's number
	wantStale(t, q, old.Receipt, adapters.Delete)
	if d := q.Next(); d.ID == old.ID {
		t.Error("got the lost job")
	}
}

func TestFullSizeJobsSurviveARestartWithABinlog(t *testing.T) {
	server, options := start(t, "-b", ".", "-z", "4096")
	q := brokertest.Open(t, Driver(), options, legacy)
	payload := bytes.Repeat([]byte("x"), 4095)
	if err := q.Offer(job.Job{Payload: payload}); err == nil || !strings.Contains(err.Error(), "4094") {
		t.Errorf("a job that the binlog cannot replay gave %v", err)
	}
	q.Add(job.Job{Payload: payload[1:]}, job.Job{Payload: payload[1:]})
	q.Change(q.Next().Receipt, adapters.Retry, nil)
	server.Stop()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	q = brokertest.Open(t, Driver(), options, legacy)
	for range 2 {
		if got := q.Payload(q.Next().Body); !bytes.Equal(got, payload[1:]) {
			t.Errorf("got %d bytes", len(got))
		}
	}
}

func TestEachHostIsOneWatcherHoweverManyConnectionsItHas(t *testing.T) {
	_, options := start(t)
	q, producer := brokertest.Open(t, Driver(), options, plain), brokertest.Open(t, Driver(), options, plain)
	var held []adapters.Delivery
	for range 2 {
		producer.Add(job.Job{})
		held = append(held, q.Next())
		q.Try(adapters.Claim{Max: 1, Wait: time.Second})
	}
	if c := producer.Counts(); c.Watchers != 1 || c.Running != 2 {
		t.Errorf("the counts are %+v", c)
	}
	for _, d := range held {
		q.Change(d.Receipt, adapters.Delete, nil)
	}
}

func TestHigherPriorityIsClaimedFirstAndKeptThroughRetries(t *testing.T) {
	_, options := start(t)
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{ID: "low", Priority: -job.MaxPriority}, job.Job{ID: "normal"}, job.Job{ID: "high", Priority: job.MaxPriority})
	q.Change(q.Next().Receipt, adapters.Retry, nil)
	for _, want := range []string{"high", "normal", "low"} {
		if d := q.Next(); d.ID != want {
			t.Errorf("got %q, want %q", d.ID, want)
		}
	}
}

func TestTradesJobsWithPheanstalk(t *testing.T) {
	server, options := start(t)
	php := func(code string) []byte {
		t.Helper()
		path, err := testserver.Find("php")
		if err != nil {
			t.Fatal(err)
		}
		setup := fmt.Sprintf(`require "Pheanstalk/autoload.php"; $p = Pheanstalk\Pheanstalk::create("127.0.0.1", %d);`, server.Port)
		out, err := exec.CommandContext(t.Context(), path, "-r", setup+code).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return out
	}
	q := brokertest.Open(t, Driver(), options, legacy)
	php(`$p->useTube("legacy")->put("{\"n\":9007199254740993}\r\n\x00\xff", 1024, 0, 90);`)
	d := q.Next()
	if got := q.Payload(d.Body); string(got) != "{\"n\":9007199254740993}\r\n\x00\xff" || d.Lease != 90*time.Second {
		t.Errorf("got %q for %s", got, d.Lease)
	}
	q.Change(d.Receipt, adapters.Retry, nil) // its copy must stay out of PHP's sight
	q.Add(job.Job{Payload: []byte("from\x00Go")})
	got := php(`$p->watch("legacy"); while ($j = $p->reserveWithTimeout(0)) { echo $j->getData(); $p->delete($j); }`)
	if string(got) != "from\x00Go" {
		t.Errorf("PHP got %q", got)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(append(frameHead(whole, []byte("header")), "data"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if kind, header, content := parseFrame(data); kind != 0 && !bytes.Equal(append(frameHead(kind, header), content...), data) {
			t.Errorf("the frame %q does not round-trip", data)
		}
	})
}
