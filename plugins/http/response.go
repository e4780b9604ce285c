package http

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
)

const (
	// maxRetryAfter keeps a server's slip from shelving a job for years.
	maxRetryAfter = 24 * time.Hour
	excerptSize   = 300
	// minSecret is the shortest part of a request that is worth hiding.
	minSecret = 4
)

type result struct {
	Status     int               `json:"status"`
	Headers    map[string]string `json:"headers"`
	Cookies    []string          `json:"cookies,omitempty"`
	Body       *string           `json:"body,omitzero"`
	BodyBase64 []byte            `json:"body_base64,omitempty"`
	Cut        bool              `json:"cut,omitzero"`
}

// encodeResult gives the body as text where it is text and then fits in a result.
func encodeResult(response *httpcall.Response) []byte {
	r := result{Status: response.Status, Headers: response.Headers, Cut: response.Cut}
	if cookies := response.Headers["Set-Cookie"]; cookies != "" {
		r.Cookies = strings.Split(cookies, "\n")
	}
	text := response.Body
	for cutRune := 1; response.Cut && cutRune < utf8.UTFMax && !utf8.Valid(text); cutRune++ {
		text = text[:len(text)-1]
	}
	if utf8.Valid(text) {
		r.Body = new(string(text))
		if encoded := r.encode(); len(encoded) <= sdk.MaxResult {
			return encoded
		}
	}
	r.Body, r.BodyBase64 = nil, response.Body
	return r.encode()
}

func (r *result) encode() []byte {
	// A header that is not UTF-8 gets replacement characters, so nothing can fail.
	encoded, _ := json.Marshal(r, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return encoded
}

// judge turns a status into the job's outcome.
func judge(request *httpcall.Request, response *httpcall.Response) error {
	status := response.Status
	if status/100 == 2 {
		return nil
	}
	message := strings.TrimSpace(fmt.Sprintf("%s: %d %s", request, status, http.StatusText(status)))
	if status/100 == 3 {
		message += "; redirects are not followed"
	} else if said := excerpt(request, response.Body); said != "" {
		message += ": " + said
	}
	err := errors.New(message)
	if !isRetryable(response) {
		return sdk.Permanent(err)
	}
	if wait := retryAfter(response.Headers["Retry-After"], time.Now()); wait > 0 {
		return sdk.RetryAfter(err, wait)
	}
	return err
}

// isRetryable reports whether the same request may succeed later, given a status outside 2xx.
func isRetryable(response *httpcall.Response) bool {
	switch response.Status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	case http.StatusConflict:
		// An earlier request with the same Idempotency-Key may still be running. That can be so
		// on attempt 1 too, since a job that a shutdown interrupted keeps its attempt number.
		return true
	case http.StatusRequestEntityTooLarge:
		// Retry-After marks the condition as temporary (RFC 9110, section 15.5.14).
		return response.Headers["Retry-After"] != ""
	}
	return response.Status/100 == 5
}

// retryAfter returns no more than 0 where the queue's backoff is to apply.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(at.Sub(now), maxRetryAfter)
	}
	return 0
}

// excerpt is the start of an error page, without the parts of the request that such
// pages often repeat and that may be secret.
func excerpt(request *httpcall.Request, body []byte) string {
	u := request.URL
	password, _ := u.User.Password()
	secrets := []string{u.EscapedPath(), u.Path, u.RawQuery, u.User.Username(), password}
	secrets = append(secrets, strings.Split(u.Path, "/")...)
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	for name, values := range request.Header {
		if name != "Content-Type" && name != "User-Agent" && !strings.HasPrefix(name, "Hostler-") {
			// A credential follows its scheme.
			secrets = append(secrets, values[0][strings.LastIndex(values[0], " ")+1:])
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	text := strings.TrimSpace(strings.NewReplacer(pairs...).Replace(string(body)))
	if len(text) > excerptSize {
		text = text[:excerptSize] + sdk.CutMark
	}
	return strings.Join(strings.Fields(text), " ")
}
