package http

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

type settings = map[string]any

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, s settings) *sdktest.Plugin {
	return sdktest.Start(t, New(), sdktest.Config{Settings: s})
}

// echo answers with the method, the named headers and the body.
func echo(headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, " ")
		for _, name := range headers {
			fmt.Fprint(w, r.Header.Get(name), " ")
		}
		_, _ = w.Write(body)
	}
}

func expectBody(t *testing.T, got sdktest.Result, want string) result {
	t.Helper()
	r := result{Body: new("")}
	if err := json.Unmarshal(got.Output, &r); err != nil || *r.Body+string(r.BodyBase64) != want || r.Status != http.StatusOK {
		t.Errorf("got %.200s, %q; want the body %.200q", got.Output, got.Error, want)
	}
	return r
}

func TestBadSettingsAreRefused(t *testing.T) {
	expect.Refused(t, New, map[string]settings{
		"exactly one":         {},
		"set exactly":         {"url": "http://a.test", "allow_hosts": []string{"*"}},
		"url must be":         {"url": "http://u:s3cret@a.test:x/"},
		"headers needs url":   {"allow_hosts": []string{"*"}, "headers": map[string]string{"A": "s3cret"}},
		`headers entry "A"`:   {"url": "http://a.test", "headers": map[string]string{"A": "s3cret\nB: c"}},
		"allow_hosts entry 2": {"allow_hosts": []string{"*", "http://u:s3cret@a.test"}},
	})
}

func TestFixedURLGetsThePayloadAndTheJobsID(t *testing.T) {
	url := serve(t, echo("Content-Type", "Idempotency-Key", "Hostler-Job-Attempt", "X-Key", "Authorization"))
	plugin := open(t, settings{"url": strings.Replace(url, "//", "//u:p@", 1), "headers": map[string]string{"x-key": "k"}})
	expectBody(t, plugin.Run(sdk.Job{ID: "a", Payload: []byte(`[1.0, 9007199254740993]`)}), "POST application/json test:a 1 k Basic dTpw [1.0, 9007199254740993]")
	r := expectBody(t, plugin.Run(sdk.Job{ID: "b", Attempt: 2, Payload: []byte("\xff")}), "POST application/octet-stream test:b 2 k Basic dTpw \xff")
	if r.Headers["Date"] == "" {
		t.Errorf("the headers are %v", r.Headers)
	}
}

func TestStatusChoosesTheOutcome(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	plugin := open(t, settings{"url": serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, _ := strconv.Atoi(string(body))
		w.Header().Set("Location", elsewhere)
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(status)
	})})
	for want, statuses := range map[string]string{"done 0s": "200 204", "failed 7s": "408 409 413 425 429 500 503", "permanent 0s": "301 304 307 400 404"} {
		for status := range strings.FieldsSeq(statuses) {
			if got := plugin.Run(sdk.Job{Payload: []byte(status)}); fmt.Sprint(got.Outcome, " ", got.Delay) != want {
				t.Errorf("%s: got %+v", status, got)
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "90": 90 * time.Second, "99999999999999999999": maxRetryAfter, "Tue, 01 Jan 2030 00:01:00 GMT": time.Minute,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %s", header, got)
		}
	}
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	complaining := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "Cannot POST "+r.RequestURI+" with "+r.Header.Get("Authorization"), http.StatusNotFound)
	})
	hangingUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for url, want := range map[string]string{complaining: "permanent 404 Not Found: Cannot POST", hangingUp: "failed EOF", untrusted.URL: "failed certificate"} {
		url = strings.Replace(url, "//", "//u:s3cret1@", 1) + "/hook/s3cret2?key=s3cret3"
		got := open(t, settings{"url": url, "headers": map[string]string{"Authorization": "Bearer s3cret4"}}).Run(sdk.Job{})
		if expect.Result(t, got, want); strings.Contains(got.Error, "s3cret") {
			t.Error(got.Error)
		}
	}
}

func TestLongResponseIsCutAndStillJSON(t *testing.T) {
	for unit, kept := range map[string]int{"€": httpcall.MaxBody - 2, "\x01": httpcall.MaxBody, "\xff": httpcall.MaxBody} {
		body := strings.Repeat(unit, 1<<20)
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		if r := expectBody(t, open(t, settings{"url": url}).Run(sdk.Job{}), body[:kept]); !r.Cut {
			t.Errorf("%q is not marked as cut", unit)
		}
	}
}

func TestPayloadDescribesTheRequest(t *testing.T) {
	url := serve(t, echo("A"))
	plugin := open(t, settings{"allow_hosts": []string{strings.TrimPrefix(url, "http://")}})
	for want, request := range map[string]client.HTTPRequest{
		"GET  ":      {URL: url},
		"POST b <é>": {URL: url, Headers: map[string]string{"a": "b"}, Body: []byte("<é>")},
		"PUT  \xff":  {URL: url, Method: "put", Body: []byte("\xff")},
	} {
		expectBody(t, plugin.Run(expect.Job(t, request)), want)
	}
	with := func(fields string) string { return `{"url": "` + url + `", ` + fields + "}" }
	expectBody(t, plugin.Run(sdk.Job{Payload: []byte(with(`"body": {"n": 1.0}`))}), `POST  {"n": 1.0}`)
	expect.Payloads(t, plugin, map[string]string{
		`{}`:                                   "permanent url is missing",
		`{"url": "file:///x"}`:                 "permanent url must be",
		`{"url": "` + serve(t, echo()) + `"}`:  "permanent allow_hosts does not allow it",
		with(`"method": "A B"`):                "permanent payload: method",
		with(`"headers": {"A": "b\r\nC: d"}`):  "permanent payload: headers",
		with(`"headers": {"host": "other"}`):   `permanent headers cannot set "host"`,
		with(`"body_base64": "!"`):             "permanent body_base64 is not base64",
		with(`"body": "a", "body_base64": ""`): "permanent cannot both be set",
		with(`"bdoy": 1`):                      `permanent unknown field "bdoy"`,
	})
}

func TestStarDoesNotReachLoopback(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	plugin := open(t, settings{"allow_hosts": []string{"*"}})
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		request := client.HTTPRequest{URL: strings.Replace(url, "127.0.0.1", host, 1)}
		expect.Result(t, plugin.Run(expect.Job(t, request)), "permanent not a public address")
	}
}
