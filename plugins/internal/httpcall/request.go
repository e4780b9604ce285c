package httpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/internal/tracing"
)

// Request is one call. Its parts come from the functions of this file, whose errors
// are to follow the name of the field that was read.
type Request struct {
	Method string
	URL    *url.URL
	// Header is not nil, and Do may add to it.
	Header http.Header
	Body   []byte
	// NoReplay stops net/http from sending the request again after a connection failure.
	NoReplay bool
}

// ParseURL does not repeat the URL in its error, since any part may be a secret.
func ParseURL(raw string) (*url.URL, error) {
	if raw == "" {
		return nil, errors.New("is missing")
	}
	u, err := url.Parse(text.TrimSingleLine(raw))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must be a valid URL that starts with http:// or https://")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		return nil, errors.New("has a port above 65535")
	}
	if strings.Contains(u.RawQuery, " ") {
		return nil, errors.New("has a space in its query; write %20")
	}
	return u, nil
}

// CheckMethod takes a method in upper case.
func CheckMethod(method string) error {
	if !httpguts.ValidHeaderFieldName(method) || method == http.MethodConnect {
		return fmt.Errorf("%q is not one that can be sent", method)
	}
	return nil
}

// ParseHeaders refuses those that would change where a request goes or how it is framed.
func ParseHeaders(headers map[string]string) (http.Header, error) {
	header := make(http.Header, len(headers))
	for name, value := range headers {
		value = text.TrimSingleLine(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("entry %q has a character that a header cannot hold", name)
		}
		switch http.CanonicalHeaderKey(name) {
		case "Host", "Content-Length", "Transfer-Encoding", "Trailer", "Connection", "Upgrade":
			return nil, fmt.Errorf("cannot set %q", name)
		}
		header.Add(name, value)
	}
	return header, nil
}

// String names the request by method and host alone: webhooks keep secrets in the path.
func (r *Request) String() string { return r.Method + " " + r.URL.Scheme + "://" + r.URL.Host }

// SetDefault sets a header, by its canonical name, unless it is set already.
func (r *Request) SetDefault(name, value string) {
	if _, set := r.Header[name]; !set {
		r.Header[name] = []string{value}
	}
}

// addTrace passes on the span of ctx, unless the request names its own.
func (r *Request) addTrace(ctx context.Context) {
	span := tracing.FromContext(ctx)
	if span.Parent == "" || r.Header["Traceparent"] != nil {
		return
	}
	r.SetDefault("Traceparent", span.Parent)
	if span.State != "" {
		r.SetDefault("Tracestate", span.State)
	}
}

func (r *Request) build(ctx context.Context) *http.Request {
	r.SetDefault("User-Agent", "Hostler")
	if len(r.Body) > 0 && r.Header["Content-Type"] == nil {
		if json.Valid(r.Body) {
			r.SetDefault("Content-Type", "application/json")
		} else {
			r.SetDefault("Content-Type", "application/octet-stream")
		}
	}
	request := (&http.Request{Method: r.Method, URL: r.URL, Header: r.Header}).WithContext(ctx)
	if user := r.URL.User; user != nil && r.Header["Authorization"] == nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if len(r.Body) > 0 {
		request.ContentLength = int64(len(r.Body))
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.Body)), nil }
		request.Body, _ = request.GetBody()
	}
	return request
}
