package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/internal/version"
)

// spanFlushTime keeps a stopping host within five seconds of its drain timeout.
const spanFlushTime = 1500 * time.Millisecond

// withInheritedSpan adds the span that the environment names, if it does.
func withInheritedSpan(ctx context.Context) context.Context {
	return tracing.Carrier{Parent: os.Getenv(tracing.ParentVariable), State: os.Getenv(tracing.StateVariable)}.Attach(ctx)
}

// exportSpans gives options a tracer provider if the environment names a collector.
// These variables are often set for a whole cluster, so a mistake in them is logged
// and stops no job.
func exportSpans(ctx context.Context, options *host.Options) (flush func()) {
	provider, err := newTracerProvider(ctx, options.Logger)
	if err != nil {
		options.Logger.Error("tracing is off", "error", err)
	}
	if provider == nil {
		return func() {}
	}
	options.TracerProvider = provider
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spanFlushTime)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			options.Logger.Warn("cannot export the last spans", "error", err)
		}
	}
}

func otlpSetting(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name)), strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// newTracerProvider returns nil if tracing is not asked for.
func newTracerProvider(ctx context.Context, logger hclog.Logger) (*sdktrace.TracerProvider, error) {
	endpoint := otlpSetting("ENDPOINT")
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	switch exporters := strings.ToLower(strings.Join(strings.Fields(os.Getenv("OTEL_TRACES_EXPORTER")), "")); {
	case exporters == "none":
		return nil, nil
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and only otlp is supported", exporters)
	}
	// Left to itself, the exporter would send to its default address instead.
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("the OTLP endpoint must be a URL that starts with http:// or https://")
	}
	if protocol := otlpSetting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, fmt.Errorf("the OTLP protocol is %q, and only http/protobuf is spoken", protocol)
	}

	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("cannot export spans", "error", err) }))
	// The exporter logs the values of settings that it cannot read, and headers hold secrets.
	withoutValues := funcr.Options{RenderArgsHook: func([]any) []any { return nil }}
	otel.SetLogger(funcr.New(func(_, problem string) { logger.Warn("bad OpenTelemetry setting", "problem", problem) }, withoutValues))

	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "hostler"), attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil && !errors.Is(err, resource.ErrPartialResource) {
		return nil, err
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service)), nil
}
