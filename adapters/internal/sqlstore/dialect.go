// Package sqlstore is the one implementation behind the SQLite, PostgreSQL and
// MySQL adapters. Each operation locks and reads rows, decides in Go, and sends
// its writes along with the commit, so a dialect has only to spell and carry
// statements.
package sqlstore

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/hostler-dev/hostler/adapters"
)

// Dialect is how one database's SQL differs from the others'.
//
// Statements have "?" for arguments and these words in braces:
//
//	{jobs} {bodies} {keys} {counts} {state} {format}   the tables
//	{jobs_place} {jobs_id} {counts_queue} {state_expiry}   their indexes
//	{schema}                the schema and a dot, where table names include them
//	{by_primary} {by_place} {by_id} {by_expiry}        hints that force an index
//	{in_ints} {in_bytes}    tests against one []int64 or [][]byte argument
//	{in_jobs}               tests for the rows of {jobs} that [queue.named] gives
//	{lock} {skip_locked}    lock the selected rows, waiting or not
//	{delete}                DELETE, from a table whose alias is t
//
// and, in the schema, the types {serial} (with its key, if any), {name} and {blob}
// and the table options {clustered} and {options}.
//
// Every DELETE tests a column outside its index, if only by a condition that always
// holds. MariaDB may otherwise scan the whole index, hint or no hint, and so wait
// for rows that a caller's open transaction has added.
type Dialect struct {
	// Words spells the words other than tables and indexes. Those left out are empty,
	// and a spelling may name a table or an index.
	Words map[string]string
	// Quote makes an identifier of a name.
	Quote func(name string) string

	// Begin starts a transaction that writes, at READ COMMITTED or stronger. A server is to
	// end it once the client has been unresponsive for idleTimeout, and to fail a wait for
	// a row lock after [LockTimeout].
	Begin func(idleTimeout time.Duration) []Statement
	// ResetSession, if set, follows COMMIT or ROLLBACK to undo a setting of Begin.
	ResetSession string
	// Tune, if set, fixes the planner's settings for the reads in one round trip.
	Tune string
	// Clock selects Unix microseconds. If it is empty, this machine's clock is the store's.
	Clock string
	// TableExists counts the tables that have the quoted name in its argument.
	TableExists string
	// LockSchema, if set, blocks other migrations until the transaction ends. Its argument
	// is the key of the lock.
	LockSchema string
	// ExtraDDL holds, by format, the statements that follow a migration's shared DDL.
	ExtraDDL map[int][]string
	// ColumnExists and IndexExists are set where ADD COLUMN and CREATE INDEX have no
	// IF NOT EXISTS. Each is a fmt format, of a table and a name, for a query that counts.
	ColumnExists, IndexExists string
	// RenderConditionalDDL returns script text that runs ddl if existsQuery counts nothing.
	RenderConditionalDDL func(existsQuery, ddl string) string
	// DDLCommits says that a DDL statement commits the open transaction.
	DDLCommits bool
	// OldestReady, if set, replaces the query that finds the earliest at_us of a
	// queue's ready jobs. It may give several rows.
	OldestReady string
	// RowValues says that (a, b) > (x, y) seeks in an index.
	RowValues bool
	// KeepsDeadRows says that a scan has to step over recently deleted rows.
	KeepsDeadRows bool
	// ByID, if set, spells {in_jobs} as a test of ids and a queue, and seq needs no index. It
	// suits a server that adds an entry to every index whenever a job changes its place.
	ByID string
	// BandsSeq has each priority number its jobs in a band of its own. The table is kept in
	// order of seq, so a claim's rows are then on a few pages. It needs SingleWriter.
	BandsSeq bool
	// SingleWriter says that one transaction writes at a time. Calls then share commits.
	SingleWriter bool

	// Insert adds rows in order. With skipTaken it leaves out those that would
	// break a unique index.
	Insert func(table string, columns []Column, skipTaken bool) []Statement
	// Update sets the other columns of the rows that match the first, which is indexed.
	// With ByID, a column named queue must match too.
	Update func(table string, columns []Column) []Statement
	// Retryable reports whether err came of racing another transaction.
	Retryable func(err error) bool
}

// appendEnd appends command, which is COMMIT or ROLLBACK, and what must follow it.
func (d *Dialect) appendEnd(statements []Statement, command string) []Statement {
	statements = append(statements, Statement{SQL: command})
	if d.ResetSession != "" {
		statements = append(statements, Statement{SQL: d.ResetSession})
	}
	return statements
}

// MarkCapitals spells "Ab" as "$ab", for a database that may ignore case in the
// names of tables. Prefixes that differ only in case are then still kept apart.
func MarkCapitals(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte('$')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// Database is the connections to one database.
type Database interface {
	// Session lends a connection. Only one that is asked for with write set writes.
	Session(ctx context.Context, write bool) (Session, error)
	// Health asks about the server through r.
	Health(ctx context.Context, r Runner) (adapters.Health, error)
	Close() error
}

// Notifier is a [Database] that can wake other processes sooner than their next poll.
type Notifier interface {
	// Notify does not block.
	Notify(queue string)
	// Listen passes on what any process gives to Notify, until ctx ends.
	Listen(ctx context.Context, wake func(queue string))
}

// SchemaResolver is a [Database] whose tables may be outside the connection's default
// schema. An empty result leaves table names unqualified.
type SchemaResolver interface {
	// GetDefaultSchema returns the schema if it is known without I/O.
	GetDefaultSchema() string
	// ResolveSchema returns the schema that has the table, or else the one to create it in.
	ResolveSchema(ctx context.Context, r Runner, table string) (string, error)
}

// Limiter is a [Database] whose server may not take the largest jobs.
type Limiter interface {
	// CheckBody returns a *job.FieldError if a body of this size cannot be stored. It does
	// no I/O, and knows the limit once a session has been opened.
	CheckBody(size int) error
}

// Runner runs statements in order, in as few round trips as it can, and stops at
// the first that fails.
type Runner interface {
	Run(ctx context.Context, statements []Statement) error
}

// Session is one connection, on loan.
type Session interface {
	Runner
	// Release gives it back, or closes it if it is not fit for reuse.
	Release(reusable bool)
}

// Statement is one SQL statement. Its arguments are int64, []byte or slices of these.
type Statement struct {
	SQL  string
	Args []any
	// Row is called for each row, and must be set if the statement can give any.
	Row func(Row) error
	// Affected, if set, is raised by the number of rows written.
	Affected *int64
}

// Row is the current row of a result.
type Row interface {
	Scan(into ...any) error
}

// Into returns a [Statement.Row] that scans into the given variables.
func Into(variables ...any) func(Row) error {
	return func(r Row) error { return r.Scan(variables...) }
}

// IgnoreRow is a [Statement.Row] for a query that runs only for its effect.
func IgnoreRow(Row) error { return nil }

// Column holds a value for each row of a bulk write, in either Ints or Bytes.
type Column struct {
	Name  string
	Ints  []int64
	Bytes [][]byte
}

// Len is the number of rows.
func (c Column) Len() int { return len(c.Ints) + len(c.Bytes) }

// Value is the argument for row i.
func (c Column) Value(i int) any {
	if c.Ints != nil {
		return c.Ints[i]
	}
	return c.Bytes[i]
}

// Names lists the columns' names.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func intColumn[T any](name string, rows []T, value func(T) int64) Column {
	return Column{Name: name, Ints: collect(rows, value)}
}

func bytesColumn[T any](name string, rows []T, value func(T) []byte) Column {
	return Column{Name: name, Bytes: collect(rows, value)}
}

func collect[T, V any](rows []T, value func(T) V) []V {
	values := make([]V, len(rows))
	for i, r := range rows {
		values[i] = value(r)
	}
	return values
}
