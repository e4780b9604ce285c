package web

import (
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

func TestSelectionRequests(t *testing.T) {
	a := newAPI(t, bothTokens+"queue \"other\" {\nbackend = \"main\"\n}\n")
	const dead = "/v1/queues/q/dead"
	a.want("GET "+dead+"/selections", "", 200, `{"result":{"selected":0}}`)
	a.addDead(job.Job{ID: "a"}, job.Job{ID: "b"})
	selection, _, _ := strings.Cut(a.want("GET "+dead+"/selections", "", 200, `"count":2}`+"\n"+`{"result":{"selected":2}}`), "\n")
	a.addDead(job.Job{ID: "c"})

	a.want("GET "+dead+"?brief=true", "", 200, `"headline":"cancelled by an operator"`)
	a.want("GET "+dead+"/selections?error_group=x", "", 400, `"field":"error_group"`)
	a.want("POST "+dead+"/delete?all=true", `{"selection":"!"}`, 400, `"field":"selection"`)
	a.want("POST "+dead+"/delete?all=true", `{"selection":""}`, 400, `"field":"selection"`)
	a.want("POST "+dead+"/delete?all=true", `{"selection":null}`, 400, "the body must be")
	a.want("POST "+dead+"/delete?kind=mail", selection, 400, "cannot be combined")
	a.want("POST /v1/queues/other/dead/delete", selection, 200, `"changed":0`)
	a.want("POST "+dead+"/retry?delay=1h", selection, 200, `"selected":2,"changed":2,"moved":0`)
	a.want("POST "+dead+"/delete", selection, 200, `"selected":2,"changed":0,"moved":2`)
	a.want("GET /v1/queues/q", "", 200, `"ready":0,"delayed":2,"running":0,"done":0,"dead":1`)
}
