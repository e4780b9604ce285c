// Package mysql stores jobs in MySQL or MariaDB. Its URLs are
// mysql://USER:PASSWORD@HOST:PORT/DATABASE.
package mysql

import (
	"database/sql"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// Driver opens mysql: and mariadb: URLs, and the mysql2: URLs of Rails.
func Driver() adapters.Driver {
	return adapters.Driver{Schemes: []string{"mysql", "mariadb", "mysql2"}, Open: open}
}

func open(options adapters.Options) (adapters.Backend, error) {
	db, err := openDatabase(options)
	if err != nil {
		return nil, err
	}
	return sqlstore.New(db, dialect, options), nil
}

func openDatabase(options adapters.Options) (*database, error) {
	config, maxConnections, err := parseURL(options)
	if err != nil {
		return nil, err
	}
	return newDatabase(config, maxConnections)
}

// Tx lets jobs be pushed inside tx, which must be on the backend's database.
func Tx(tx *sql.Tx) adapters.Transaction {
	return sqlstore.Transaction{Product: "MySQL", Dialect: dialect, Runner: serial(tx)}
}
