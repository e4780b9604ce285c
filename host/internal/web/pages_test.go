package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/host/internal/web/dashboard"
	"github.com/hostler-dev/hostler/job"
)

func TestTheDashboardIsServedWithItsPolicy(t *testing.T) {
	a := newAPI(t, bothTokens)
	a.options.Pages = dashboard.Handler()
	page := a.do("", "GET /", "", nil)
	a.check(page, http.StatusOK, "<title>Hostler</title>")
	if policy := page.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("another site may frame the page: its policy is %q", policy)
	}
	a.check(a.do("", "POST /", "", nil), http.StatusMethodNotAllowed, "only be read")
	for _, path := range []string{"/lib", "/jsconfig.json", "/%2e%2e/dashboard.go"} {
		a.check(a.do("", "GET "+path, "", nil), http.StatusNotFound, "not found")
	}
	a.want("GET /v1/main.js", "", http.StatusNotFound, "unknown_route")
}

func TestTheDashboardNeedsAnOperatorsToken(t *testing.T) {
	for name, host := range map[string]string{"none": "", "a producer's": "host {\nenqueue_token = \"" + pushToken + "\"\n}\n"} {
		t.Run(name, func(t *testing.T) {
			a := newAPI(t, host)
			a.options.Pages = dashboard.Handler()
			a.check(a.do(pushToken, "GET /", "", nil), http.StatusNotFound, "unknown_route")
		})
	}
}

func TestASummaryCanBeOfTheNewestJobs(t *testing.T) {
	a := newAPI(t, bothTokens)
	for _, id := range []string{"first", "last"} {
		a.addDead(job.Job{ID: id})
		time.Sleep(2 * time.Millisecond) // so that they die at different times
	}
	a.want("GET /v1/queues/q/dead/summary?limit=1", "", http.StatusOK, `"example_id":"first"`)
	a.want("GET /v1/queues/q/dead/summary?limit=1&reverse=true", "", http.StatusOK, `"example_id":"last"`)
}
