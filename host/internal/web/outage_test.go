package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestABackendThatIsDownGivesNullsAndHidesNoOther(t *testing.T) {
	server := testserver.For(t, testserver.Redis())
	a := newAPI(t, bothTokens+fmt.Sprintf("backend \"far\" {\nurl = %q\n}\nqueue \"far\" {\nbackend = \"far\"\n}", server.URL))
	a.want("POST /v1/jobs?queue=far", "{}", 201, "")
	server.Kill()
	got := a.want("GET /v1/queues", "", 200, `"backend":"far","ready":null`)
	if !strings.Contains(got, `"backend":"main","ready":0`) || !strings.Contains(got, `"paused":null,"error":`) {
		t.Error(got)
	}
	a.want("POST /v1/jobs?queue=far", `{"id":"a"}`, 503, `"id":"a"`)
	a.want("GET /v1/queues/far/dead/summary", "", 503, `{"error":{"code":"backend_error"`)
}
