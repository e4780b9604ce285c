package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

var dialect = &sqlstore.Dialect{
	Words: map[string]string{
		"in_ints": "= ANY (?::bigint[])", "in_bytes": "= ANY (?::bytea[])",
		"lock": " FOR UPDATE", "skip_locked": " FOR UPDATE SKIP LOCKED", "delete": "DELETE",
		"serial": "BIGINT GENERATED ALWAYS AS IDENTITY", "name": "BYTEA", "blob": "BYTEA",
		// A queue's rows are all garbage soon, however many others stand beside them.
		"options": " WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000)",
	},
	Quote:       func(name string) string { return pgx.Identifier{name}.Sanitize() },
	Begin:       beginTransaction,
	Tune:        tunePlanner,
	Clock:       "SELECT (EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::bigint",
	TableExists: "SELECT COUNT(*) FROM pg_class WHERE oid = to_regclass(convert_from(?::bytea, 'UTF8'))",
	LockSchema:  "SELECT pg_advisory_xact_lock(hashtext(convert_from(?::bytea, 'UTF8')))",
	ExtraDDL: map[int][]string{1: {
		// Compressing a large payload takes longer than writing it.
		"ALTER TABLE {bodies} ALTER body SET STORAGE EXTERNAL",
		// Without a primary key, a table that is published for logical replication needs this.
		"ALTER TABLE {jobs} REPLICA IDENTITY USING INDEX {jobs_id}",
		// A lease doubles a job's entry, which would split pages that were filled.
		"ALTER INDEX {schema}{jobs_id} SET (fillfactor = 45, deduplicate_items = off)",
	}},
	// IS TRUE keeps the planner from looking for the queue in the place index.
	ByID:          "id = ANY (?::bytea[]) AND (queue = ?) IS TRUE",
	RowValues:     true,
	KeepsDeadRows: true,
	Insert:        insert,
	Update:        update,
	Retryable:     retryable,
}

// A queue changes faster than its statistics, so the planner is left only the index
// scans that the statements were written for.
const tunePlanner = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
  set_config('enable_sort', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
  set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

// beginTransaction uses transaction-local settings, which pass through a pooler.
// tcp_user_timeout covers a client that stops reading a large result, when the session is
// not idle. Servers on systems other than Linux would log each attempt to set it.
func beginTransaction(idleTimeout time.Duration) []sqlstore.Statement {
	timeouts := fmt.Sprintf(`, set_config('idle_in_transaction_session_timeout', '%[1]d', true), set_config('lock_timeout', '%[2]d', true),
  CASE WHEN strpos(version(), 'linux') > 0 THEN set_config('tcp_user_timeout', '%[1]d', true) END`,
		idleTimeout.Milliseconds(), sqlstore.LockTimeout.Milliseconds())
	return []sqlstore.Statement{{SQL: "BEGIN ISOLATION LEVEL READ COMMITTED"}, {SQL: tunePlanner + timeouts, Row: sqlstore.IgnoreRow}}
}

func retryable(err error) bool {
	const uniqueViolation, serializationFailure, deadlock, lockTimeout = "23505", "40001", "40P01", "55P03"
	var e *pgconn.PgError
	return errors.As(err, &e) && slices.Contains([]string{uniqueViolation, serializationFailure, deadlock, lockTimeout}, e.Code)
}

// unnest returns the rows as a table with one array for each column.
func unnest(columns []sqlstore.Column) (table string, args []any) {
	var arrays []string
	for _, c := range columns {
		if c.Ints != nil {
			arrays, args = append(arrays, "?::bigint[]"), append(args, c.Ints)
		} else {
			arrays, args = append(arrays, "?::bytea[]"), append(args, c.Bytes)
		}
	}
	return "unnest(" + strings.Join(arrays, ", ") + ") AS v (" + strings.Join(sqlstore.Names(columns), ", ") + ")", args
}

func insert(table string, columns []sqlstore.Column, skipTaken bool) []sqlstore.Statement {
	rows, args := unnest(columns)
	query := "INSERT INTO " + table + " (" + strings.Join(sqlstore.Names(columns), ", ") + ") SELECT * FROM " + rows
	if skipTaken {
		query += " ON CONFLICT DO NOTHING"
	}
	return []sqlstore.Statement{{SQL: query, Args: args}}
}

func update(table string, columns []sqlstore.Column) []sqlstore.Statement {
	rows, args := unnest(columns)
	var matches, settings []string
	for i, c := range columns {
		switch equal := c.Name + " = v." + c.Name; {
		case i == 0:
			matches = append(matches, "t."+equal)
		case c.Name == "queue":
			matches = append(matches, "(t."+equal+") IS TRUE") // as in ByID
		default:
			settings = append(settings, equal)
		}
	}
	query := "UPDATE " + table + " AS t SET " + strings.Join(settings, ", ") + " FROM " + rows + " WHERE " + strings.Join(matches, " AND ")
	return []sqlstore.Statement{{SQL: query, Args: args}}
}

// numberArguments turns each "?" into $1, $2 and so on.
func numberArguments(query string) string {
	var b strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			b.WriteString("$" + strconv.Itoa(i))
		}
		b.WriteString(part)
	}
	return b.String()
}

// bindAsText writes arrays out, since database/sql does not require a driver to take slices.
func bindAsText(s sqlstore.Statement) sqlstore.Statement {
	s.SQL = numberArguments(s.SQL)
	return sqlstore.BindLists(s, "{", "}", func(b, value []byte) []byte {
		if value == nil {
			return append(b, "NULL"...)
		}
		return append(hex.AppendEncode(append(b, `"\\x`...), value), '"')
	})
}
