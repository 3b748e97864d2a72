package app

import (
	"fmt"
	"slices"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/mail/wire"
)

// unreadTenths of the stock, the newest, have not been read.
const unreadTenths = 3

var firstRound = time.Date(2025, time.January, 6, 9, 0, 0, 0, time.UTC)

// Stock is the mail with which every step starts, on either stack. It comes in blocks of accounts, numbered from 0.
type Stock struct {
	Seed uint64
	// Size is the number of messages in each inbox.
	Size int
}

// StockOf returns the stock for a seed and a profile.
func StockOf(seed uint64, profile record.Profile) Stock { return Stock{seed, mailboxSize(profile)} }

func (a *App) stock() Stock { return Stock{a.seed, a.size} }

// Count returns how many blocks some users need, and the accounts and letters in those.
func (k Stock) Count(users int) (blocks, accounts, letters int) {
	blocks = blocksFor(users)
	return blocks, blocks * accountsPerBlock, blocks * k.Size * messagesPerRound
}

// Unread reports whether an inbox's nth message, counting from 0, starts as unread.
func (k Stock) Unread(n int) bool { return n >= k.Size-k.Size*unreadTenths/10 }

// Text returns the stream from which a block's letters are composed, in their order.
func (k Stock) Text(number int) datagen.Stream { return datagen.New(k.Seed, "stock text", number) }

// Letters returns the letters of a block, the oldest first.
func (k Stock) Letters(number int) []wire.Letter {
	b := block(number)
	s := datagen.New(k.Seed, "stock", number)
	letters := make([]wire.Letter, 0, k.Size*messagesPerRound)
	for round := range k.Size {
		// The accounts are shuffled, and cut into the recipients of each message.
		accounts := make([]wire.Account, accountsPerBlock)
		for i, n := range s.Perm(accountsPerBlock) {
			accounts[i] = b.account(n)
		}
		lasts := s.Perm(accountsPerBlock - 1)[:messagesPerRound]
		lasts[0] = accountsPerBlock - 1
		slices.Sort(lasts)
		first := 0
		for _, last := range lasts {
			slot := len(letters)
			letters = append(letters, wire.Letter{
				ID:   fmt.Sprintf("<stock.%d@%s>", b.message(slot), wire.Domain),
				From: b.account(s.IntN(accountsPerBlock)), To: accounts[first : last+1],
				Date: firstRound.Add(time.Duration(round) * time.Hour),
				Size: wire.DrawSize(s, slot%wire.OneAttachmentIn == 0),
			})
			first = last + 1
		}
	}
	return letters
}
