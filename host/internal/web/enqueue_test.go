package web

import (
	"net/http"
	"strings"
	"testing"
)

func TestArrayOfJobsIsRejectedNamingJSONLines(t *testing.T) {
	a := newAPI(t, bothTokens)
	for _, contentType := range []string{"application/json", typeLines[0]} {
		for _, body := range []string{`[{"id":"a"},{"id":"b"}]`, "\uFEFF [\r\n]", `[]`} {
			response := a.do(token, "POST /v1/jobs?queue=q", contentType, strings.NewReader(body))
			if response.Code == http.StatusCreated || !strings.Contains(response.Body.String(), "JSON Lines") {
				t.Errorf("%s %q: got %d %s", contentType, body, response.Code, response.Body)
			}
		}
	}
}

func TestTokenMayHaveAByteOrderMark(t *testing.T) {
	a := newAPI(t, bothTokens)
	a.check(a.do("\uFEFF"+pushToken, "POST /v1/jobs?queue=q", "", strings.NewReader(`{"id":"a"}`)), http.StatusCreated, `"a"`)
}
