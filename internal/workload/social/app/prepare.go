package app

import (
	"context"
	"fmt"
	"math"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

// Prepare readies the site for a step. It grows or shrinks the data to suit the users, removes what the last step
// wrote, and flushes everything. The outcome depends only on the seed, the profile and the users.
// After an error it can be called again.
func (a *App) Prepare(ctx context.Context, load record.Load, _ int) error {
	a.prepareLock.Lock()
	defer a.prepareLock.Unlock()
	a.open.Store(false)
	blocks := dataset.Blocks{DB: a.db, Dir: a.dir, Recipe: fmt.Sprint(a.seed, a.events), Remove: a.remove, Grow: a.grow}
	err := blocks.Resize(ctx, wire.Towns(load.Users))
	if err == nil {
		err = a.db.Checkpoint(ctx)
	}
	if err != nil {
		return fmt.Errorf("preparing the social site for %d users: %w", load.Users, err)
	}
	a.added.Store(0)
	a.open.Store(true)
	return nil
}

func (a *App) remove(ctx context.Context, from int) (files bool, err error) {
	for _, first := range block(from).firstRows() {
		if err := a.db.DeleteRange(ctx, first.table, first.id, math.MaxInt64); err != nil {
			return false, err
		}
	}
	uploads, err := a.uploads.Remove(ctx, 0)
	if err != nil {
		return uploads, err
	}
	loaded, err := a.loaded.Remove(ctx, from)
	return uploads || loaded, err
}

func (a *App) grow(ctx context.Context, from, to int) error {
	var buffer []byte
	for b := block(from); b < block(to); b++ {
		pictures, err := a.writePictures(b, &buffer)
		if err != nil {
			return err
		}
		load := func(tx *sqldb.Tx) error { return loader{tx, a.seed, b, pictures}.load() }
		if err := a.db.Write(ctx, load); err != nil {
			return err
		}
	}
	return nil
}
