// Package brokertest checks what the adapters that are built on package broker
// promise beyond the common contracts.
package brokertest

import (
	"sync"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/adaptertest"
	"github.com/hostler-dev/hostler/adapters/memory"
)

// Conform runs the common suite with and without a state backend.
func Conform(t *testing.T, driver adapters.Driver, url string) {
	withAndWithoutState(t, func(t *testing.T, state bool) {
		adaptertest.Run(t, func(t *testing.T, prefix string) adapters.Backend {
			options := adapters.Options{URL: url, Prefix: prefix}
			if state {
				options.State = openBackend(t, memory.Driver(), adapters.Options{URL: "memory:" + prefix, Prefix: prefix})
			}
			return openBackend(t, driver, options)
		})
	})
}

func withAndWithoutState(t *testing.T, check func(t *testing.T, state bool)) {
	var running sync.WaitGroup
	for name, state := range map[string]bool{"alone": false, "with state": true} {
		running.Go(func() { t.Run(name, func(t *testing.T) { check(t, state) }) })
	}
	running.Wait()
}

func openBackend(t testing.TB, driver adapters.Driver, options adapters.Options) adapters.Backend {
	t.Helper()
	backend, err := adapters.Open([]adapters.Driver{driver}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { backend.Close() })
	return backend
}
