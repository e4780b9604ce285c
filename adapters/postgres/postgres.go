// Package postgres stores jobs in PostgreSQL. Its URLs are
// postgres://USER:PASSWORD@HOST:PORT/DATABASE.
package postgres

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// Driver opens postgres: and postgresql: URLs.
func Driver() adapters.Driver {
	return adapters.Driver{Schemes: []string{"postgres", "postgresql"}, Open: open}
}

func open(options adapters.Options) (adapters.Backend, error) {
	db, err := openDatabase(options)
	if err != nil {
		return nil, err
	}
	return sqlstore.New(db, dialect, options), nil
}

func openDatabase(options adapters.Options) (*database, error) {
	settings, err := parseURL(options)
	if err != nil {
		return nil, err
	}
	config, err := settings.validate()
	if err != nil {
		return nil, err
	}
	return newDatabase(settings.loadConfig, config.searchPath, options.Prefix), nil
}

// Tx lets jobs be pushed inside tx, which must be on the backend's database. It
// works with any driver for PostgreSQL.
func Tx(tx *sql.Tx) adapters.Transaction {
	return transaction(sqlstore.Serial{Querier: tx, Bind: bindAsText})
}

// PgxTx is [Tx] for pgx's own interface.
func PgxTx(tx pgx.Tx) adapters.Transaction { return transaction(batcher(tx.SendBatch)) }

func transaction(runner sqlstore.Runner) adapters.Transaction {
	return sqlstore.Transaction{Product: "PostgreSQL", Dialect: dialect, Runner: runner}
}

// batcher runs statements in one round trip.
type batcher func(context.Context, *pgx.Batch) pgx.BatchResults

func (send batcher) Run(ctx context.Context, statements []sqlstore.Statement) error {
	var batch pgx.Batch
	for _, s := range statements {
		batch.Queue(numberArguments(s.SQL), s.Args...).Query(func(rows pgx.Rows) error {
			if err := sqlstore.EachRow(rows, s.Row); err != nil {
				return err
			}
			if s.Affected != nil {
				*s.Affected += rows.CommandTag().RowsAffected()
			}
			return rows.Err()
		})
	}
	return send(ctx, &batch).Close()
}
