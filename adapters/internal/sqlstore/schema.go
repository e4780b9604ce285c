package sqlstore

// Migration upgrades a store by one format. Its format number is its position in the
// list, counted from 1. The fields are applied in order, and are templates as described
// at [Dialect].
//
// A printed script repeats the DDL of every migration on stores of any later format, and
// an interrupted migration repeats its own. DDL must be harmless in both cases.
//
// A process that knows only the previous format may still write while a migration runs,
// and until its next format check. A migration must leave each of that process's
// statements either correct or failing.
type Migration struct {
	Description string
	Tables      []Table
	Columns     []AddedColumn
	Indexes     []Index
	// Backfill statements run exactly once, in the transaction that records the format.
	// Each ends with a WHERE clause to which "AND condition" can be appended.
	Backfill []string
}

// Table is a new table. Name is a word in braces, by which statements refer to it.
type Table struct {
	Name, Columns, Options string
	Indexes                []Index
}

// AddedColumn is a new column of an existing table.
type AddedColumn struct{ Table, Name, Definition string }

// Index is a new index. Name is a word in braces. Table is empty inside a [Table].
type Index struct {
	Name, Table, Columns string
	Unique               bool
}

// Migrations returns every migration, oldest first. To change the format, append to the
// list. A released migration never changes.
func Migrations() []Migration {
	return []Migration{
		{Description: "create the tables", Tables: format1Tables},
	}
}

// Where a query names a queue and more, no index starts with the queue: a planner
// without statistics would take it, and then read or lock the whole queue.
var format1Tables = []Table{
	// A job is found by its place: state, queue, tier, at_us and seq. The tier is the
	// negated priority of a ready job and 0 for the rest, and at_us is Record.At, so
	// one index gives every order. The token changes whenever receipts are spent.
	{"{jobs}", `seq {serial},
  at_us BIGINT NOT NULL,
  due_us BIGINT NOT NULL,
  token BIGINT NOT NULL,
  lapses INTEGER NOT NULL DEFAULT 0,
  size INTEGER NOT NULL,
  state SMALLINT NOT NULL,
  tier SMALLINT NOT NULL,
  priority SMALLINT NOT NULL,
  queue {name} NOT NULL,
  id {name} NOT NULL,
  unique_key {name},
  body {blob},
  status {blob}`, "{options}", []Index{
		{Name: "{jobs_place}", Columns: "state, queue, tier, at_us, seq"},
		{Name: "{jobs_id}", Columns: "id, queue", Unique: true},
	}},
	// Large bodies stand apart, so that a claim neither rewrites them nor reads
	// more of them than it keeps.
	{"{bodies}", `id {name} NOT NULL,
  queue {name} NOT NULL,
  size INTEGER NOT NULL,
  body {blob} NOT NULL,
  PRIMARY KEY (id, queue)`, "{options}", nil},
	// The unique keys of unfinished jobs.
	{"{keys}", `name {name} NOT NULL,
  queue {name} NOT NULL,
  holder {name} NOT NULL,
  token BIGINT NOT NULL,
  PRIMARY KEY (name, queue)`, "{clustered}{options}", nil},
	{"{counts}", `token BIGINT NOT NULL PRIMARY KEY,
  queue {name} NOT NULL,
  n_delayed BIGINT NOT NULL,
  n_ready BIGINT NOT NULL,
  n_running BIGINT NOT NULL,
  n_done BIGINT NOT NULL,
  n_dead BIGINT NOT NULL,
  arrivals BIGINT NOT NULL`,
		"{clustered}{options}", []Index{{Name: "{counts_queue}", Columns: "queue"}}},
	{"{state}", `name {name} NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  expires_us BIGINT NOT NULL,
  content {blob} NOT NULL`, "{options}", []Index{{Name: "{state_expiry}", Columns: "expires_us"}}},
	// One row for each migration that has been applied.
	{"{format}", "version INTEGER NOT NULL PRIMARY KEY", "{options}", nil},
}
