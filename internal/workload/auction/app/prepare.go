package app

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/datagen"
	"tilemark/internal/workload/sqldb"
)

// blocksPerCommit trades the number of flushes against the size of the write-ahead log.
const blocksPerCommit = 8

// Prepare readies the site for a step. It grows or shrinks the data to suit the users, removes what the last
// step wrote, flushes everything, and starts each live auction at a random point of its steady state.
// The outcome depends only on the seed, the profile and the arguments. After an error it can be called again.
func (a *App) Prepare(ctx context.Context, users, step int) error {
	blocks := block(wire.LiveAuctions(users))
	if users < 0 || blocks >= firstPastAuction {
		return fmt.Errorf("the auction cannot be prepared for %d users", users)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.life, cancel)()

	var err error
	select {
	case a.refit <- struct{}{}:
		defer func() { <-a.refit }()
		err = a.prepare(ctx, blocks, step)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("preparing the auction for %d users: %w", users, cmp.Or(context.Cause(a.life), err))
	}
	return nil
}

func (a *App) prepare(ctx context.Context, blocks block, step int) error {
	a.closeFloor()
	if err := a.resize(ctx, blocks); err != nil {
		return err
	}
	f := a.newFloor(blocks)
	starts, err := f.storeSteadyState(ctx, step)
	if err != nil {
		return err
	}
	if err := a.db.Checkpoint(ctx); err != nil {
		return err
	}
	f.open(starts)
	a.floor.Store(f)
	return nil
}

// resize leaves exactly the given number of blocks. A block counts as loaded only
// while it is whole and on disk, so whatever an interruption leaves is removed next time.
func (a *App) resize(ctx context.Context, blocks block) error {
	loaded, err := a.loadedBlocks(ctx)
	if err != nil {
		return err
	}
	kept := min(loaded, blocks)
	if err := a.setLoadedBlocks(ctx, kept); err != nil {
		return err
	}
	for _, rows := range kept.rowsFrom() {
		if err := a.db.DeleteRange(ctx, rows.table, rows.from, rows.to); err != nil {
			return err
		}
	}
	removed, err := a.removeImages(ctx, kept)
	if err != nil {
		return err
	}
	if kept == blocks && !removed {
		return nil
	}
	if err := a.grow(ctx, kept, blocks); err != nil {
		return err
	}
	if err := datagen.Flush(ctx, a.dir); err != nil {
		return err
	}
	return a.setLoadedBlocks(ctx, blocks)
}

func (a *App) loadedBlocks(ctx context.Context) (blocks block, err error) {
	err = a.db.Read(ctx, func(c *sqldb.Conn) error {
		return c.Row(`SELECT blocks FROM dataset WHERE seed = ? AND past_items = ?`, int64(a.seed), a.history.items).Scan(&blocks)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return blocks, err
}

func (a *App) setLoadedBlocks(ctx context.Context, blocks block) error {
	return a.db.Write(ctx, func(tx *sqldb.Tx) error {
		if err := tx.Exec(`DELETE FROM dataset`); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO dataset (seed, past_items, blocks) VALUES (?, ?, ?)`, int64(a.seed), a.history.items, blocks)
	})
}

// grow adds blocks. Files and rows are written side by side, so that
// even a single CPU has work while one of the two waits for the disk.
func (a *App) grow(ctx context.Context, from, to block) error {
	group, ctx := errgroup.WithContext(ctx)
	written := make(chan []imageRow, 8*blocksPerCommit)
	group.Go(func() error {
		defer close(written)
		var buffer []byte
		for b := from; b < to && ctx.Err() == nil; b++ {
			images, err := a.writeImages(b, &buffer)
			if err != nil {
				return err
			}
			select {
			case written <- images:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	group.Go(func() error {
		var batch [][]imageRow
		first := from
		for images := range written {
			batch = append(batch, images)
			if next := first + block(len(batch)); len(batch) == blocksPerCommit || next == to {
				if err := a.insertBlocks(ctx, first, batch); err != nil {
					return err
				}
				first, batch = next, nil
			}
		}
		return nil
	})
	return group.Wait()
}

// insertBlocks stores consecutive blocks, given the images of each.
func (a *App) insertBlocks(ctx context.Context, first block, images [][]imageRow) error {
	return a.db.Write(ctx, func(tx *sqldb.Tx) error {
		l := a.newLoader(tx)
		for i := range images {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := l.addBlock(first+block(i), images[i]); err != nil {
				return err
			}
		}
		return l.flush()
	})
}
