// Package sqlite stores jobs in an SQLite file, which the processes of one machine
// can share. Its URLs are sqlite:PATH.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// Driver opens sqlite: URLs.
func Driver() adapters.Driver { return adapters.Driver{Schemes: []string{"sqlite"}, Open: open} }

func open(options adapters.Options) (adapters.Backend, error) {
	path, err := parsePath(options)
	if err != nil {
		return nil, err
	}
	return sqlstore.New(newDatabase(path), dialect, options), nil
}

func parsePath(options adapters.Options) (string, error) {
	if options.URL == "sqlite::memory:" {
		return "", errors.New(`url must name a file; for jobs that last as long as the process, use "memory:"`)
	}
	path, _, err := adapters.ParsePath(options)
	return path, err
}

// Tx lets jobs be pushed inside tx, which must be on the backend's file. If the
// tables are missing they are created inside it too.
func Tx(tx *sql.Tx) adapters.Transaction {
	return sqlstore.Transaction{
		Product: "SQLite", Dialect: dialect, Runner: sqlstore.Serial{Querier: tx, Bind: bind},
		Prepare: func(ctx context.Context, db sqlstore.Database, table string) error {
			if err := checkFile(ctx, tx, db.(*database).path); err != nil {
				return err
			}
			// A transaction that reads first cannot wait for the write lock later, so take
			// it now. If the table is missing or the lock is not to be had, what follows says so.
			_, _ = tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE 0")
			return nil
		},
	}
}

// checkFile keeps jobs out of a file that no host reads.
func checkFile(ctx context.Context, tx *sql.Tx, path string) error {
	var number int
	var schema, file string
	if err := tx.QueryRowContext(ctx, "PRAGMA database_list").Scan(&number, &schema, &file); err != nil {
		return err
	}
	theirs, theirErr := os.Stat(file)
	ours, ourErr := os.Stat(path)
	if theirErr != nil || ourErr != nil || !os.SameFile(theirs, ours) {
		return fmt.Errorf("the transaction is on the database %q, but the queue is in %q", file, path)
	}
	return nil
}
