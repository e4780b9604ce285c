package web

import (
	_ "embed" // for the OpenAPI file
	"net/http"
	"slices"
)

//go:embed openapi.yaml
var openAPI string

// route is one operation. The OpenAPI file must say the same of it.
type route struct {
	method, path string
	needs        role
	load         load
	// params lists the query parameters that it takes.
	params []string
	serve  func(*call) error
}

// acceptsSelection reports whether the route reads a selection of dead jobs from its body.
func (rt *route) acceptsSelection() bool { return slices.Contains(rt.params, "all") }

func routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	const queue, job, schedule = "/v1/queues/{queue}", "/v1/queues/{queue}/jobs/{id}", "/v1/schedules/{name}"
	var (
		paging  = []string{"cursor", "limit", "reverse", "brief", "error", "kind"}
		dead    = []string{"id", "error", "error_group", "kind", "older_than", "newer_than", "limit", "progress"}
		changes = slices.Concat(dead, []string{"all", "dry_run"})
	)
	return []route{
		{get, "/healthz", anyone, loadLight, nil, (*call).healthz},
		{get, "/readyz", anyone, loadLight, nil, (*call).readyz},
		{get, "/metrics", anyone, loadLight, nil, (*call).metrics},
		{post, "/v1/jobs", producer, loadUpload, []string{"queue", "wait"}, (*call).enqueue},
		{get, "/v1/openapi.yaml", operator, loadLight, nil, (*call).describe},
		{get, "/v1/ping", operator, loadLight, nil, (*call).ping},
		{get, "/v1/queues", operator, loadLight, nil, (*call).listQueues},
		{get, queue, operator, loadLight, nil, (*call).showQueue},
		{post, queue + "/pause", operator, loadLight, nil, pauseQueue(true)},
		{post, queue + "/resume", operator, loadLight, nil, pauseQueue(false)},
		{post, queue + "/clear", operator, loadLong, []string{"dry_run", "progress"}, (*call).clearQueue},
		{get, queue + "/jobs", operator, loadPage, slices.Concat(paging, []string{"state"}), (*call).listJobs},
		{get, job, operator, loadPage, []string{"brief"}, (*call).showJob},
		{get, job + "/payload", operator, loadPage, nil, (*call).showPayload},
		{get, job + "/result", operator, loadPage, nil, (*call).showResult},
		{post, job + "/cancel", operator, loadPage, nil, (*call).cancelJob},
		{get, queue + "/dead", operator, loadPage, slices.Concat(paging, []string{"id", "error_group", "older_than", "newer_than"}), (*call).listDead},
		{get, queue + "/dead/summary", operator, loadLong, slices.Concat(dead, []string{"reverse"}), (*call).summarizeDead},
		{get, queue + "/dead/selections", operator, loadLong, dead, (*call).selectDead},
		{post, queue + "/dead/retry", operator, loadLong, slices.Concat(changes, []string{"spread", "delay"}), (*call).retryDead},
		{post, queue + "/dead/delete", operator, loadLong, changes, (*call).deleteDead},
		{get, "/v1/workers", operator, loadLight, []string{"queue", "stale", "stuck"}, (*call).listWorkers},
		{post, "/v1/workers/prune", operator, loadLight, nil, (*call).pruneWorkers},
		{get, "/v1/schedules", operator, loadLight, nil, (*call).listSchedules},
		{post, schedule + "/fire", operator, loadLight, nil, (*call).fireSchedule},
		{post, schedule + "/pause", operator, loadLight, nil, pauseSchedule(true)},
		{post, schedule + "/resume", operator, loadLight, nil, pauseSchedule(false)},
	}
}

// newMux also routes what is wrong, since the mux's own errors are not JSON.
func (h *Handler) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, rt := range routes() {
		mux.Handle(rt.method+" "+rt.path, h.endpoint(rt))
		mux.Handle(rt.path, h.endpoint(route{needs: min(rt.needs, producer), serve: func(c *call) error {
			c.w.Header().Set("Allow", rt.method)
			return &problem{status: http.StatusMethodNotAllowed, Code: "wrong_method", Message: "this route takes " + rt.method}
		}}))
	}
	mux.Handle("/v1/", h.endpoint(route{needs: producer, serve: (*call).elsewhere}))
	mux.Handle("/", h.endpoint(route{needs: anyone, serve: (*call).elsewhere}))
	return mux
}

func (c *call) describe() error {
	return c.write(http.StatusOK, []string{"application/yaml"}, []byte(openAPI))
}
