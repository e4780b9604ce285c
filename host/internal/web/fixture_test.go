package web

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/job"
)

const (
	token, pushToken = "operator-0123456789", "producer-0123456789"
	bothTokens       = "host {\ntoken = \"" + token + "\"\nenqueue_token = \"" + pushToken + "\"\n}\n"
)

// api is a handler on a memory backend with the queue "q".
type api struct {
	*Handler
	t      *testing.T
	client *client.Client
}

func newAPI(t *testing.T, more string) *api {
	t.Parallel()
	a := &api{t: t, Handler: New(Options{
		Healthy: func(context.Context) error { return nil }, Ready: func() error { return nil },
		Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	})}
	source := "backend \"main\" {\nurl = \"memory:" + job.NewID() + "\"\n}\nqueue \"q\" {\nbackend = \"main\"\n}\n" + more
	cfg, err := config.Parse("hostler.hcl", []byte(source), config.Options{Drivers: []adapters.Driver{memory.Driver(), redis.Driver()}, Work: true})
	a.must(err)
	open := func() (*client.Client, error) { return client.New(cfg.ClientOptions()) }
	a.Switch(cfg, open)
	a.client, err = open()
	a.must(err)
	t.Cleanup(func() {
		a.Close(context.Background())
		a.must(a.client.Close())
	})
	return a
}

func (a *api) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// do sends a request such as "GET /v1/queues".
func (a *api) do(token, request, contentType string, body io.Reader) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, body), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", contentType)
	a.ServeHTTP(w, r)
	return w
}

func (a *api) check(w *httptest.ResponseRecorder, status int, part string) string {
	a.t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), part) {
		a.t.Errorf("got %d %.600s; want %d with %s", w.Code, w.Body, status, part)
	}
	return w.Body.String()
}

// want makes an operator's request, and checks its status and a part of its body.
func (a *api) want(request, body string, status int, part string) string {
	a.t.Helper()
	return a.check(a.do(token, request, "", strings.NewReader(body)), status, part)
}

func (a *api) addDead(jobs ...job.Job) {
	for _, j := range jobs {
		j.Queue = "q"
		result, err := a.client.Enqueue(a.t.Context(), j)
		a.must(err)
		_, err = a.client.Cancel(a.t.Context(), "q", result.ID)
		a.must(err)
	}
}
