// Package adapters holds the contracts between Hostler and the servers that
// store jobs. An adapter translates and nothing more: retries, backoff,
// batching, renewal, polling, signing and retention are written once, above it.
//
// Every method is safe for concurrent use and honours its context. Names, ids
// and keys are compared byte for byte. Times come from the store's clock where
// it has one, and are kept to the millisecond. No error shows a password.
//
// The suite in adaptertest checks an adapter against these contracts.
package adapters

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/internal/text"
)

// DefaultPrefix starts the names of keys and tables unless another is given.
const DefaultPrefix = "hostler"

// Driver opens the backends whose URLs have one of its schemes.
type Driver struct {
	Schemes []string
	// Open checks the options and does no I/O, so that a configuration can be
	// validated offline and a host can start during an outage. It refuses a
	// malformed URL or an unknown parameter, naming the part at fault.
	Open func(Options) (Backend, error)
}

// Options describes one backend.
type Options struct {
	URL string
	// Prefix keeps installations that share a server apart: 1 to 32 letters,
	// digits or underscores.
	Prefix string
	// Dir is what a relative path in URL is relative to.
	Dir string
	// ManualMigrate stops the adapter from creating or upgrading the store on
	// first use. It then fails until Migrate has run or Schema was applied.
	ManualMigrate bool
	// State, if not nil, is where a server that cannot edit or list jobs keeps
	// the finished ones, ids and unique keys. Other adapters ignore it.
	State Backend
}

// Backend is one server or store. It connects on first use, and again by itself
// after an outage. A store of a newer format is refused, untouched, with
// [ErrFormat].
type Backend interface {
	// Queue returns a handle without I/O. It refuses options that the server
	// cannot honour with a *job.FieldError that names the setting.
	Queue(QueueOptions) (Queue, error)
	// State returns nil if the server cannot hold any.
	State() State
	// Ping reaches the server and looks for settings that lose jobs.
	Ping(ctx context.Context) (Health, error)
	// Migrate creates or upgrades the store. Any number may run at once.
	Migrate(ctx context.Context) error
	// Schema returns a script that does what Migrate does, to an empty store or one
	// of an earlier format, or "" if there is nothing to apply by hand.
	Schema() string
	// Close releases connections and waits for the adapter's goroutines.
	Close() error
}

// Health is what Ping found.
type Health struct {
	// Server is the product and its version, such as "Redis 7.0.15".
	Server string
	// Risks has a sentence for each setting that can lose jobs, with its remedy.
	Risks []string
}

// Open opens options.URL with the driver for its scheme. An empty Prefix means
// [DefaultPrefix].
func Open(drivers []Driver, options Options) (Backend, error) {
	if options.Prefix == "" {
		options.Prefix = DefaultPrefix
	}
	if err := CheckPrefix(options.Prefix); err != nil {
		return nil, err
	}
	options.URL = text.TrimSingleLine(options.URL)
	scheme, _, found := strings.Cut(options.URL, ":")
	var known []string
	for _, d := range drivers {
		if found && slices.Contains(d.Schemes, scheme) {
			return d.Open(options)
		}
		known = append(known, d.Schemes...)
	}
	// The URL is left out: without a scheme there is no telling which part is secret.
	return nil, fmt.Errorf("url must start with one of %s:%s", strings.Join(known, ":, "), text.Suggest(scheme, known))
}

// CheckPrefix accepts the prefixes that are safe in every server's names.
func CheckPrefix(prefix string) error {
	const maxPrefix = 32
	unsafe := func(r rune) bool {
		return r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	}
	if prefix == "" || len(prefix) > maxPrefix || strings.ContainsFunc(prefix, unsafe) {
		return fmt.Errorf("prefix %q must be 1 to %d letters, digits or underscores", prefix, maxPrefix)
	}
	return nil
}
