package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/text"
)

// role is what a caller may do. Each may do all that the one before may.
type role int

const (
	anyone role = iota
	producer
	operator
)

// tokens holds digests, so that not even a token's length shows in the time that a
// comparison takes. That of a token which is not set is nil, and equals none.
type tokens struct{ operator, producer []byte }

func newTokens(host config.Host) tokens {
	digest := func(token string) []byte {
		if token == "" {
			return nil
		}
		sum := sha256.Sum256([]byte(token))
		return sum[:]
	}
	return tokens{operator: digest(host.Token), producer: digest(host.EnqueueToken)}
}

func (t *tokens) roleOf(authorization string) role {
	scheme, token, _ := strings.Cut(authorization, " ")
	sum := sha256.Sum256([]byte(text.TrimSingleLine(strings.TrimSpace(token))))
	isOperator, isProducer := subtle.ConstantTimeCompare(sum[:], t.operator), subtle.ConstantTimeCompare(sum[:], t.producer)
	switch {
	case !strings.EqualFold(scheme, "Bearer"):
		return anyone
	case isOperator == 1:
		return operator
	case isProducer == 1:
		return producer
	}
	return anyone
}

func (c *call) authorize(needs role) error {
	t := &c.site.tokens
	if t.operator == nil && t.producer == nil {
		return &problem{status: http.StatusNotFound, Code: "api_off", Message: "the API is off; set token or enqueue_token in the host block"}
	}
	switch c.role = t.roleOf(c.r.Header.Get("Authorization")); {
	case c.role == anyone:
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="hostler"`)
		return &problem{status: http.StatusUnauthorized, Code: "unauthorized", Message: "the token is missing or wrong; send it as Authorization: Bearer TOKEN"}
	case c.role < needs:
		return &problem{status: http.StatusForbidden, Code: "forbidden", Message: "this token may only enqueue"}
	}
	return nil
}
