package adapters_test

import (
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
)

func TestParseURLNeverShowsAPasswordParameter(t *testing.T) {
	for _, query := range []string{"password=a&SECRET", "password=a&SECRET=b", "sentinel_password=&SECRET&tls=on"} {
		_, err := adapters.ParseURL("redis://host?"+query, "password", "sentinel_password", "tls")
		if err == nil || strings.Contains(err.Error(), "SECRET") || !strings.Contains(err.Error(), "%26") {
			t.Errorf("%s: got %v", query, err)
		}
	}
}
