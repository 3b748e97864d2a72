package full

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/support/service"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/wire"
)

// maildirs is every account's mail.
// A letter of the stock is one file, which its recipients share by hard links, as they do a delivery.
type maildirs struct {
	dir   string
	stock app.Stock
	owner service.Owner
	// blocks counts the blocks of the stock whose letters are on the disk.
	blocks int
}

// The folders within a maildir, in the order in which a message can pass through them.
const (
	inbox    = ""
	archive  = "." + wire.Archive
	expunged = "." + service.Expunged
)

var folders = []string{inbox, archive, expunged}

func (m *maildirs) root() string             { return filepath.Join(m.dir, "accounts") }
func (m *maildirs) of(a wire.Account) string { return filepath.Join(m.root(), a.Address()) }
func (m *maildirs) block(b int) string       { return filepath.Join(m.dir, "stock", fmt.Sprint(b)) }

// fill gives the accounts of the given number of users their stock, and nothing else.
// After an error it can be called again.
func (m *maildirs) fill(ctx context.Context, users int) error {
	blocks, _, _ := m.stock.Count(users)
	if err := cmp.Or(os.RemoveAll(m.root()), os.MkdirAll(m.root(), 0o755)); err != nil {
		return err
	}
	for m.blocks > blocks {
		m.blocks--
		if err := os.RemoveAll(m.block(m.blocks)); err != nil {
			return err
		}
	}
	group, filling := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for b := range blocks {
		group.Go(func() error {
			if err := filling.Err(); err != nil {
				return err
			}
			letters := m.stock.Letters(b)
			if b >= m.blocks {
				if err := m.write(b, letters); err != nil {
					return err
				}
			}
			return m.distribute(b, letters)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	m.blocks = blocks
	return nil
}

func (m *maildirs) write(b int, letters []wire.Letter) error {
	if err := cmp.Or(os.RemoveAll(m.block(b)), os.MkdirAll(m.block(b), 0o755)); err != nil {
		return err
	}
	var message []byte
	text := m.stock.Text(b)
	for slot, letter := range letters {
		message = slices.Grow(message[:0], letter.Size.Bytes())[:letter.Size.Bytes()]
		letter.Compose(message, text)
		path := filepath.Join(m.block(b), fmt.Sprint(slot))
		err := cmp.Or(
			os.WriteFile(path, message, 0o600), os.Chtimes(path, letter.Date, letter.Date), m.owner.Chown(path))
		if err != nil {
			return err
		}
	}
	return nil
}

// distribute makes the maildirs of a block's accounts, and links the block's letters into them.
// A file's name gives Dovecot its order, its size and its flags.
func (m *maildirs) distribute(b int, letters []wire.Letter) error {
	held := map[wire.Account]int{}
	for slot, letter := range letters {
		for _, to := range letter.To {
			if held[to] == 0 {
				if err := m.create(to); err != nil {
					return err
				}
			}
			name := fmt.Sprintf("%d.M%d.%s,S=%d,W=%[4]d:2,", letter.Date.Unix(), slot, stockHost, letter.Size.Bytes())
			if !m.stock.Unread(held[to]) {
				name += "S"
			}
			held[to]++
			original := filepath.Join(m.block(b), fmt.Sprint(slot))
			if err := os.Link(original, filepath.Join(m.of(to), "cur", name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// stockHost stands for the host in the names of the stock's files.
const stockHost = "stock"

func (m *maildirs) create(a wire.Account) error {
	for _, folder := range folders {
		for _, part := range []string{"", "cur", "new", "tmp"} {
			path := filepath.Join(m.of(a), folder, part)
			if err := cmp.Or(os.Mkdir(path, 0o700), m.owner.Chown(path)); err != nil {
				return err
			}
		}
	}
	return nil
}
