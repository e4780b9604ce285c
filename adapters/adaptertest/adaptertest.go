// Package adaptertest checks an adapter against the contracts in package adapters.
//
//	func TestConformance(t *testing.T) { adaptertest.Run(t, open) }
//
// It never asks which backend it has: what it expects follows from the queue's
// [adapters.Limits]. It asserts that nothing happens early, and waits generously
// for what must happen, so it passes on a busy machine.
package adaptertest

import (
	"maps"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
)

// Open returns a new backend with the given prefix, which the suite closes. Two
// calls with one prefix stand for two processes and must reach the same store.
// It is called from several goroutines.
type Open func(t *testing.T, prefix string) adapters.Backend

type checks map[string]func(*fixture)

// Run runs each check as a subtest, with its own prefix and queue names. A check
// of something that the limits rule out is skipped.
func Run(t *testing.T, open Open) {
	// The checks mostly wait, so they overlap more than t.Parallel would let them,
	// yet stay within a database's usual number of connections.
	const atOnce = 8
	var running errgroup.Group
	running.SetLimit(atOnce)
	// Those that wait longest come first.
	for _, group := range []checks{leaseChecks, modelChecks, claimChecks, pushChecks, settleChecks, uniqueChecks, browseChecks, backendChecks, stateChecks} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			running.Go(func() error {
				t.Run(name, func(t *testing.T) { group[name](newFixture(t, open)) })
				return nil
			})
		}
	}
	_ = running.Wait() // failures are reported through t
}
