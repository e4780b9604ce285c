package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.yaml.in/yaml/v3"

	"github.com/hostler-dev/hostler/job"
)

func TestTheOpenAPIFileAndTheManualHaveEveryRoute(t *testing.T) {
	var spec struct {
		Paths map[string]map[string]struct {
			Security   *[]map[string][]string
			Parameters []struct {
				Ref string `yaml:"$ref"`
			}
		}
	}
	manual, err := os.ReadFile("../../../docs/api.md")
	if err == nil {
		err = yaml.Unmarshal([]byte(openAPI), &spec)
	}
	if err != nil || len(spec.Paths) != len(routes()) {
		t.Fatalf("%d paths for %d routes: %v", len(spec.Paths), len(routes()), err)
	}
	for _, rt := range routes() {
		operation, found := spec.Paths[rt.path][strings.ToLower(rt.method)]
		var params []string
		for _, p := range operation.Parameters {
			if name := path.Base(p.Ref); !strings.HasPrefix(name, "path_") {
				params = append(params, name)
			}
		}
		needs := operator
		if operation.Security != nil {
			needs = map[int]role{0: anyone, 1: operator, 2: producer}[len(*operation.Security)]
		}
		if !found || len(spec.Paths[rt.path]) != 1 || needs != rt.needs || !slices.Equal(params, rt.params) {
			t.Errorf("%s %s: described %t, with role %d and parameters %q", rt.method, rt.path, found, needs, params)
		}
		if !strings.Contains(string(manual), rt.path+"`") {
			t.Errorf("the manual lacks %s", rt.path)
		}
	}
}

func TestEveryRouteOfTheAPINeedsItsToken(t *testing.T) {
	a := newAPI(t, bothTokens)
	for _, rt := range routes() {
		request := rt.method + " " + rt.path
		if !strings.HasPrefix(rt.path, "/v1/") {
			a.check(a.do("", request, "", nil), 200, "")
			continue
		}
		for _, wrong := range []string{"", token + "x", token[1:]} {
			a.check(a.do(wrong, request, "", nil), 401, `"unauthorized"`)
		}
		if rt.path != "/v1/jobs" {
			a.check(a.do(pushToken, request, "", nil), 403, `"forbidden"`)
		}
	}
	a.check(a.do(pushToken, "POST /v1/jobs", "", strings.NewReader(`{"queue":"q"}`)), 201, `"id"`)
}

func TestWithoutATokenThereIsNoAPI(t *testing.T) {
	a := newAPI(t, "")
	a.check(a.do("", "POST /v1/jobs", "", strings.NewReader(`{"queue":"q"}`)), 404, `"api_off"`)
	a.check(a.do("", "GET /readyz", "", nil), 200, `"ok"`)
}

func TestOperationsAndTheirErrors(t *testing.T) {
	a := newAPI(t, bothTokens+"schedule \"s\" {\ncron = \"@daily\"\nqueue = \"q\"\n}\n")
	const payload, q = `{"n": 12345678901234567890.0,  "s":"<&>"}`, "/v1/queues/q"
	for _, step := range []struct {
		request, body string
		status        int
		part          string
	}{
		{"POST /v1/jobs?queue=q", "\uFEFF" + `{"id":"a/b","payload":` + payload + "}\r\n", 201, `{"queue":"q","id":"a/b","duplicate":false}`},
		{"POST /v1/jobs?queue=q", `{"id":"a/b"}`, 200, `"duplicate":true`},
		{"POST /v1/jobs?queue=q", `{"queue":"r"}`, 400, `"field":"queue"`},
		{"POST /v1/jobs", `{"queue":"r"}`, 404, "unknown_queue"},
		{"POST /v1/jobs", "{}\n{}", 400, "x-ndjson"},
		{"POST /v1/jobs?wait=1h", "{}", 400, "at most"},
		{"GET /v1/jobs", "", 405, "wrong_method"},
		{"GET " + q + "/jobs/a%2Fb", "", 200, `"payload":` + payload},
		{"GET " + q + "/jobs/a%2Fb/payload", "", 200, payload},
		{"GET " + q + "/jobs/none", "", 404, "unknown_job"},
		{"GET " + q + "/jobs?state=redy", "", 400, "did you mean"},
		{"GET " + q + "/jobs?cursor=abcdefgh", "", 400, `"field":"cursor"`},
		{"GET " + q + "/jobs?limit=1001", "", 400, `"field":"limit"`},
		{"POST " + q + "/pause", "", 200, `"paused":true`},
		{"GET /v1/queues", "", 200, `"paused":true`},
		{"POST " + q + "/resume", "", 200, `"paused":false`},
		{"POST " + q + "/jobs/a%2Fb/cancel", "", 200, `"pending":false`},
		{"POST " + q + "/jobs/a%2Fb/cancel", "", 409, "finished"},
		{"GET " + q + "/dead?id=none&id=a%2Fb", "", 200, `"id":"a/b"`},
		{"GET " + q + "/dead?older_than=1h", "", 200, `{"jobs":[],"cursor":null}`},
		{"GET " + q + "/dead/summary", "", 200, `"cause":"cancelled"`},
		{"POST " + q + "/dead/delete", "", 400, "say which"},
		{"POST " + q + "/dead/delete?all=true&kind=", "", 400, "is empty"},
		{"POST " + q + "/dead/delete?all=true&dryrun=true", "", 400, `did you mean \"dry_run`},
		{"POST " + q + "/dead/delete?all=true", `{"kind":"x"}`, 400, "query string"},
		{"POST " + q + "/clear", `{"kind":"x"}`, 400, "no body"},
		{"POST " + q + "/dead/delete?all=true&dry_run=true", "", 200, `"selected":1,"changed":0`},
		{"POST " + q + "/dead/retry?all=true&progress=true", "", 200, `"blocked":0}}` + "\n" + `{"result":{"queue":"q","dry_run":false,"selected":1,"changed":1`},
		{"POST " + q + "/clear", "", 200, `"changed":1`},
		{"POST /v1/schedules/s/fire", "", 200, `"id":"s@manual-`},
		{"POST /v1/schedules/s/fire", "", 409, "overlap"},
		{"POST /v1/schedules/t/fire", "", 404, "unknown_schedule"},
		{"POST /v1/schedules/s/pause", "", 200, `"paused":true`},
		{"GET /v1/schedules", "", 200, `"state":"paused"`},
		{"GET /v1/workers?stale=true", "", 200, `{"hosts":[]}`},
		{"POST /v1/workers/prune", "", 200, `{"pruned":0}`},
		{"GET /v1/ping", "", 200, `"ok":true`},
	} {
		a.want(step.request, step.body, step.status, step.part)
	}
}

func TestEachLineHasItsOutcomeInOrder(t *testing.T) {
	a := newAPI(t, bothTokens)
	body := "\uFEFF{\"id\":\"a\"}\r\n\r\nnonsense\r\n{\"id\":\"a\"}\n{\"priority\":5000}\n{\"queue\":\"r\"}"
	got := strings.Split(a.check(a.do(pushToken, "POST /v1/jobs?queue=q", typeLines[0], strings.NewReader(body)), 207, ""), "\n")
	for i, start := range []string{`1,"queue":"q","id":"a","duplicate":false`, `3,"error"`, `4,"queue":"q","id":"a","duplicate":true`, `5,"error"`, `6,"error"`} {
		if !strings.HasPrefix(got[i], `{"line":`+start) {
			t.Errorf("got %s, want line %s", got[i], start)
		}
	}
	a.check(a.do(token, "POST /v1/jobs?queue=q", typeLines[0], strings.NewReader(strings.Repeat("{}\n", maxLines+1))), 413, "lines")
	// A reader that hides its length is sent in chunks.
	a.check(a.do(token, "POST /v1/jobs?queue=q", typeLines[0], io.MultiReader(strings.NewReader(strings.Repeat("{}\n", 6000)))), 200, `{"line":6000,`)
	a.check(a.do(token, "POST /v1/jobs", "", io.MultiReader(strings.NewReader(strings.Repeat(" ", maxBody+1)))), 413, "32 MiB")
	a.want("GET /v1/queues/q", "", 200, `"ready":6001`)
}

func TestAProducerWaitsOnlyForTheJobThatItAdded(t *testing.T) {
	a := newAPI(t, bothTokens)
	a.addDead(job.Job{ID: "theirs", Payload: []byte("secret")})
	const repeat = `{"queue":"q","id":"theirs"}`
	if got := a.check(a.do(pushToken, "POST /v1/jobs?wait=1m", "", strings.NewReader(repeat)), 409, "duplicate"); strings.Contains(got, "secret") {
		t.Error(got)
	}
	a.want("POST /v1/jobs?wait=1m", repeat, 200, "secret")
	a.want("POST /v1/jobs?wait=1ms", `{"queue":"q"}`, 202, `"duplicate":false`)

	answers := make(chan *httptest.ResponseRecorder)
	go func() {
		answers <- a.do(pushToken, "POST /v1/jobs?wait=1m", "", strings.NewReader(`{"queue":"q","id":"mine"}`))
	}()
	for a.do(token, "POST /v1/queues/q/jobs/mine/cancel", "", nil).Code != 200 {
		time.Sleep(time.Millisecond)
	}
	a.check(<-answers, 200, `"state":"dead"`)
	a.Interrupt()
	a.want("POST /v1/jobs?wait=5m", `{"queue":"q"}`, 202, `"id"`)
}

func TestFilteredBriefPagesShowEachMatchOnce(t *testing.T) {
	a := newAPI(t, bothTokens)
	var want, got []string
	for i := range 100 {
		j := job.Job{ID: fmt.Sprintf("j%03d", i), Kind: fmt.Sprint("k", i%3), Payload: []byte(strings.Repeat("€", 1000))}
		if a.addDead(j); i%3 == 1 {
			want = append(want, j.ID)
		}
	}
	for cursor, more := "", true; more; more = cursor != "" {
		var page struct {
			Jobs   []struct{ ID string }
			Cursor string
		}
		body := a.want("GET /v1/queues/q/dead?kind=k1&limit=7&brief=true&cursor="+cursor, "", 200, `"payload_text":"`+strings.Repeat("€", 85)+`"`)
		a.must(json.Unmarshal([]byte(body), &page))
		for _, j := range page.Jobs {
			got = append(got, j.ID)
		}
		if cursor = page.Cursor; len(page.Jobs) > 7 {
			t.Errorf("a page of %d", len(page.Jobs))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestACrowdIsToldToComeBack(t *testing.T) {
	a := newAPI(t, bothTokens)
	a.limits.turn = time.Millisecond
	a.must(a.uploads.Acquire(t.Context(), uploadMemory))
	a.want("POST /v1/jobs", `{"queue":"q"}`+strings.Repeat(" ", smallBody), 429, "busy")
	a.want("POST /v1/jobs", `{"queue":"q"}`, 201, "")
}

func TestAStalledBodyIsGivenUp(t *testing.T) {
	a := newAPI(t, bothTokens)
	a.limits.transfer = 2 * time.Second
	listener, err := Listen("127.0.0.1:0", a.Handler, hclog.NewNullLogger())
	a.must(err)
	listener.Start()
	defer listener.Close(t.Context())
	conn, err := net.Dial("tcp", listener.Addr().String())
	a.must(err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{", token, maxBody)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	a.must(err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusRequestTimeout {
		t.Error(answer.Status)
	}
	a.must(a.uploads.Acquire(t.Context(), uploadMemory))
}
