package postgres

import (
	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// OpenDatabase returns the parts of a backend, for tests that assemble their own.
func OpenDatabase(options adapters.Options) (sqlstore.Database, *sqlstore.Dialect, error) {
	db, err := openDatabase(options)
	return db, dialect, err
}
