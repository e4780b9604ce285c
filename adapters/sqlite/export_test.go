package sqlite

import (
	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// OpenDatabase returns the parts of a backend, for tests that assemble their own.
func OpenDatabase(options adapters.Options) (sqlstore.Database, *sqlstore.Dialect, error) {
	path, err := parsePath(options)
	return newDatabase(path), dialect, err
}
