package httpcall_test

import (
	"testing"

	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
)

func TestFinalLineEndingIsRemovedFromHeadersAndURLs(t *testing.T) {
	header, err := httpcall.ParseHeaders(map[string]string{"Authorization": "Bearer secret\r\n"})
	if err != nil || header.Get("Authorization") != "Bearer secret" {
		t.Errorf("got %q, %v", header, err)
	}
	if _, err := httpcall.ParseHeaders(map[string]string{"A": "b\r\nC: d\r\n"}); err == nil {
		t.Error("a header value with two lines was accepted")
	}
	if parsed, err := httpcall.ParseURL("\uFEFFhttp://127.0.0.1/secret\n"); err != nil || parsed.Path != "/secret" {
		t.Errorf("got %v, %v", parsed, err)
	}
}
