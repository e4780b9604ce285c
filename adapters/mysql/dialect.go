package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
	"github.com/hostler-dev/hostler/internal/batch"
)

var dialect = &sqlstore.Dialect{
	Words: map[string]string{
		// A scan that the optimizer picks for a small table would wait for every locked row.
		"by_primary": " FORCE INDEX (PRIMARY)", "by_place": " FORCE INDEX ({jobs_place})",
		"by_id": " FORCE INDEX ({jobs_id})", "by_expiry": " FORCE INDEX ({state_expiry})",
		"in_ints": "IN (?)", "in_bytes": "IN (?)",
		"lock": " FOR UPDATE", "skip_locked": " FOR UPDATE SKIP LOCKED", "delete": "DELETE t",
		// Every collation of text equates some names that differ.
		"serial": "BIGINT AUTO_INCREMENT PRIMARY KEY", "name": "VARBINARY(512)", "blob": "LONGBLOB",
		"options": " ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
	},
	Quote:        func(name string) string { return "`" + sqlstore.MarkCapitals(name) + "`" },
	Begin:        beginTransaction,
	ResetSession: "SET SESSION " + pooledWaitTimeout,
	// UNIX_TIMESTAMP goes through the session's zone, where an hour can repeat.
	Clock:                "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
	TableExists:          "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = REPLACE(CONVERT(? USING ascii), '`', '')",
	ColumnExists:         "SELECT COUNT(*) FROM information_schema.columns WHERE " + matchTable + " AND column_name = '%s'",
	IndexExists:          "SELECT COUNT(*) FROM information_schema.statistics WHERE " + matchTable + " AND index_name = REPLACE('%s', '`', '')",
	RenderConditionalDDL: renderConditionalDDL,
	DDLCommits:           true,
	OldestReady:          "SELECT MIN(at_us) FROM {jobs}{by_place} WHERE state = 1 AND queue = ? GROUP BY state, queue, tier",
	KeepsDeadRows:        true,
	Insert:               insert,
	Update:               update,
	Retryable:            retryable,
}

const matchTable = "table_schema = DATABASE() AND table_name = REPLACE('%s', '`', '')"

func renderConditionalDDL(existsQuery, ddl string) string {
	return fmt.Sprintf("SET @hostler_ddl = IF((%s) = 0,\n  '%s', 'DO 0');\nPREPARE hostler_ddl FROM @hostler_ddl;\nEXECUTE hostler_ddl",
		existsQuery, strings.ReplaceAll(ddl, "'", "''"))
}

// beginTransaction lowers wait_timeout for the transaction, since MySQL has no timeout for
// idle transactions alone. net_write_timeout covers a client that stops reading a result.
func beginTransaction(idleTimeout time.Duration) []sqlstore.Statement {
	seconds := int(math.Ceil(idleTimeout.Seconds()))
	return []sqlstore.Statement{
		{SQL: fmt.Sprintf("SET SESSION wait_timeout = %[1]d, net_read_timeout = %[1]d, net_write_timeout = %[1]d", seconds)},
		{SQL: "START TRANSACTION"},
	}
}

// A duplicate column or index means that a concurrent migration added it first.
func retryable(err error) bool {
	const duplicateColumn, duplicateIndex, duplicateKey, lockTimeout, deadlock = 1060, 1061, 1062, 1205, 1213
	return hasErrorNumber(err, duplicateColumn, duplicateIndex, duplicateKey, lockTimeout, deadlock)
}

func hasErrorNumber(err error, numbers ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, e.Number)
}

// packetBytes is the most data to send as text at once. Escaping can double it, and
// it still fits a max_allowed_packet of 1 MiB.
const packetBytes = 384 << 10

// size is about how many bytes an argument takes up.
func size(arg any) int {
	const framing = 12
	b, _ := arg.([]byte)
	return framing + len(b)
}

// split calls f for runs of at most maxRows rows that fit in a packet. A row that
// does not is a run of its own.
func split(columns []sqlstore.Column, maxRows int, f func(from, to int) sqlstore.Statement) []sqlstore.Statement {
	var statements []sqlstore.Statement
	limit := batch.Limit{Count: maxRows, Bytes: packetBytes}
	from, total := 0, 0
	for i := range columns[0].Len() {
		n := size(nil) * len(columns)
		for _, c := range columns {
			if c.Bytes != nil {
				n += len(c.Bytes[i])
			}
		}
		if !limit.Fits(i-from, total, n) {
			statements = append(statements, f(from, i))
			from, total = i, 0
		}
		total += n
	}
	return append(statements, f(from, columns[0].Len()))
}

func marks(n int) string { return "?" + strings.Repeat(",?", n-1) }

func insert(table string, columns []sqlstore.Column, skipTaken bool) []sqlstore.Statement {
	verb := "INSERT INTO "
	if skipTaken {
		verb = "INSERT IGNORE INTO "
	}
	head := verb + table + " (" + strings.Join(sqlstore.Names(columns), ", ") + ") VALUES "
	row := "(" + marks(len(columns)) + ")"
	const maxRows = 1000
	return split(columns, maxRows, func(from, to int) sqlstore.Statement {
		args := make([]any, 0, (to-from)*len(columns))
		for i := from; i < to; i++ {
			for _, c := range columns {
				args = append(args, c.Value(i))
			}
		}
		return sqlstore.Statement{SQL: head + row + strings.Repeat(","+row, to-from-1), Args: args}
	})
}

func update(table string, columns []sqlstore.Column) []sqlstore.Statement {
	// A CASE is searched from its start for every row.
	const maxRows = 100
	key := columns[0]
	return split(columns, maxRows, func(from, to int) sqlstore.Statement {
		var settings []string
		var args []any
		for _, c := range columns[1:] {
			if constant(c, from, to) {
				settings, args = append(settings, c.Name+" = ?"), append(args, c.Value(from))
				continue
			}
			settings = append(settings, c.Name+" = CASE "+key.Name+strings.Repeat(" WHEN ? THEN ?", to-from)+" END")
			for i := from; i < to; i++ {
				args = append(args, key.Value(i), c.Value(i))
			}
		}
		for i := from; i < to; i++ {
			args = append(args, key.Value(i))
		}
		return sqlstore.Statement{
			SQL:  "UPDATE " + table + " FORCE INDEX (PRIMARY) SET " + strings.Join(settings, ", ") + " WHERE " + key.Name + " IN (" + marks(to-from) + ")",
			Args: args,
		}
	})
}

func constant(c sqlstore.Column, from, to int) bool {
	if c.Ints != nil {
		return slices.Min(c.Ints[from:to]) == slices.Max(c.Ints[from:to])
	}
	return !slices.ContainsFunc(c.Bytes[from:to], func(b []byte) bool { return !bytes.Equal(b, c.Bytes[from]) })
}

// bind gives each item of a list a "?" of its own.
func bind(s sqlstore.Statement) sqlstore.Statement {
	var query strings.Builder
	args := make([]any, 0, len(s.Args))
	rest := s.SQL
	for _, arg := range s.Args {
		before := len(args)
		switch list := arg.(type) {
		case []int64:
			args = appendEach(args, list)
		case [][]byte:
			args = appendEach(args, list)
		default:
			args = append(args, arg)
		}
		var text string
		text, rest, _ = strings.Cut(rest, "?")
		query.WriteString(text)
		query.WriteString(marks(len(args) - before))
	}
	s.SQL, s.Args = query.String()+rest, args
	return s
}

func appendEach[T any](args []any, list []T) []any {
	for _, item := range list {
		args = append(args, item)
	}
	return args
}
