package app

import (
	"context"
	"fmt"
	"math"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

// These trade the number of flushes against the size of the write-ahead log.
const (
	blocksLoadedPerCommit   = 3
	blocksRestoredPerCommit = 250
)

// Prepare readies the store for a step. It grows or shrinks the data, removes what the last step wrote, puts the stock
// back and flushes everything. The outcome depends only on the seed, the profile and the number of blocks.
// After an error it can be called again.
func (a *App) Prepare(ctx context.Context, load record.Load, _ int) error {
	a.shop.Store(nil)
	catalog := wire.Catalog{Seed: a.site.Seed, Blocks: a.sizing.Blocks(load.Users, a.site.Profile)}
	data := loader{db: a.db, catalog: catalog, history: historyOf(a.site.Profile)}
	err := dataset.Blocks{
		DB: a.db, Dir: a.site.Dir, Recipe: fmt.Sprint(catalog.Seed, data.history), Remove: data.remove, Grow: data.grow,
	}.Resize(ctx, catalog.Blocks)
	if err == nil {
		err = a.db.Checkpoint(ctx)
	}
	if err != nil {
		return fmt.Errorf("preparing the store for %v: %w", load, err)
	}
	a.shop.Store(&shop{catalog: catalog})
	return nil
}

// loader makes and removes blocks.
type loader struct {
	db      *sqldb.DB
	catalog wire.Catalog
	history history
}

func (l loader) remove(ctx context.Context, from int) (files bool, err error) {
	b := block(from)
	for _, rows := range []struct {
		table string
		from  int64
	}{
		{"order_lines", lineID(b.id(l.history.orders, 0), 0)},
		{"orders", b.id(l.history.orders, 0)},
		{"reviews", b.id(l.history.reviews, 0)},
		{"stock", b.product(0)},
		{"title_words", wordID(b.product(0), 0)},
		{"products", b.product(0)},
		{"customers", b.customer(0)},
	} {
		if err := l.db.DeleteRange(ctx, rows.table, rows.from, math.MaxInt64); err != nil {
			return false, err
		}
	}
	return false, l.restoreStock(ctx, b)
}

// restoreStock resets the stock of the blocks before end.
// It does not rely on the step's order lines, so that a lost write cannot outlast its step.
func (l loader) restoreStock(ctx context.Context, end block) error {
	for b := block(0); b < end; b += blocksRestoredPerCommit {
		err := l.db.Write(ctx, func(tx *sqldb.Tx) error {
			return tx.Exec(`UPDATE stock SET on_hand = opening, received = 0 `+
				`WHERE id >= ? AND id < ? AND (on_hand <> opening OR received <> 0)`,
				b.product(0), (b + blocksRestoredPerCommit).product(0))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l loader) grow(ctx context.Context, from, to int) error {
	for first := from; first < to; first += blocksLoadedPerCommit {
		err := l.db.Write(ctx, func(tx *sqldb.Tx) error {
			for b := first; b < min(to, first+blocksLoadedPerCommit); b++ {
				if err := l.addBlock(tx, block(b)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
