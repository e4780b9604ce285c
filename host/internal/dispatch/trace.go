package dispatch

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/internal/tracing"
)

// startSpan begins the span of one delivery, and puts it in the meta that the plugin
// sees. That must come before the pool has the job, so the span runs from claim to
// settlement.
func (e *execution) startSpan() {
	q := e.queue.Config
	attributes := []attribute.KeyValue{
		attribute.String("messaging.system", "hostler"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", q.Name),
		attribute.String("messaging.message.id", e.wire.Id),
		attribute.Int("messaging.message.body.size", len(e.wire.Payload)),
		attribute.String("messaging.client.id", e.queue.shared.HostName),
		attribute.String("hostler.executor", q.Executor),
		attribute.Int("hostler.job.attempt", int(e.wire.Attempt)),
	}
	if e.wire.Kind != "" {
		attributes = append(attributes, attribute.String("hostler.job.kind", e.wire.Kind))
	}
	ctx := tracing.FromMeta(e.wire.Meta).Attach(context.Background())
	ctx, e.span = e.queue.shared.Tracer.Start(ctx, "process "+q.Name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attributes...))
	e.wire.Meta = tracing.FromContext(ctx).ReplaceIn(e.wire.Meta)
}

// endSpan ends the span with the event that ends the delivery.
func (e *execution) endSpan(ended *event.Event) {
	e.span.SetAttributes(
		attribute.String("hostler.job.outcome", string(ended.Kind[len("job."):])),
		attribute.Float64("hostler.job.waited", ended.Waited.Seconds()),
		attribute.Float64("hostler.job.ran", ended.Ran.Seconds()),
	)
	if ended.Cause != "" {
		e.span.SetAttributes(attribute.String("error.type", string(ended.Cause)))
		e.span.SetStatus(codes.Error, ended.Error)
	}
	e.span.End()
}
