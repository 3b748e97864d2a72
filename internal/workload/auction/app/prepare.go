package app

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/sqldb"
)

// blocksPerCommit trades the number of flushes against the size of the write-ahead log.
const blocksPerCommit = 8

// Prepare readies the site for a step. It grows or shrinks the data to suit the users, removes what the last
// step wrote, flushes everything, and starts each live auction at a random point of its steady state.
// The outcome depends only on the seed, the profile and the arguments. After an error it can be called again.
func (a *App) Prepare(ctx context.Context, load record.Load, step int) error {
	users := load.Users
	blocks := block(wire.LiveAuctions(users))
	if users < 0 || blocks >= firstPastAuction {
		return fmt.Errorf("the auction cannot be prepared for %d users", users)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.lifetime, cancel)()

	var err error
	select {
	case a.prepareLock <- struct{}{}:
		defer func() { <-a.prepareLock }()
		err = a.prepare(ctx, blocks, step)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("preparing the auction for %d users: %w", users, cmp.Or(context.Cause(a.lifetime), err))
	}
	return nil
}

func (a *App) prepare(ctx context.Context, blocks block, step int) error {
	a.endStep()
	if err := a.resize(ctx, blocks); err != nil {
		return err
	}
	state := a.newStepState(blocks, step)
	starts, err := state.storeSteadyState(ctx)
	if err != nil {
		return err
	}
	if err := a.db.Checkpoint(ctx); err != nil {
		return err
	}
	for _, s := range starts {
		state.announce(s.standing, s.quiet)
	}
	a.state.Store(state)
	state.scheduleCatchUp()
	return nil
}

func (a *App) resize(ctx context.Context, blocks block) error {
	return dataset.Blocks{
		DB: a.db, Dir: a.images.dir(a.dir), Recipe: fmt.Sprint(a.seed, a.history), Remove: a.remove,
		Grow: func(ctx context.Context, from, to int) error { return a.grow(ctx, block(from), block(to)) },
	}.Resize(ctx, int(blocks))
}

func (a *App) remove(ctx context.Context, from int) (files bool, err error) {
	for _, rows := range block(from).rowsFrom() {
		if err := a.db.DeleteRange(ctx, rows.table, rows.from, rows.to); err != nil {
			return false, err
		}
	}
	if err := a.histories.forget(ctx, block(from)); err != nil {
		return false, err
	}
	return a.images.remove(ctx, block(from))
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
			images, err := a.writeImages(ctx, b, &buffer)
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
				first = next
				batch = nil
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
		return l.flush(ctx)
	})
}
