package app

import (
	"context"
	"errors"
	"runtime"

	"github.com/emersion/go-imap/v2"
	"golang.org/x/sync/errgroup"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

const (
	// blocksPerCommit trades the number of flushes against the size of the write-ahead log.
	blocksPerCommit = 32
	// mostPackers bounds the memory that packs take while they are being made.
	mostPackers = 8
)

// grow adds blocks to the stock.
func (a *App) grow(ctx context.Context, from, to int) error {
	group, packing := errgroup.WithContext(ctx)
	packers := min(runtime.GOMAXPROCS(0), mostPackers, to-from)
	for packer := range packers {
		group.Go(func() error {
			buffer := make([]byte, a.packs.Slots*wire.MeanBytes*11/10)
			for b := from + packer; b < to && packing.Err() == nil; b += packers {
				if err := a.writePack(block(b), buffer); err != nil {
					return err
				}
			}
			return packing.Err()
		})
	}
	err := group.Wait()
	for ; from < to && err == nil; from += blocksPerCommit {
		err = a.db.Write(ctx, func(tx *sqldb.Tx) error {
			return a.insertBlocks(tx, block(from), block(min(from+blocksPerCommit, to)))
		})
	}
	return err
}

func (a *App) writePack(b block, buffer []byte) error {
	letters := a.stock().Letters(int(b))
	contents := make([]dataset.Content, len(letters))
	for slot, letter := range letters {
		contents[slot] = dataset.Content{Slot: slot, Bytes: int64(letter.Size.Bytes())}
	}
	pack, messages := a.packs.LayOut(buffer, contents)
	s := a.stock().Text(int(b))
	for slot, letter := range letters {
		letter.Compose(messages[slot], s)
	}
	return datagen.WriteFile(a.packs.Path(int(b)), pack)
}

func (a *App) insertBlocks(tx *sqldb.Tx, from, to block) error {
	accounts := tx.Bulk("accounts", "id", "address", "salt", "hash")
	stock := tx.Bulk("stock", "id", "message", "bytes", "flags", "received")
	for b := from; b < to; b++ {
		letters := a.stock().Letters(int(b))
		slots := map[wire.Account][]int{}
		for slot, letter := range letters {
			for _, recipient := range letter.To {
				slots[recipient] = append(slots[recipient], slot)
			}
		}
		salts := datagen.New(a.seed, "salts", int(b))
		for i := range accountsPerBlock {
			account := b.account(i)
			salt := salts.Bytes(serve.SaltBytes)
			hash, err := serve.HashPassword(account.Password(a.seed), salt)
			if err != nil {
				return err
			}
			accounts.Add(int64(account), account.Address(), salt, hash)
			for round, slot := range slots[account] {
				marks := seen
				if a.stock().Unread(round) {
					marks = 0
				}
				id := inboxOf(account).entry(imap.UID(round + 1))
				letter := letters[slot]
				stock.Add(int64(id), int64(b.message(slot)),
					int64(letter.Size.Bytes()), int64(marks), letter.Date.Unix())
			}
		}
	}
	return errors.Join(accounts.Flush(), stock.Flush())
}
