package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	rowsPerInsert = 100
	rowsPerDelete = 50_000
)

// Bulk inserts rows into one table, many to a statement.
type Bulk struct {
	conn      *Conn
	columns   int
	one, many Statement
	pending   []any
	err       error
}

// Bulk starts a bulk insert, which Flush must end.
func (tx *Tx) Bulk(table string, columns ...string) *Bulk {
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES ", table, strings.Join(columns, ", "))
	row := "(?" + strings.Repeat(",?", len(columns)-1) + ")"
	return &Bulk{
		conn:    tx.Conn,
		columns: len(columns),
		one:     Statement(insert + row),
		many:    Statement(insert + row + strings.Repeat(","+row, rowsPerInsert-1)),
	}
}

// Add adds a row. Flush reports any error.
func (b *Bulk) Add(values ...any) {
	if b.err == nil && len(values) != b.columns {
		b.err = fmt.Errorf("%d values for %s", len(values), b.one)
	}
	if b.err != nil {
		return
	}
	b.pending = append(b.pending, values...)
	if len(b.pending) == rowsPerInsert*b.columns {
		b.err = b.conn.Exec(b.many, b.pending...)
		b.pending = b.pending[:0]
	}
}

// Flush inserts the remaining rows, and returns the first error of all.
func (b *Bulk) Flush() error {
	for row := range slices.Chunk(b.pending, b.columns) {
		if b.err == nil {
			b.err = b.conn.Exec(b.one, row...)
		}
	}
	b.pending = b.pending[:0]
	return b.err
}

// DeleteRange deletes a table's rows with from ≤ id < to. It takes as many
// transactions as keep each one short, and stops between them if ctx ends.
func (db *DB) DeleteRange(ctx context.Context, table string, from, to int64) error {
	deleteSome := Statement(fmt.Sprintf(
		`DELETE FROM %[1]s WHERE id >= ?1 AND id < coalesce(
			(SELECT id FROM %[1]s WHERE id >= ?1 AND id < ?2 ORDER BY id LIMIT 1 OFFSET %[2]d), ?2)`,
		table, rowsPerDelete))
	if db.server != nil {
		deleteSome = Statement("DELETE FROM " + table + " WHERE id >= ? AND id < ?") // its readers are not held up
	}
	for deleted := int64(rowsPerDelete); deleted == rowsPerDelete; {
		err := db.Write(ctx, func(tx *Tx) (err error) {
			deleted, err = tx.Change(deleteSome, from, to)
			return err
		})
		if err != nil {
			return fmt.Errorf("deleting from %s: %w", table, err)
		}
	}
	return nil
}
