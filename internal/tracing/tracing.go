// Package tracing carries W3C trace context between contexts, jobs' meta, HTTP
// headers and environments. It records nothing, and links only OpenTelemetry's API.
package tracing

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/hostler-dev/hostler/job"
)

// The names of trace context in a job's meta, and in an environment.
const (
	ParentKey      = "traceparent"
	StateKey       = "tracestate"
	ParentVariable = "TRACEPARENT"
	StateVariable  = "TRACESTATE"
)

// maxState is as much tracestate as W3C asks a system to pass on.
const maxState = 512

// Carrier is a span's context as text. The zero value is no span.
type Carrier struct{ Parent, State string }

// FromContext returns the span of ctx. Its text is valid, so it is safe in a header
// or an environment.
func FromContext(ctx context.Context) Carrier {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return Carrier{}
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return FromMeta(fields)
}

// FromMeta returns what a job's meta says, which may not be valid.
func FromMeta(meta map[string]string) Carrier {
	c := Carrier{Parent: meta[ParentKey], State: meta[StateKey]}
	if len(c.State) > maxState {
		c.State = ""
	}
	return c
}

// FromHeader returns what a request's headers say, which may not be valid.
func FromHeader(header http.Header) Carrier {
	return Carrier{Parent: header.Get("Traceparent"), State: strings.Join(header.Values("Tracestate"), ",")}
}

// Attach returns ctx with c as its span, or ctx itself if c is not valid.
func (c Carrier) Attach(ctx context.Context) context.Context {
	if c.Parent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{ParentKey: c.Parent, StateKey: c.State})
}

// AddTo is [Carrier.ReplaceIn], except that a traceparent in meta stays.
func (c Carrier) AddTo(meta map[string]string) map[string]string {
	if c.Parent == "" || meta[ParentKey] != "" {
		return meta
	}
	return c.ReplaceIn(meta)
}

// ReplaceIn returns a copy of meta with c as its trace context. If c is no span, or
// a job's meta has no room for it, it returns meta itself.
func (c Carrier) ReplaceIn(meta map[string]string) map[string]string {
	if c.Parent == "" {
		return meta
	}
	traced := make(map[string]string, len(meta)+2)
	maps.Copy(traced, meta)
	traced[ParentKey] = c.Parent
	if delete(traced, StateKey); c.State != "" {
		traced[StateKey] = c.State
	}
	if (&job.Job{Queue: "any", Meta: traced}).Validate() != nil {
		return meta
	}
	return traced
}

// HasMore reports whether meta holds anything but trace context.
func HasMore(meta map[string]string) bool {
	for key := range meta {
		if key != ParentKey && key != StateKey {
			return true
		}
	}
	return false
}

// Size is at least the bytes that valid trace context adds to an encoded job.
func (c Carrier) Size() int {
	const keysAndFraming, parentSize = 40, 55
	if c.Parent == "" {
		return 0
	}
	return keysAndFraming + parentSize + len(c.State)
}
