package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"strconv"
)

// Querier is a *sql.Tx, a *sql.Conn, or something that prepares for one.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Serial is a [Runner] over database/sql, which sends one statement at a time.
type Serial struct {
	Querier
	// Bind puts a statement's SQL and arguments in a form that the driver takes.
	Bind func(Statement) Statement
}

// Run implements [Runner].
func (s Serial) Run(ctx context.Context, statements []Statement) error {
	for _, statement := range statements {
		if err := s.run(ctx, s.Bind(statement)); err != nil {
			return err
		}
	}
	return nil
}

func (s Serial) run(ctx context.Context, statement Statement) error {
	if statement.Row != nil {
		rows, err := s.QueryContext(ctx, statement.SQL, statement.Args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return cmp.Or(EachRow(rows, statement.Row), rows.Err())
	}
	result, err := s.ExecContext(ctx, statement.SQL, statement.Args...)
	if err != nil || statement.Affected == nil {
		return err
	}
	n, err := result.RowsAffected()
	*statement.Affected += n
	return err
}

// Rows is a result set of any driver.
type Rows interface {
	Row
	Next() bool
}

// EachRow calls row for each of rows. The caller checks why they ended.
func EachRow(rows Rows, row func(Row) error) error {
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return nil
}

// BindLists replaces each list argument by text: its items, with commas, between
// start and end.
func BindLists(s Statement, start, end string, appendBytes func(b, item []byte) []byte) Statement {
	for i, arg := range s.Args {
		switch list := arg.(type) {
		case []int64:
			s.Args[i] = listText(list, start, end, func(b []byte, n int64) []byte { return strconv.AppendInt(b, n, 10) })
		case [][]byte:
			s.Args[i] = listText(list, start, end, appendBytes)
		}
	}
	return s
}

func listText[T any](list []T, start, end string, appendItem func([]byte, T) []byte) string {
	b := []byte(start)
	for i, item := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, item)
	}
	return string(append(b, end...))
}
