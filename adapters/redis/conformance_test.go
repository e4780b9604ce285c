package redis

import (
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/adaptertest"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) (url string){
		"single":   func(t *testing.T) string { return testserver.For(t, testserver.Redis()).URL },
		"tls":      func(t *testing.T) string { return testserver.For(t, testserver.RedisTLS()).URL },
		"cluster":  func(t *testing.T) string { return testserver.RedisCluster(t).URL },
		"sentinel": func(t *testing.T) string { return testserver.RedisSentinel(t, time.Minute).URL },
		"least user": func(t *testing.T) string {
			server := testserver.For(t, testserver.Redis())
			// Each test has a prefix of its own.
			return addLeastUser(t, server.URL, []*testserver.Server{server}, "allkeys", "&*:wake")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			adaptertest.Run(t, func(t *testing.T, prefix string) adapters.Backend {
				return openBackend(t, adapters.Options{URL: url, Prefix: prefix})
			})
		})
	}
}
