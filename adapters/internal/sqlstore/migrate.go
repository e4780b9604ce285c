package sqlstore

import (
	"context"
	"fmt"
	"strings"
)

// ddlStatement is one repeatable change to the schema.
type ddlStatement struct {
	template string
	// existsQuery is set where the dialect has no IF NOT EXISTS for template, which then
	// runs only if the query counts nothing.
	existsQuery string
}

func (i Index) getKind() string {
	if i.Unique {
		return "UNIQUE INDEX"
	}
	return "INDEX"
}

func (d *Dialect) renderCreateIndex(table string, i Index) ddlStatement {
	target := fmt.Sprintf("%s ON %s (%s)", i.Name, table, i.Columns)
	if d.IndexExists == "" {
		return ddlStatement{template: "CREATE " + i.getKind() + " IF NOT EXISTS " + target}
	}
	return ddlStatement{"CREATE " + i.getKind() + " " + target, fmt.Sprintf(d.IndexExists, table, i.Name)}
}

func (d *Dialect) renderAddColumn(c AddedColumn) ddlStatement {
	alter, column := "ALTER TABLE "+c.Table+" ADD COLUMN ", c.Name+" "+c.Definition
	if d.ColumnExists == "" {
		return ddlStatement{template: alter + "IF NOT EXISTS " + column}
	}
	return ddlStatement{alter + column, fmt.Sprintf(d.ColumnExists, c.Table, c.Name)}
}

func (d *Dialect) renderCreateTable(t Table) []ddlStatement {
	var indexes []ddlStatement
	for _, i := range t.Indexes {
		if d.IndexExists != "" {
			t.Columns += fmt.Sprintf(",\n  %s %s (%s)", i.getKind(), i.Name, i.Columns)
		} else {
			indexes = append(indexes, d.renderCreateIndex(t.Name, i))
		}
	}
	create := ddlStatement{template: fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)%s", t.Name, t.Columns, t.Options)}
	return append([]ddlStatement{create}, indexes...)
}

// renderDDL returns the first part of the migration to format.
func (s *Store) renderDDL(format int) []ddlStatement {
	var statements []ddlStatement
	m := s.migrations[format-1]
	for _, t := range m.Tables {
		statements = append(statements, s.dialect.renderCreateTable(t)...)
	}
	for _, c := range m.Columns {
		statements = append(statements, s.dialect.renderAddColumn(c))
	}
	for _, i := range m.Indexes {
		statements = append(statements, s.dialect.renderCreateIndex(i.Table, i))
	}
	for _, template := range s.dialect.ExtraDDL[format] {
		statements = append(statements, ddlStatement{template: template})
	}
	return statements
}

// renderDML returns the second part of the migration to format: the statements of one
// transaction, which change nothing unless the store has the previous format.
func (s *Store) renderDML(format int) []string {
	isPending := fmt.Sprintf("(%s) = %d", selectFormat, format-1)
	var templates []string
	if backfill := s.migrations[format-1].Backfill; backfill != nil {
		// A concurrent migration waits for this row lock, and then finds nothing pending.
		templates = append(templates, "UPDATE {format} SET version = version WHERE version = 1")
		for _, template := range backfill {
			templates = append(templates, template+" AND "+isPending)
		}
	}
	return append(templates, fmt.Sprintf("INSERT INTO {format} (version) SELECT v FROM (SELECT %d AS v) AS one WHERE %s", format, isPending))
}

// Schema implements [adapters.Backend]. The script applies to a store of any format.
func (s *Store) Schema() string {
	var script strings.Builder
	for i, m := range s.migrations {
		var statements []string
		for _, ddl := range s.renderDDL(i + 1) {
			if ddl.existsQuery != "" {
				ddl.template = s.dialect.RenderConditionalDDL(ddl.existsQuery, ddl.template)
			}
			statements = append(statements, ddl.template)
		}
		dml := strings.Join(s.renderDML(i+1), ";\n")
		if m.Backfill != nil {
			dml = "BEGIN;\n" + dml + ";\nCOMMIT"
		}
		fmt.Fprintf(&script, "-- migration %d: %s\n%s;\n\n", i+1, m.Description, strings.Join(append(statements, dml), ";\n\n"))
	}
	return s.newRenderer(s.getDefaultSchema()).replacer.Replace(strings.TrimSuffix(script.String(), "\n"))
}

// applyMigrations commits each pending migration separately.
func (s *Store) applyMigrations(ctx context.Context, format int) error {
	for format < len(s.migrations) {
		next := format + 1
		err := s.commit(ctx, func(t *tx) (err error) {
			format, err = t.applyNextMigration()
			return err
		})
		if err != nil {
			return fmt.Errorf("migration %d (%s): %w", next, s.migrations[next-1].Description, err)
		}
	}
	return nil
}

// applyNextMigration returns the format that the store has once t commits. Where DDL
// is not transactional, concurrent calls race: the loser's error is retryable.
func (t *tx) applyNextMigration() (format int, err error) {
	s := t.store
	if s.dialect.LockSchema != "" {
		t.query(IgnoreRow, s.dialect.LockSchema, []byte(s.quoteName("format")))
		if err := t.flush(); err != nil {
			return 0, err
		}
	}
	if format, err = t.readFormat(true); err != nil || format == len(s.migrations) {
		return format, err
	}
	format++
	for _, ddl := range s.renderDDL(format) {
		if err := t.execDDL(ddl); err != nil {
			return 0, err
		}
	}
	if s.dialect.DDLCommits {
		t.exec("BEGIN")
	}
	for _, template := range s.renderDML(format) {
		t.exec(template)
	}
	return format, t.flush()
}

// execDDL sends the statement alone, because a driver may prepare a whole batch before
// it runs any of it.
func (t *tx) execDDL(ddl ddlStatement) error {
	if ddl.existsQuery != "" {
		var count int64
		t.query(Into(&count), ddl.existsQuery)
		if err := t.flush(); err != nil || count > 0 {
			return err
		}
	}
	t.exec(ddl.template)
	return t.flush()
}
