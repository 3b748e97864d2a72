package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// Statement is the text of one SQL statement, with ? or else ?N for each argument. A
// connection keeps every statement that it has seen, so the text holds no data.
type Statement string

// Conn is a connection, lent to one read or write at a time.
type Conn struct {
	conn     *sql.Conn
	dialect  *dialect
	prepared map[Statement]statement
	// broken is true for a server's connection that is to be replaced.
	broken bool
}

// statement is prepared in a dialect, which may take the arguments in another order.
type statement struct {
	*sql.Stmt
	order []int
}

func connect(ctx context.Context, pool *sql.DB, d *dialect) (*Conn, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, wrapError(err)
	}
	return &Conn{conn: conn, dialect: d, prepared: map[Statement]statement{}}, nil
}

// prepare returns the prepared statement, and the arguments in the order and form that the database takes.
func (c *Conn) prepare(s Statement, args []any) (*sql.Stmt, []any, error) {
	stmt, ok := c.prepared[s]
	if !ok {
		text, order := c.dialect.translate(s)
		prepared, err := c.conn.PrepareContext(context.Background(), text)
		if err != nil {
			return nil, nil, wrapError(err)
		}
		stmt = statement{prepared, order}
		c.prepared[s] = stmt
	}
	if stmt.order == nil {
		return stmt.Stmt, args, nil
	}
	plain := make([]any, len(stmt.order))
	for i, n := range stmt.order {
		value, err := driver.DefaultParameterConverter.ConvertValue(args[n])
		if err != nil {
			return nil, nil, err
		}
		plain[i] = value
	}
	return stmt.Stmt, plain, nil
}

// control runs a statement that begins or ends a transaction.
func (c *Conn) control(s Statement) error {
	if c.dialect == &sqliteDialect {
		return c.Exec(s)
	}
	_, err := c.conn.ExecContext(context.Background(), string(s))
	c.broken = c.broken || err != nil
	return wrapError(err)
}

// Locking returns a query that also holds its rows against other writes until this one ends.
// SQLite's one writer needs no lock.
func (tx *Tx) Locking(s Statement) Statement {
	if tx.dialect == &sqliteDialect {
		return s
	}
	return s + " FOR UPDATE"
}

// Exec runs a statement that returns no rows.
func (c *Conn) Exec(s Statement, args ...any) error {
	_, err := c.Change(s, args...)
	return err
}

// Change is like Exec, but also returns the number of rows that changed.
func (c *Conn) Change(s Statement, args ...any) (int64, error) {
	stmt, args, err := c.prepare(s, args)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, wrapError(err)
	}
	return result.RowsAffected()
}

// Row is a row of a query's result.
type Row interface {
	Scan(into ...any) error
}

// Row runs a query for one row, which must be scanned. If there is none, Scan returns sql.ErrNoRows.
func (c *Conn) Row(s Statement, args ...any) Row {
	stmt, args, err := c.prepare(s, args)
	if err != nil {
		return onlyRow{err: err}
	}
	return onlyRow{row: stmt.QueryRow(args...)}
}

type onlyRow struct {
	row *sql.Row
	err error
}

func (r onlyRow) Scan(into ...any) error {
	if r.err != nil {
		return r.err
	}
	return wrapError(r.row.Scan(into...))
}

// Each runs a query and visits its rows, until visit returns an error.
func (c *Conn) Each(visit func(Row) error, s Statement, args ...any) error {
	stmt, args, err := c.prepare(s, args)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return wrapError(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return wrapError(rows.Err())
}

// All runs a query and returns what scan makes of each row. An empty result is not nil.
func All[T any](c *Conn, scan func(Row) (T, error), s Statement, args ...any) ([]T, error) {
	all := make([]T, 0, 8)
	err := c.Each(func(row Row) error {
		one, err := scan(row)
		all = append(all, one)
		return err
	}, s, args...)
	return all, err
}

func (c *Conn) close() error {
	var errs []error
	for _, stmt := range c.prepared {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, c.conn.Close())...)
}
