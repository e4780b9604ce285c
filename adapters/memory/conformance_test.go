package memory_test

import (
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/adaptertest"
	"github.com/hostler-dev/hostler/adapters/memory"
)

func TestConformance(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T, prefix string) adapters.Backend {
		backend, err := memory.Driver().Open(adapters.Options{URL: "memory:conformance", Prefix: prefix})
		if err != nil {
			t.Fatal(err)
		}
		return backend
	})
}
