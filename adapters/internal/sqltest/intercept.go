package sqltest

import (
	"context"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// interceptor is called before each statement. If it returns an error, the connection is
// closed with nothing more sent, which is all that a server sees of a killed process.
type interceptor func(statement *sqlstore.Statement) error

// openStore returns a backend with the given migrations. intercept may be nil.
func (g Target) openStore(t *testing.T, options adapters.Options, migrations []sqlstore.Migration, intercept interceptor) adapters.Backend {
	t.Helper()
	options.URL = g.URL
	db, dialect, err := g.OpenDatabase(options)
	Check(t, err)
	if intercept != nil {
		db = interceptedDatabase{db, intercept}
	}
	store := sqlstore.NewWithMigrations(db, dialect, options, migrations)
	t.Cleanup(func() { Check(t, store.Close()) })
	return store
}

type interceptedDatabase struct {
	sqlstore.Database
	intercept interceptor
}

func (d interceptedDatabase) Session(ctx context.Context, write bool) (sqlstore.Session, error) {
	session, err := d.Database.Session(ctx, write)
	return &interceptedSession{Session: session, intercept: d.intercept}, err
}

type interceptedSession struct {
	sqlstore.Session
	intercept interceptor
	err       error
}

func (s *interceptedSession) Run(ctx context.Context, statements []sqlstore.Statement) error {
	for _, statement := range statements {
		if s.err == nil {
			s.err = s.intercept(&statement)
		}
		if s.err != nil {
			return s.err
		}
		if err := s.Session.Run(ctx, []sqlstore.Statement{statement}); err != nil {
			return err
		}
	}
	return nil
}

func (s *interceptedSession) Release(reusable bool) { s.Session.Release(reusable && s.err == nil) }
