package app

import (
	"context"
	"errors"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// The past auctions are held every two weeks from the start of 1999. A fixed date keeps the data a function
// of the seed alone, and this one ends the history before any clock begins, a simulated one included.
const (
	historyBegins       = 915_148_800
	betweenPastAuctions = 14 * 24 * 60 * 60
	pastItemSeconds     = 8 * 60
)

var (
	categories = []string{
		"Art", "Books", "Cameras", "Ceramics", "Clocks", "Coins", "Furniture", "Instruments", "Maps", "Textiles",
		"Tools", "Toys",
	}
	occasions = []string{"estate", "collection", "clearance", "bequest", "workshop", "archive"}
	qualities = []string{
		"Antique", "Boxed", "Carved", "Early", "Engraved", "Gilded", "Large", "Painted", "Rare", "Restored", "Signed",
		"Small",
	}
	materials = []string{
		"brass", "copper", "glass", "iron", "leather", "oak", "pewter", "porcelain", "silk", "silver", "walnut",
	}
	objects = []string{
		"barometer", "bowl", "cabinet", "candlestick", "chess set", "clock", "compass", "globe", "inkwell", "lamp",
		"mirror", "music box", "telescope", "vase",
	}
)

// loader inserts the rows of blocks, within one write.
type loader struct {
	seed    uint64
	history history

	accounts, auctions, items, images, sales *sqldb.Bulk
	past                                     historyLoader
}

func (a *App) newLoader(tx *sqldb.Tx) *loader {
	return &loader{
		seed:     a.seed,
		history:  a.history,
		accounts: tx.Bulk("accounts", "id", "login", "salt", "hash", "name", "address"),
		auctions: tx.Bulk("auctions", "id", "title", "category", "stock"),
		items:    tx.Bulk("items", "id", "auction", "position", "seller", "price", "thumbnail", "title", "description"),
		images:   tx.Bulk("images", "id", "bytes", "crc"),
		sales:    tx.Bulk("sales", "id", "item", "buyer", "price", "at"),
		past:     a.histories.load(tx),
	}
}

func (l *loader) flush(ctx context.Context) error {
	return errors.Join(
		l.accounts.Flush(), l.auctions.Flush(), l.items.Flush(), l.images.Flush(), l.sales.Flush(), l.past.flush(ctx),
	)
}

func (l *loader) addBlock(b block, images []imageRow) error {
	for _, image := range images {
		l.images.Add(image.id, image.bytes, image.crc)
	}
	l.addLiveAuction(b)
	l.addPastAuctions(b)
	l.addPastItems(b)
	return l.addAccounts(b)
}

func (l *loader) addAccounts(b block) error {
	s := datagen.New(l.seed, "accounts", int(b))
	for i := range accountsPerBlock {
		credentials := wire.CredentialsOf(l.seed, int(b)*accountsPerBlock+i)
		salt := s.Bytes(serve.SaltBytes)
		hash, err := serve.HashPassword(credentials.Password, salt)
		if err != nil {
			return err
		}
		l.accounts.Add(b.account(i), credentials.Login, salt, hash, s.Person(), s.Address())
	}
	return nil
}

func (l *loader) addLiveAuction(b block) {
	s := datagen.New(l.seed, "live auction", int(b))
	stock := b.liveItems(l.seed)
	l.addAuction(s, b.liveAuction(), stock)
	for i := range stock {
		l.addItem(s, b, b.liveItem(i), b.liveAuction(), i)
	}
}

// addPastAuctions adds a block's past auctions, with their attendances.
func (l *loader) addPastAuctions(b block) {
	s := datagen.New(l.seed, "past auctions", int(b))
	visitors := s.Deck(accountsPerBlock)
	for n := range l.history.auctions() {
		title := l.addAuction(s, b.pastAuction(n), min(itemsPerPastAuction, l.history.items-n*itemsPerPastAuction))
		joined := pastAuctionBegins(n)
		from, to := share(l.history.attendances, l.history.auctions(), n)
		for i := from; i < to; i++ {
			joined += int64(s.Between(1, 120))
			l.past.addAttendance(b.attendance(i), wire.Attendance{
				Account: wire.AccountID(b.account(visitors.Deal())),
				Auction: wire.AuctionID(b.pastAuction(n)),
				Title:   title,
				Joined:  joined,
				Left:    joined + int64(s.Between(30, 900)),
			})
		}
	}
}

// addPastItems adds a block's past items, with their bids and sales.
func (l *loader) addPastItems(b block) {
	s := datagen.New(l.seed, "past items", int(b))
	bidders, buyers := s.Deck(accountsPerBlock), s.Deck(accountsPerBlock)
	for n := range l.history.items {
		item := b.pastItem(n)
		auction := n / itemsPerPastAuction
		position := n % itemsPerPastAuction
		title, price := l.addItem(s, b, item, b.pastAuction(auction), position)
		at := pastAuctionBegins(auction) + int64(position*pastItemSeconds)
		var leader int64
		from, to := share(l.history.bids, l.history.items, n)
		for i := from; i < to; i++ {
			deck := bidders
			if i == to-1 {
				deck = buyers
			}
			leader = b.account(deck.Deal())
			price = wire.Raise(s.Rand, price)
			at += int64(s.Between(1, 20))
			l.past.addBid(wire.PastBid{
				ID:      wire.BidID(b.bid(i)),
				Account: wire.AccountID(leader),
				Item:    wire.ItemID(item),
				Title:   title,
				Amount:  price,
				At:      at,
			})
		}
		l.sales.Add(item, item, leader, int64(price), at+int64(2*wire.Quiet.Seconds()))
	}
}

func (l *loader) addAuction(s datagen.Stream, id int64, stock int) (title string) {
	title = "The " + s.Person() + " " + datagen.Pick(s, occasions)
	l.auctions.Add(id, title, datagen.Pick(s, categories), stock)
	return title
}

// addItem returns the item's title and opening price.
func (l *loader) addItem(s datagen.Stream, b block, id, auction int64, position int) (string, wire.Cents) {
	price := wire.OpeningPrice(s.Rand)
	title := datagen.Pick(s, qualities) + " " + datagen.Pick(s, materials) + " " + datagen.Pick(s, objects) +
		" by " + s.Name()
	seller := b.account(s.IntN(accountsPerBlock))
	description := s.Text(s.Between(150, 450))
	l.items.Add(id, auction, position, seller, int64(price), imageID(id, thumbnailSlot), title, description)
	return title, price
}

func pastAuctionBegins(n int) int64 { return historyBegins + int64(n)*betweenPastAuctions }

// share cuts the numbers below total into even parts, and returns the bounds of the nth.
func share(total, parts, n int) (from, to int) { return total * n / parts, total * (n + 1) / parts }
