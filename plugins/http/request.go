package http

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
)

func (e *executor) requestFor(job *sdk.Job) (request *httpcall.Request, err error) {
	if e.url != nil {
		request = &httpcall.Request{Method: e.Method, URL: e.url, Header: maps.Clone(e.header), Body: job.Payload}
	} else if request, err = describedRequest(job); err != nil {
		return nil, err
	}
	request.NoReplay = true
	// An id is unique only within its queue. A queue name contains no colon.
	request.SetDefault("Idempotency-Key", job.Queue+":"+job.ID)
	request.Header["Hostler-Job-Id"] = []string{job.ID}
	request.Header["Hostler-Job-Queue"] = []string{job.Queue}
	request.Header["Hostler-Job-Attempt"] = []string{strconv.Itoa(job.Attempt)}
	if job.Kind != "" {
		request.Header["Hostler-Job-Kind"] = []string{job.Kind}
	}
	return request, nil
}

// describedRequest reads the payload of an allow_hosts executor.
func describedRequest(job *sdk.Job) (*httpcall.Request, error) {
	var payload struct {
		Method     string            `json:"method"`
		URL        string            `json:"url"`
		Headers    map[string]string `json:"headers"`
		Body       json.RawMessage   `json:"body"`
		BodyBase64 *string           `json:"body_base64"`
	}
	err := job.DecodeStrict(&payload)
	if err != nil {
		return nil, err
	}
	request := new(httpcall.Request)
	if request.URL, err = httpcall.ParseURL(payload.URL); err != nil {
		return nil, sdk.BadPayload("url", "%w", err)
	}
	if request.Header, err = httpcall.ParseHeaders(payload.Headers); err != nil {
		return nil, sdk.BadPayload("headers", "%w", err)
	}
	if request.Body, err = readBody(payload.Body, payload.BodyBase64); err != nil {
		return nil, err
	}
	usual := http.MethodGet
	if request.Body != nil {
		usual = http.MethodPost
	}
	request.Method = cmp.Or(strings.ToUpper(payload.Method), usual)
	if err := httpcall.CheckMethod(request.Method); err != nil {
		return nil, sdk.BadPayload("method", "%w", err)
	}
	return request, nil
}

// readBody takes a string as the text to send, and any other JSON exactly as written.
func readBody(raw json.RawMessage, encoded *string) ([]byte, error) {
	var text string
	switch given := raw != nil && string(raw) != "null"; {
	case given && encoded != nil:
		return nil, sdk.BadPayload("body", "and body_base64 cannot both be set")
	case given && json.Unmarshal(raw, &text) == nil:
		return []byte(text), nil
	case given:
		return raw, nil
	case encoded == nil:
		return nil, nil
	}
	body, err := base64.StdEncoding.DecodeString(*encoded)
	if err != nil {
		return nil, sdk.BadPayload("body_base64", "is not base64: %w", err)
	}
	return body, nil
}
