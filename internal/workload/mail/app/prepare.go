package app

import (
	"context"
	"fmt"
	"math"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/sqldb"
)

// Prepare readies the server for a step. It grows or shrinks the stock to suit the users, gives every
// mailbox its stock and nothing else, and flushes everything. Sessions stay logged in, but must select their
// folder again. The outcome depends only on the seed, the profile and the load. After an error it can be called again.
func (a *App) Prepare(ctx context.Context, load record.Load, _ int) error {
	if load.Users < 0 || load.Users > mostAccounts {
		return fmt.Errorf("the mail server cannot be prepared for %d users", load.Users)
	}
	if err := a.prepare(ctx, blocksFor(load.Users)); err != nil {
		return fmt.Errorf("preparing the mail server for %d users: %w", load.Users, err)
	}
	return nil
}

func (a *App) prepare(ctx context.Context, blocks int) error {
	if err := a.endEpoch(ctx); err != nil {
		return err
	}
	stock := dataset.Blocks{DB: a.db, Dir: a.dir, Recipe: fmt.Sprint(a.seed, a.size), Remove: a.remove, Grow: a.grow}
	if err := stock.Resize(ctx, blocks); err != nil {
		return err
	}
	// A step touches most mailboxes, and SQLite copies a whole table faster than it could find the differences.
	if err := a.exec(ctx, `INSERT INTO entries SELECT * FROM stock`); err != nil {
		return err
	}
	if err := a.db.Checkpoint(ctx); err != nil {
		return err
	}
	a.beginEpoch()
	return nil
}

func (a *App) remove(ctx context.Context, from int) (files bool, err error) {
	for _, table := range []sqldb.Statement{"entries", "folders", "messages", "bodies", "departures"} {
		if err := a.exec(ctx, "DELETE FROM "+table); err != nil {
			return false, err
		}
	}
	account := block(from).account(0)
	entry, _ := entriesOf(account)
	if err := a.db.DeleteRange(ctx, "stock", int64(entry), math.MaxInt64); err != nil {
		return false, err
	}
	if err := a.db.DeleteRange(ctx, "accounts", int64(account), math.MaxInt64); err != nil {
		return false, err
	}
	return a.packs.Remove(ctx, from)
}

func (a *App) exec(ctx context.Context, s sqldb.Statement) error {
	return a.db.Write(ctx, func(tx *sqldb.Tx) error { return tx.Exec(s) })
}
