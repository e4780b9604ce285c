package e2e_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/job"
)

const (
	traceID      = "4bf92f3577b34da6a3ce929d0e0e4736"
	producerSpan = "00f067aa0ba902b7"
)

// untraced keeps a host from a collector that the developer's environment names.
var untraced = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="}

func traceparent(span string) string { return "00-" + traceID + "-" + span + "-01" }

// traceReceiver is an OTLP collector, and the target of HTTP jobs.
type traceReceiver struct {
	*httptest.Server
	// spans holds each queue's latest, and headers the trace context that each path was sent.
	spans, headers sync.Map
}

func newTraceReceiver(t *testing.T) *traceReceiver {
	r := new(traceReceiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/v1/traces" {
			r.headers.Store(request.URL.Path, request.Header.Get("Traceparent")+" "+request.Header.Get("Tracestate"))
			return
		}
		body, _ := io.ReadAll(request.Body)
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil {
			t.Error(err)
		}
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					r.spans.Store(strings.TrimPrefix(span.Name, "process "), span)
				}
			}
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// child returns a queue's span and its id, having checked its place in the trace.
func (r *traceReceiver) child(t *testing.T, queue, parent string) (*otlp.Span, string) {
	t.Helper()
	stored, ok := r.spans.Load(queue)
	if !ok {
		t.Fatalf("no span came for queue %s", queue)
	}
	span := stored.(*otlp.Span)
	want(t, "the trace of "+queue, hex.EncodeToString(span.TraceId), traceID)
	want(t, "the parent of "+queue, hex.EncodeToString(span.ParentSpanId), parent)
	return span, hex.EncodeToString(span.SpanId)
}

func spanAttribute(span *otlp.Span, key string) string {
	for _, attribute := range span.Attributes {
		if attribute.Key == key {
			return attribute.Value.GetStringValue()
		}
	}
	return ""
}

// runTracedJobs enqueues, under the producer's span, a job that fans out to every kind
// of executor. It returns the trace context that each was given, by queue.
func runTracedJobs(t *testing.T, r *traceReceiver, hostEnv ...string) (given map[string]string, log string) {
	f := harness.NewFleet(t, harness.Redis, harness.Setup{
		Executor: `targets = ["relay", "persistent", "http", "closure", "raw"]`,
		More: signing + queueOn("raw", "", fmt.Sprintf("format = \"raw\"\nsource = %q", job.NewID())) +
			builtin("relay", "forward", `targets = ["command"]`, `to = "command"`) +
			builtin("command", "process", "", `command = ["sh", "-c", "printf '%s %s' $TRACEPARENT $TRACESTATE > command; echo no luck >&2; exit 9"]
				permanent_exit_codes = [9]`) +
			builtin("persistent", "process", "", "command = [\"sh\", \"worker.sh\"]\npersistent = true") +
			builtin("http", "http", "", fmt.Sprintf("url = %q", r.URL+"/http")) +
			builtin("closure", "closure", "", `allow_hosts = ["127.0.0.1"]`),
	})
	f.Write("worker.sh", `while read -r line; do
		printf '%s' "$line" | sed 's/.*"traceparent":"\([^"]*\)","tracestate":"\([^"]*\)".*/\1 \2/' > persistent
		echo "$line" | sed 's/.*\("id":"[^"]*"\).*/{\1}/'
	done`)
	f.Env = []string{"TRACEPARENT=" + traceparent(producerSpan), "TRACESTATE=shop=7"}
	f.CLI("enqueue", "raw", "from the producer")
	f.CLI("enqueue", harness.Queue, string(script.Script{Enqueue: []job.Job{
		{Queue: "relay"}, {Queue: "persistent"}, {Queue: "http"}, {Queue: "raw", Payload: []byte("a follow-up")},
		{Queue: "closure", Payload: fmt.Appendf(nil, `{"source":"def main():\n  http.get('%s/closure')"}`, r.URL)},
	}}.Payload()))
	f.Env = slices.Concat(untraced, hostEnv)
	log = f.Drain().Log()
	want(t, "jobs in the raw queue", int(f.Counts("raw").Ready), 2)

	given = map[string]string{}
	for _, queue := range []string{"command", "persistent"} {
		written, err := os.ReadFile(f.Path(queue))
		f.Must(err)
		given[queue] = strings.TrimSpace(string(written))
	}
	for _, queue := range []string{"http", "closure"} {
		header, _ := r.headers.Load("/" + queue)
		given[queue], _ = header.(string)
	}
	return given, log
}

func TestOneTraceRunsFromEnqueueToCommandsAndRequests(t *testing.T) {
	t.Parallel()
	r := newTraceReceiver(t)
	given, log := runTracedJobs(t, r, "OTEL_EXPORTER_OTLP_ENDPOINT="+r.URL,
		"OTEL_BSP_SCHEDULE_DELAY=3600000", // so that only the flush on exit sends any
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=hunter2%")
	wantContains(t, log, "bad OpenTelemetry setting")
	want(t, "the log shows a header", strings.Contains(log, "hunter2"), false)

	first, firstID := r.child(t, harness.Queue, producerSpan)
	want(t, "kind", first.Kind, otlp.Span_SPAN_KIND_CONSUMER)
	want(t, "destination", spanAttribute(first, "messaging.destination.name"), harness.Queue)
	want(t, "outcome", spanAttribute(first, "hostler.job.outcome"), "done")
	want(t, "status", first.Status.GetCode(), otlp.Status_STATUS_CODE_UNSET)
	_, relayID := r.child(t, "relay", firstID)
	for queue, parent := range map[string]string{"command": relayID, "persistent": firstID, "http": firstID, "closure": firstID} {
		_, id := r.child(t, queue, parent)
		want(t, "what "+queue+" was given", given[queue], traceparent(id)+" shop=7")
	}
	failed, _ := r.child(t, "command", relayID)
	want(t, "status", failed.Status.GetCode(), otlp.Status_STATUS_CODE_ERROR)
	want(t, "outcome", spanAttribute(failed, "hostler.job.outcome"), "dead")
	wantContains(t, failed.Status.GetMessage(), "no luck")
}

func TestAHostThatDoesNotTracePassesOnTheProducersSpan(t *testing.T) {
	t.Parallel()
	given, _ := runTracedJobs(t, newTraceReceiver(t))
	for queue, got := range given {
		want(t, "what "+queue+" was given", got, traceparent(producerSpan)+" shop=7")
	}
}

func TestTheAPIContinuesTheTraceOfARequest(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{
		More: builtin("command", "process", "", `command = ["sh", "-c", "echo $TRACEPARENT $TRACESTATE"]`) +
			fmt.Sprintf("host {\nlisten = \"127.0.0.1:0\"\ntoken = %q\n}\n", signingKey),
	})
	f.Env = untraced
	host := f.Start()
	host.AwaitLog("listening")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(host.Log())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/v1/jobs?wait=90s", strings.NewReader(`{"queue":"command"}`))
	f.Must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + signingKey}, "Traceparent": {traceparent(producerSpan)}, "Tracestate": {"a=1", "b=2"}}
	response, err := http.DefaultClient.Do(request)
	f.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	f.Must(err)
	wantContains(t, string(body), traceparent(producerSpan)+" a=1,b=2")
}
