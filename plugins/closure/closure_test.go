package closure

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

type values = map[string]any

func TestMain(m *testing.M) {
	protocoltest.ServeIfAsked(Serve)
	os.Exit(m.Run())
}

func open(t *testing.T, settings values) *sdktest.Plugin {
	t.Parallel()
	return sdktest.Start(t, New(), sdktest.Config{Settings: settings, Targets: []string{"next"}})
}

// script is a job whose main has this body.
func script(t *testing.T, body string) sdk.Job {
	return expect.Job(t, client.Closure{Source: "def main():\n  " + strings.ReplaceAll(body, "\n", "\n  ")})
}

func TestArgsAndCapturesStayData(t *testing.T) {
	closure := client.Closure{
		Source:   "def main(n, text): return [n + 1, text, offset, 1.0, 0.12345678901234568, [], {}]",
		Args:     values{"n": uint64(1<<64 - 1), "text": `"); fail("`},
		Captures: values{"offset": 9007199254740993},
	}
	want := `done [18446744073709551616,"\"); fail(\"",9007199254740993,1.0,0.12345678901234568,[],{}]`
	expect.Result(t, open(t, nil).Run(expect.Job(t, closure)), want)
}

func TestEmptyListIsEmptyCaptures(t *testing.T) {
	expect.Result(t, open(t, nil).Run(sdk.Job{Payload: []byte(`{"source": "def main(): return 1", "captures": []}`)}), "done 1")
}

func TestUnreadablePayloadsAreDead(t *testing.T) {
	expect.Payloads(t, open(t, nil), map[string]string{
		`{"source": "\ufeffdef main(a, b):\r\n  return a - b\r\n", "args": [3, 1]}`: "done 2",
		`{}`:                                  "permanent source is missing",
		`{"source": 1}`:                       "permanent source must be a string",
		`{"source": "x = 1"}`:                 "permanent must define a function called main",
		`{"source": "\ndef main("}`:           "permanent source:2:",
		`{"source": "def main(): open('f')"}`: "permanent source:1:13: undefined: open",
		`{"source": "load('os', 'x')"}`:       "permanent load is not available",
		`{"source": "def main(a): pass", "args": {"b": 1}}`: "permanent args do not fit",
		`{"source": "def main(): pass", "args": 1}`:         "permanent args must be an object or a list",
		`{"source": "x", "captures": {"a b": 1}}`:           `permanent captures has the key "a b"`,
		`{"source": "x", "captures": [1]}`:                  "permanent captures must be an object",
		`{"source": "` + strings.Repeat("#", 2<<20) + `"}`:  "permanent the limit is",
		`{"source": "` + strings.Repeat("(", 1<<19) + `"}`:  "permanent source:1:",
	})
}

func TestScriptChoosesItsOutcome(t *testing.T) {
	plugin := open(t, values{"max_steps": 10_000})
	for body, want := range map[string]string{
		"pass": "done ",
		`return [math.sqrt(4), json.decode("1"), time.parse_duration("1m").seconds, job.attempt]`: "done [2.0,1,60.0,1]",
		"def inner():\n  return 1 // 0\ninner()":                                                  "failed source:3:14: in inner: floored division by zero\n  called from source:4:8: in main",
		`fail("no")`:                                                                              "failed source:2:7: in main: fail: no",
		`permanent("no")`:                                                                         "permanent source:2:12: in main: no",
		`retry()`:                                                                                 "failed asked for a retry",
		`snooze("1m")`:                                                                            "snoozed 1m",
		"while True: pass":                                                                        "permanent more than max_steps (10000)",
		"return main":                                                                             "permanent main's result",
	} {
		expect.Result(t, plugin.Run(script(t, body)), want)
	}
	if got := plugin.Run(script(t, `print("hm"); retry("busy", after = 2 * time.second)`)); got.Delay != 2*time.Second || fmt.Sprint(got.Logs) != "[hm]" {
		t.Errorf("got %+v", got)
	}
}

func TestTimeoutEndsAnEndlessLoop(t *testing.T) {
	plugin := open(t, values{"max_steps": 0})
	endless := script(t, "while True: pass")
	endless.Timeout = 50 * time.Millisecond
	expect.Result(t, plugin.Run(endless), "failed ")
	expect.Result(t, plugin.Run(script(t, "return 1")), "done 1")
}

func TestCachedProgramSharesNoState(t *testing.T) {
	e := New().(*executor)
	plugin := sdktest.Start(t, e, sdktest.Config{})
	closure := client.Closure{Source: "seen = []\ndef main(d = []):\n  seen.append(1); d.append(1); c.append(1)\n  return seen + d + c"}
	closure.Captures = values{"c": []int{}}
	for range 2 {
		expect.Result(t, plugin.Run(expect.Job(t, closure)), "done [1,1,1]")
	}
	if cached := e.programs.cache.Len(); cached != 1 {
		t.Errorf("%d programs are cached", cached)
	}
	closure.Captures = nil
	expect.Result(t, plugin.Run(expect.Job(t, closure)), "permanent undefined: c")
	expect.Result(t, plugin.Run(script(t, "json.encode = 1")), "failed can't assign")
}

func TestEnqueue(t *testing.T) {
	plugin := open(t, nil)
	got := plugin.Run(script(t, `enqueue("next", {"n": 1 << 70}, kind = "k", delay = time.minute); enqueue("next", payload_text = "t")`))
	want := []sdk.FollowUp{
		{Queue: "next", Kind: "k", Delay: time.Minute, Payload: []byte(`{"n":1180591620717411303424}`)},
		{Queue: "next", Payload: []byte("t")},
	}
	if diff := cmp.Diff(want, got.FollowUps); diff != "" {
		t.Error(diff, got.Error)
	}
	expect.Result(t, plugin.Run(script(t, `enqueue("other")`)), "permanent source:2:10: in main: follow-up job")
	expect.Result(t, plugin.Run(script(t, `enqueue("next", dealy = "1s")`)), "permanent dealy")
}

func TestHTTPKeepsToAllowHosts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("A", r.Header.Get("A"))
		w.WriteHeader(http.StatusTeapot)
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	post := script(t, `r = http.post("`+server.URL+`", {"n": 1}, headers = {"a": "b"})`+"\n"+`return [r.status, r.headers["A"], json.decode(r.body)]`)
	expect.Result(t, open(t, values{"allow_hosts": []string{"127.0.0.1"}}).Run(post), `done [418,"b",{"n":1}]`)
	expect.Result(t, sdktest.Run(t, New(), post), "permanent allow_hosts does not allow it")
}

func TestMemoryIsBoundedByDefaultAndNotLeftToTheNextJob(t *testing.T) {
	t.Parallel()
	p := protocoltest.Launch(t, protocoltest.Command())
	description, err := p.Client.Describe(t.Context(), &protocol.DescribeRequest{})
	if err != nil || description.DefaultKillMemory != killMemory || description.MaxJobsPerProcess != 1 {
		t.Errorf("described as %v, %v", description, err)
	}
	p.Run(nil, 1).Send(protocoltest.Never,
		&protocol.Job{Payload: script(t, "return 1").Payload},
		&protocol.Job{Payload: script(t, `return len("x" * (130 << 20))`).Payload},
	)
	if results := p.Results(); len(results) != 2 || !results[1].Retire || results[1].Outcome != protocol.Outcome_OUTCOME_DONE {
		t.Errorf("got %v", results)
	}
}

func BenchmarkCachedScript(b *testing.B) {
	plugin := sdktest.Start(b, New(), sdktest.Config{})
	job := sdk.Job{Payload: []byte(`{"source": "def main(x): return x + y", "args": {"x": 1}, "captures": {"y": 2}}`)}
	for b.Loop() {
		plugin.Run(job)
	}
}
