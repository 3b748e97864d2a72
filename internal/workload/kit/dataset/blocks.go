// Package dataset keeps an application's stored data in proportion to its users.
// The data comes in numbered blocks, each of which is made from the seed alone.
package dataset

import (
	"context"
	"database/sql"
	"errors"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/sqldb"
)

// Schema must be part of the database's schema.
const Schema = `CREATE TABLE IF NOT EXISTS dataset (recipe TEXT NOT NULL, blocks INTEGER NOT NULL);`

// Blocks is the data of one application.
type Blocks struct {
	DB *sqldb.DB
	// Dir holds the application's files.
	Dir string
	// Recipe names all that a block depends on, such as the seed and the profile.
	// Blocks that were made with another recipe are removed.
	Recipe string
	// Remove removes a block, all later ones, and whatever steps have written. It reports whether it removed any file.
	Remove func(ctx context.Context, from int) (files bool, err error)
	// Grow adds the blocks from ≤ n < to.
	Grow func(ctx context.Context, from, to int) error
}

// Resize leaves exactly the given number of blocks, with their files flushed. A block counts as loaded
// only while it is whole and on disk, so whatever an interruption leaves is removed next time.
func (b Blocks) Resize(ctx context.Context, blocks int) error {
	var loaded int
	err := b.DB.Read(ctx, func(c *sqldb.Conn) error {
		return c.Row(`SELECT blocks FROM dataset WHERE recipe = ?`, b.Recipe).Scan(&loaded)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	kept := min(loaded, blocks)
	if err := b.setLoaded(ctx, kept); err != nil {
		return err
	}
	removed, err := b.Remove(ctx, kept)
	if err != nil || kept == blocks && !removed {
		return err
	}
	if err := b.Grow(ctx, kept, blocks); err != nil {
		return err
	}
	if err := datagen.Flush(ctx, b.Dir); err != nil {
		return err
	}
	return b.setLoaded(ctx, blocks)
}

func (b Blocks) setLoaded(ctx context.Context, blocks int) error {
	return b.DB.Write(ctx, func(tx *sqldb.Tx) error {
		if err := tx.Exec(`DELETE FROM dataset`); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO dataset (recipe, blocks) VALUES (?, ?)`, b.Recipe, blocks)
	})
}
