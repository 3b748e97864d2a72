package sqldb

import (
	"context"
	"fmt"
	"sync/atomic"
)

// Sequence gives ids to all who share a database. Among ids drawn under the same lock, a later one is higher.
type Sequence struct {
	db *DB
	// upcoming is the next id on SQLite, where the database is never shared.
	upcoming atomic.Int64
	next     Statement
}

const sequenceName = "ids"

// Sequence returns the database's one sequence.
func (db *DB) Sequence() *Sequence {
	s := &Sequence{db: db}
	if db.server != nil {
		s.next = Statement(fmt.Sprintf(db.dialect.next, sequenceName))
	}
	return s
}

// Restart makes first the next id. It must not be called while ids are being drawn.
func (s *Sequence) Restart(ctx context.Context, first int64) error {
	s.upcoming.Store(first)
	if s.db.server == nil {
		return nil
	}
	return s.db.Write(ctx, func(tx *Tx) error {
		if err := tx.control(Statement(fmt.Sprintf("CREATE SEQUENCE IF NOT EXISTS %s", sequenceName))); err != nil {
			return err
		}
		return tx.control(Statement(fmt.Sprintf("ALTER SEQUENCE %s RESTART WITH %d", sequenceName, first)))
	})
}

// Next draws an id.
func (s *Sequence) Next(tx *Tx) (id int64, err error) {
	if s.db.server == nil {
		return s.upcoming.Add(1) - 1, nil
	}
	err = tx.Row(s.next).Scan(&id)
	return id, err
}
