package sqldb

import (
	"context"
	"database/sql"
	"errors"
)

// Statement is the text of one SQL statement, with ? for each argument. A
// connection keeps every statement that it has seen, so the text holds no data.
type Statement string

// Conn is a connection, lent to one read or write at a time.
type Conn struct {
	conn     *sql.Conn
	prepared map[Statement]*sql.Stmt
}

func connect(pool *sql.DB) (*Conn, error) {
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return nil, explain(err)
	}
	return &Conn{conn: conn, prepared: map[Statement]*sql.Stmt{}}, nil
}

func (c *Conn) prepare(s Statement) (*sql.Stmt, error) {
	if stmt, ok := c.prepared[s]; ok {
		return stmt, nil
	}
	stmt, err := c.conn.PrepareContext(context.Background(), string(s))
	if err != nil {
		return nil, explain(err)
	}
	c.prepared[s] = stmt
	return stmt, nil
}

// Exec runs a statement that returns no rows.
func (c *Conn) Exec(s Statement, args ...any) error {
	_, err := c.Change(s, args...)
	return err
}

// Change is Exec, and returns the number of rows that changed.
func (c *Conn) Change(s Statement, args ...any) (int64, error) {
	stmt, err := c.prepare(s)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

// Row is a row of a query's result.
type Row interface {
	Scan(into ...any) error
}

// Row runs a query for one row, which must be scanned. If there is none, Scan returns sql.ErrNoRows.
func (c *Conn) Row(s Statement, args ...any) Row {
	stmt, err := c.prepare(s)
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
	return explain(r.row.Scan(into...))
}

// Each runs a query and visits its rows, until visit returns an error.
func (c *Conn) Each(visit func(Row) error, s Statement, args ...any) error {
	stmt, err := c.prepare(s)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return explain(rows.Err())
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
