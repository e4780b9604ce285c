package http

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

func TestIdempotencyKeyDiffersByQueueAndNotByAttempt(t *testing.T) {
	plugin := open(t, settings{"url": serve(t, echo("Idempotency-Key"))})
	expectBody(t, plugin.Run(sdk.Job{Queue: "mail", ID: "order-42"}), "POST mail:order-42 ")
	expectBody(t, plugin.Run(sdk.Job{Queue: "mail", ID: "order-42", Attempt: 2}), "POST mail:order-42 ")
	expectBody(t, plugin.Run(sdk.Job{Queue: "billing", ID: "order-42"}), "POST billing:order-42 ")
}

func TestEachAttemptSendsOneRequest(t *testing.T) {
	var requestCount atomic.Int32
	plugin := open(t, settings{"url": serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); requestCount.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})})
	expectBody(t, plugin.Run(sdk.Job{Payload: []byte("x")}), "")
	if result := plugin.Run(sdk.Job{Payload: []byte("x")}); result.Outcome != sdktest.Failed || requestCount.Load() != 2 {
		t.Errorf("got %s after %d requests, expected a failure after 2", result.Outcome, requestCount.Load())
	}
}

func TestStatus413WithoutRetryAfterIsPermanent(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	expect.Result(t, open(t, settings{"url": url}).Run(sdk.Job{}), "permanent 413")
}

func TestStatusDecidesTheOutcomeOfAnIncompleteBody(t *testing.T) {
	for status, expected := range map[int]sdktest.Outcome{200: sdktest.Done, 400: sdktest.Permanent, 503: sdktest.Failed} {
		for _, contentLength := range [][]string{{"100"}, nil} {
			url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Content-Length"] = contentLength
				w.WriteHeader(status)
				_, _ = io.WriteString(w, "part")
				_ = http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			})
			result := open(t, settings{"url": url}).Run(sdk.Job{})
			if result.Outcome != expected || !strings.HasSuffix(string(result.Output), `"body":"part","cut":true}`) {
				t.Errorf("status %d, Content-Length %v: got %s with %s, expected %s", status, contentLength, result.Outcome, result.Output, expected)
			}
		}
	}
}

func TestSetCookieValuesStaySeparate(t *testing.T) {
	cookies := []string{"a=1; Expires=Tue, 01 Jan 2030 00:00:00 GMT", "b=2"}
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"], w.Header()["Vary"] = cookies, []string{"A", "B"}
	})
	response := expectBody(t, open(t, settings{"url": url}).Run(sdk.Job{}), "")
	if !slices.Equal(response.Cookies, cookies) || response.Headers["Set-Cookie"] != strings.Join(cookies, "\n") || response.Headers["Vary"] != "A, B" {
		t.Errorf("got the cookies %q and the headers %q", response.Cookies, response.Headers)
	}
}
