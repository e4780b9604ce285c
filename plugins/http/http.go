// Package http is the built-in plugin that makes an HTTP request for each job.
package http

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
)

// Serve runs the plugin. It is called from main.
func Serve() {
	sdk.Serve(New(), sdk.Summary("Makes an HTTP request for each job."), sdk.DefaultJobsPerProcess(64))
}

// New returns the executor, for use with package sdktest.
func New() sdk.Executor { return &executor{} }

type executor struct {
	URL        string            `hcl:"url,optional" doc:"Where every job goes, with its payload as the body."`
	Method     string            `hcl:"method,optional" doc:"With url; POST unless set."`
	Headers    map[string]string `hcl:"headers,optional" doc:"With url; sent with every request."`
	AllowHosts []string          `hcl:"allow_hosts,optional" doc:"The hosts that payloads may describe requests to."`

	jobsPerProcess int
	url            *url.URL
	header         http.Header
	allowed        httpcall.Allowed
	client         *httpcall.Client
}

func (e *executor) SetInfo(info sdk.Info) { e.jobsPerProcess = info.JobsPerProcess }

func (e *executor) Validate() (err error) {
	var problems []error
	check := func(setting string, err error) {
		if err != nil {
			problems = append(problems, sdk.BadSetting(setting, "%v", err))
		}
	}
	if (e.URL == "") == (len(e.AllowHosts) == 0) {
		return errors.New("set exactly one of url and allow_hosts")
	}
	if e.URL == "" {
		e.allowed, err = httpcall.ParseAllowed(e.AllowHosts)
		check("allow_hosts", err)
		if e.Method != "" {
			check("method", errors.New("needs url; with allow_hosts each payload gives its own"))
		}
		if e.Headers != nil {
			check("headers", errors.New("needs url; with allow_hosts they would go to whichever host a payload names"))
		}
		return errors.Join(problems...)
	}
	e.url, err = httpcall.ParseURL(e.URL)
	check("url", err)
	e.header, err = httpcall.ParseHeaders(e.Headers)
	check("headers", err)
	e.Method = cmp.Or(strings.ToUpper(e.Method), http.MethodPost)
	check("method", httpcall.CheckMethod(e.Method))
	return errors.Join(problems...)
}

func (e *executor) Start(context.Context) error {
	if e.url != nil {
		e.client = httpcall.NewUnrestricted(e.jobsPerProcess)
	} else {
		e.client = httpcall.New(e.allowed, e.jobsPerProcess)
	}
	return nil
}

func (e *executor) Execute(ctx context.Context, job *sdk.Job) ([]byte, error) {
	request, err := e.requestFor(job)
	if err != nil {
		return nil, err
	}
	response, err := e.client.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	return encodeResult(response), judge(request, response)
}

func (e *executor) Close() error {
	e.client.Close()
	return nil
}
