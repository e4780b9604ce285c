package client_test

import (
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/client"
)

// That each plugin reads what its helper builds is tested beside the plugin.
func TestPayloadHelpersRefuseWhatCannotArriveIntact(t *testing.T) {
	for want, helper := range map[string]interface{ Payload() ([]byte, error) }{
		"exactly one":        client.Command{Args: []string{"ls"}, Line: "ls"},
		"command holds text": client.Command{Args: []string{"ls", "\xff"}},
		"needs a URL":        client.HTTPRequest{},
		"request holds text": client.HTTPRequest{URL: "http://a.test", Headers: map[string]string{"A": "\xff"}},
		"queue is missing":   client.Forward{},
		"needs a Source":     client.Closure{},
		"unsupported type":   client.Closure{Source: "x", Args: map[string]any{"f": func() {}}},
	} {
		if _, err := helper.Payload(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
