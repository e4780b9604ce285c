package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestOnlyTheOTLPExporterSendsToTheEndpoint(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	t.Setenv("OTEL_SDK_DISABLED", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL)
	for exporter, expected := range map[string]struct{ exports, fails bool }{
		"": {exports: true}, "otlp": {exports: true}, "console, OTLP": {exports: true},
		"none": {}, " None ": {}, "console": {fails: true}, "zipkin": {fails: true},
	} {
		t.Setenv("OTEL_TRACES_EXPORTER", exporter)
		provider, err := newTracerProvider(t.Context(), hclog.NewNullLogger())
		if (provider != nil) != expected.exports || (err != nil) != expected.fails {
			t.Errorf("OTEL_TRACES_EXPORTER=%q: exports is %t, and the error %v", exporter, provider != nil, err)
		}
		if provider != nil {
			_ = provider.Shutdown(t.Context())
		}
	}
}
