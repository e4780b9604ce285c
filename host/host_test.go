package host_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

func greet(_ context.Context, j *sdk.Job) ([]byte, error) {
	if len(j.Payload) == 0 {
		return nil, errors.New("nobody to greet")
	}
	return fmt.Appendf(nil, "hello, %s", j.Payload), nil
}

func TestMain(m *testing.M) {
	host.Init(map[string]func(){"greet": func() { sdk.Serve(sdk.ExecutorFunc(greet)) }})
	goleak.VerifyTestMain(m)
}

func parse(t *testing.T, url, more string) *config.Config {
	t.Helper()
	return parseWith(t, memory.Driver(), url, more)
}

func parseWith(t *testing.T, driver adapters.Driver, url, more string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("hostler.hcl", fmt.Appendf(nil, `
backend "main" {
  url = %q
}
executor "greeter" {
  plugin  = "greet"
  workers = 1
}
queue "greetings" {
  executor     = "greeter"
  max_attempts = 2
  backoff {
    delays = ["1ms"]
  }
}
%s`, url, more), config.Options{Drivers: []adapters.Driver{driver}, Builtins: []string{"greet"}, Work: true})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// running is a host in a goroutine, and the kinds of event that it has sent.
type running struct {
	*host.Host
	stop func() error

	changed *sync.Cond
	kinds   []event.Kind
}

func start(t *testing.T, cfg *config.Config) *running {
	r := &running{changed: sync.NewCond(new(sync.Mutex))}
	r.Host = host.New(cfg, host.Options{Logger: hclog.NewNullLogger(), OnEvent: func(e event.Event) {
		r.changed.L.Lock()
		defer r.changed.L.Unlock()
		r.kinds = append(r.kinds, e.Kind)
		r.changed.Broadcast()
	}})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.Run(ctx) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() { _ = r.stop() })
	r.await(event.HostStarted)
	return r
}

func (r *running) await(kind event.Kind) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	for !slices.Contains(r.kinds, kind) {
		r.changed.Wait()
	}
}

func TestAnEmbeddedHostTellsOfItsLife(t *testing.T) {
	cfg := parse(t, "memory:life", "")
	c, err := client.New(cfg.ClientOptions())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	h := start(t, cfg)
	if _, err := c.Enqueue(t.Context(), job.Job{Queue: "greetings"}); err != nil {
		t.Fatal(err)
	}
	h.await(event.JobDead)
	h.Pause()
	h.Resume()
	if !h.Ready() {
		t.Error("a working host is not ready")
	}
	if err := h.stop(); err != nil || h.Ready() {
		t.Errorf("after stopping: error %v, ready %t", err, h.Ready())
	}
	want := []event.Kind{
		event.WorkerStarted, event.HostStarted, event.JobStarted, event.JobFailed, event.JobStarted, event.JobDead,
		event.HostPaused, event.HostResumed, event.HostDraining, event.WorkerStopped, event.HostStopped,
	}
	if !slices.Equal(h.kinds, want) {
		t.Errorf("got %v", h.kinds)
	}
}

func TestAReloadKeepsTheJobsOfAPrivateMemoryBackend(t *testing.T) {
	const once = `
schedule "once" {
  cron     = "@every 1s"
  queue    = "greetings"
  payload  = "you"
  max_runs = 1
}`
	h := start(t, parse(t, "memory:", ""))
	h.Pause()
	if err := h.Reload(parse(t, "memory:", once)); err != nil {
		t.Fatal(err)
	}
	h.await(event.ScheduleFired)
	if err := h.Reload(parse(t, "memory:", "")); err != nil {
		t.Fatal(err)
	}
	h.Resume()
	h.await(event.JobDone)
}

func TestSettingsThatThePluginRefusesStopTheHost(t *testing.T) {
	cfg := parse(t, "memory:", "executor \"other\" {\nplugin = \"greet\"\nconfig {\nvolume = 11\n}\n}\nqueue \"q\" {\nexecutor = \"other\"\n}")
	for name, err := range map[string]error{
		"Run":   host.Run(t.Context(), cfg, host.Options{Logger: hclog.NewNullLogger()}),
		"Check": host.Check(t.Context(), cfg),
	} {
		if _, ok := errors.AsType[*config.Problems](err); !ok || !strings.Contains(err.Error(), `hostler.hcl:19:1: unknown`) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
