package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// session sends several statements in one packet.
type session struct {
	conn *sql.Conn
	// isReadOnly marks a connection to a server that is no longer, or not yet, the primary.
	isReadOnly bool
}

func (s *session) Run(ctx context.Context, statements []sqlstore.Statement) error {
	const preventedByOption, readOnlyTransaction, readOnlyMode = 1290, 1792, 1836
	err := s.sendPackets(ctx, statements)
	switch {
	case err == nil:
	case hasErrorNumber(err, preventedByOption, readOnlyTransaction, readOnlyMode):
		s.isReadOnly = true
	case errors.Is(err, mysql.ErrInvalidConn):
		return fmt.Errorf("the connection was closed, or its reply was lost: %w", err)
	}
	return err
}

func (s *session) sendPackets(ctx context.Context, statements []sqlstore.Statement) error {
	var p packet
	for _, statement := range statements {
		statement = bind(statement)
		n := sizeOf(statement.Args)
		if p.size+n > packetBytes {
			if err := p.send(ctx, s.conn); err != nil {
				return err
			}
			p = packet{}
		}
		if n <= packetBytes {
			p.add(statement, n)
		} else if err := serial(s.conn).Run(ctx, []sqlstore.Statement{statement}); err != nil {
			return err
		}
	}
	return p.send(ctx, s.conn)
}

func (s *session) Release(reusable bool) {
	if !reusable || s.isReadOnly {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // which has the pool close it
	}
	_ = s.conn.Close()
}

func sizeOf(args []any) (n int) {
	for _, arg := range args {
		n += size(arg)
	}
	return n
}

type packet struct {
	queries []string
	args    []any
	size    int
	// results has a function for each result set.
	results []func(sqlstore.Row) error
}

func (p *packet) add(s sqlstore.Statement, size int) {
	p.queries, p.args, p.size = append(p.queries, s.SQL), append(p.args, s.Args...), p.size+size
	if s.Row != nil {
		p.results = append(p.results, s.Row)
	}
	if s.Affected != nil {
		p.add(sqlstore.Statement{SQL: "SELECT ROW_COUNT()", Row: func(r sqlstore.Row) error {
			var n int64
			err := r.Scan(&n)
			*s.Affected += n
			return err
		}}, 0)
	}
}

func (p *packet) send(ctx context.Context, conn *sql.Conn) error {
	if len(p.queries) == 0 {
		return nil
	}
	query := strings.Join(p.queries, ";")
	if len(p.results) == 0 {
		_, err := conn.ExecContext(ctx, query, p.args...)
		return err
	}
	rows, err := conn.QueryContext(ctx, query, p.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	// The driver passes over statements that give no result set, but not over their errors.
	for i, row := range p.results {
		if err := cmp.Or(sqlstore.EachRow(rows, row), rows.Err()); err != nil {
			return err
		}
		if !rows.NextResultSet() && i < len(p.results)-1 {
			return cmp.Or(rows.Err(), errors.New("the server gave too few results"))
		}
	}
	return cmp.Or(rows.Err(), rows.Close())
}

// preparer is a *sql.Conn or a *sql.Tx.
type preparer interface {
	sqlstore.Querier
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func serial(p preparer) sqlstore.Runner {
	return sqlstore.Serial{Querier: binaryWhenLarge{p}, Bind: bind}
}

// binaryWhenLarge prepares a statement whose arguments, once escaped, might not fit in a packet.
type binaryWhenLarge struct{ preparer }

func (b binaryWhenLarge) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if sizeOf(args) <= packetBytes {
		return b.preparer.ExecContext(ctx, query, args...)
	}
	statement, err := b.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	return statement.ExecContext(ctx, args...)
}
