package sqlite

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

var dialect = &sqlstore.Dialect{
	Words: map[string]string{
		"by_place": " INDEXED BY {jobs_place}", "by_id": " INDEXED BY {jobs_id}", "by_expiry": " INDEXED BY {state_expiry}",
		// Lists travel as JSON, so that a statement's text is fixed and is prepared once.
		"in_ints":  "IN (SELECT value FROM json_each(?))",
		"in_bytes": "IN (SELECT unhex(value) FROM json_each(?))",
		"delete":   "DELETE",
		// A seq may come round again, but never with the same token.
		"serial": "INTEGER PRIMARY KEY", "name": "BLOB", "blob": "BLOB", "clustered": " WITHOUT ROWID",
	},
	Quote: func(name string) string { return `"` + sqlstore.MarkCapitals(name) + `"` },
	// Nothing can take the write lock from a frozen process.
	Begin:        func(time.Duration) []sqlstore.Statement { return []sqlstore.Statement{{SQL: "BEGIN IMMEDIATE"}} },
	TableExists:  `SELECT COUNT(*) FROM sqlite_master WHERE '"' || name || '"' = CAST(? AS TEXT)`,
	ColumnExists: `SELECT COUNT(*) FROM pragma_table_info(trim('%s', '"')) WHERE name = '%s'`,
	RenderConditionalDDL: func(_, ddl string) string {
		return "-- SQLite has no conditional form of this statement. Ignore \"duplicate column name\".\n" + ddl
	},
	SingleWriter: true,
	BandsSeq:     true,
	Insert:       insert,
	Update:       update,
	Retryable:    isBusy,
}

func isBusy(err error) bool {
	var e *sqlite.Error
	return errors.As(err, &e) && e.Code()&0xff == sqlite3.SQLITE_BUSY
}

func insert(table string, columns []sqlstore.Column, skipTaken bool) []sqlstore.Statement {
	query := "INSERT INTO " + table + " (" + strings.Join(sqlstore.Names(columns), ", ") + ") VALUES (?" + strings.Repeat(", ?", len(columns)-1) + ")"
	if skipTaken {
		query += " ON CONFLICT DO NOTHING"
	}
	return perRow(query, columns)
}

func update(table string, columns []sqlstore.Column) []sqlstore.Statement {
	key, rest := columns[0], columns[1:]
	query := "UPDATE " + table + " SET " + strings.Join(sqlstore.Names(rest), " = ?, ") + " = ? WHERE " + key.Name + " = ?"
	return perRow(query, append(slices.Clip(rest), key))
}

// perRow repeats a statement, which is cheap where there is no round trip.
func perRow(query string, columns []sqlstore.Column) []sqlstore.Statement {
	statements := make([]sqlstore.Statement, columns[0].Len())
	for i := range statements {
		args := make([]any, len(columns))
		for j, c := range columns {
			args[j] = c.Value(i)
		}
		statements[i] = sqlstore.Statement{SQL: query, Args: args}
	}
	return statements
}

func bind(s sqlstore.Statement) sqlstore.Statement {
	return sqlstore.BindLists(s, "[", "]", func(b, value []byte) []byte {
		return append(hex.AppendEncode(append(b, '"'), value), '"')
	})
}
