package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"

	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

// endpoint starts programs/endpoint and returns its URL. It is a process of its own, so
// that it costs a peer in this one just what it costs Hostler.
func (t *trial) endpoint() (string, error) {
	server, err := t.owned.launch(testserver.Spec{
		Command: func(s *testserver.Server) (*exec.Cmd, error) {
			return exec.Command(t.tools.program("endpoint"), s.Addr()), nil
		},
		URL: func(s *testserver.Server) string { return "http://" + s.Addr() },
	})
	if err != nil {
		return "", err
	}
	return server.URL, nil
}

// web keeps a connection open for each caller.
var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: producers}}

// call posts body, or gets if there is none, and fails on any status but 2xx. The token
// may be empty.
func (t *trial) call(url, token string, body []byte) ([]byte, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(t.ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return reply, err
}

// received is how many jobs' requests have reached the endpoint.
func (t *trial) received(endpoint string) (int, error) {
	reply, err := t.call(endpoint+"/count", "", nil)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(reply))
}

// posting gives measure a URL, which must have had one request for each job by its end.
func posting(measure func(t *trial, url string) error) func(*trial) error {
	return func(t *trial) error {
		endpoint, err := t.endpoint()
		if err != nil {
			return err
		}
		if err := measure(t, endpoint+"/quick"); err != nil {
			return err
		}
		got, err := t.received(endpoint)
		if err == nil && got != t.n {
			err = fmt.Errorf("%d jobs made %d requests", t.n, got)
		}
		return err
	}
}

func httpSetup(url, executor string) setup {
	return setup{store: onRedis, plugin: "http", executor: fmt.Sprintf("%s\nconfig {\nurl = %q\n}", executor, url)}
}

func drainPosting(t *trial, url string) error { return httpSetup(url, "").with(drain)(t) }
