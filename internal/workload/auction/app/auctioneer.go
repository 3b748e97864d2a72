package app

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/datagen"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/sqldb"
)

// retryCall is the pause before a last call or sale that could not be stored is tried again.
const retryCall = time.Second

var (
	errNotInAuction = serve.NotFound("the auction has no such item")
	errNotYetOnSale = &serve.Problem{Status: http.StatusConflict, Text: "the item is not on sale yet"}
)

// bid decides an offer.
func (f *floor) bid(tx *sqldb.Tx, auction wire.AuctionID, bidder wire.AccountID, offer wire.Offer) (wire.Outcome, error) {
	s, err := readStanding(tx.Conn, auction)
	if err != nil {
		return wire.Outcome{}, err
	}
	if offer.Item != s.Item {
		return wire.Outcome{Result: wire.Outbid}, requireSold(tx.Conn, auction, offer.Item)
	}
	if offer.Amount <= s.Price {
		return wire.Outcome{Result: wire.Outbid}, nil
	}
	id := f.newID()
	err = tx.Exec(`INSERT INTO bids (id, item, account, amount, at) VALUES (?, ?, ?, ?, ?)`,
		id, offer.Item, bidder, offer.Amount, time.Now().Unix())
	if err != nil {
		return wire.Outcome{}, err
	}
	s.Seq, s.State, s.Price, s.Leader = s.Seq+1, wire.Open, offer.Amount, bidder
	return wire.Outcome{Result: wire.Accepted, Bid: wire.BidID(id), Seq: s.Seq}, f.storeStanding(tx, s)
}

func requireSold(c *sqldb.Conn, auction wire.AuctionID, item wire.ItemID) error {
	var sold bool
	err := c.Row(`SELECT EXISTS (SELECT 1 FROM sales WHERE item = items.id) FROM items WHERE id = ? AND auction = ?`,
		item, auction).Scan(&sold)
	if err == nil && !sold {
		return errNotYetOnSale
	}
	return serve.OrMissing(err, errNotInAuction)
}

// call makes last call or, after that, the sale. It does nothing if a bid has overtaken the standing seq.
func (f *floor) call(auction wire.AuctionID, seq wire.Seq) {
	err := f.write(context.Background(), func(tx *sqldb.Tx) error {
		s, err := readStanding(tx.Conn, auction)
		if err != nil || s.Seq != seq {
			return err
		}
		if s.State == wire.LastCall {
			return f.sell(tx, s)
		}
		s.Seq, s.State = s.Seq+1, wire.LastCall
		return f.storeStanding(tx, s)
	})
	if err != nil && !f.closed.Load() {
		f.faults.Report("last call or sale", err)
		f.scheduleCall(auction, seq, retryCall)
	}
}

// sell sells the item and opens the next.
func (f *floor) sell(tx *sqldb.Tx, s wire.Standing) error {
	err := tx.Exec(`INSERT INTO sales (id, item, buyer, price, at) VALUES (?, ?, ?, ?, ?)`,
		f.newID(), s.Item, s.Leader, s.Price, time.Now().Unix())
	if err != nil {
		return err
	}
	s.Seq, s.State = s.Seq+1, wire.Sold
	if err := f.storeStanding(tx, s); err != nil {
		return err
	}

	var position int
	if err := tx.Row(`SELECT position + 1 FROM items WHERE id = ?`, s.Item).Scan(&position); err != nil {
		return err
	}
	next := wire.Standing{Auction: s.Auction, Seq: s.Seq + 1, State: wire.Open}
	err = tx.Row(`SELECT id, price FROM items WHERE auction = ? AND position = ?`, s.Auction, position).Scan(&next.Item, &next.Price)
	if errors.Is(err, sql.ErrNoRows) {
		next.Item, next.Price, err = f.relist(tx, s.Auction, position)
	}
	if err != nil {
		return err
	}
	return f.storeStanding(tx, next)
}

// relist lengthens an auction's list with a copy of one of its first items, taking them in turn.
func (f *floor) relist(tx *sqldb.Tx, auction wire.AuctionID, position int) (wire.ItemID, wire.Cents, error) {
	id := wire.ItemID(f.newID())
	price := wire.OpeningPrice(datagen.New(f.seed, "relisted", int(auction), position).Rand)
	err := tx.Exec(`
		INSERT INTO items (id, auction, position, seller, price, thumbnail, title, description)
		SELECT ?, i.auction, ?, i.seller, ?, i.thumbnail, i.title, i.description
		FROM auctions a JOIN items i ON i.auction = a.id AND i.position = ? % a.stock
		WHERE a.id = ?`, id, position, price, position, auction)
	return id, price, err
}

func readStanding(c *sqldb.Conn, auction wire.AuctionID) (wire.Standing, error) {
	s := wire.Standing{Auction: auction}
	err := c.Row(`SELECT seq, item, state, price, leader FROM standings WHERE id = ?`, auction).
		Scan(&s.Seq, &s.Item, &s.State, &s.Price, &s.Leader)
	return s, err
}

// storeStanding stores a standing, and announces it once it is on disk.
func (f *floor) storeStanding(tx *sqldb.Tx, s wire.Standing) error {
	tx.AfterCommit(func() { f.announce(s, wire.Quiet) })
	return tx.Exec(`UPDATE standings SET seq = ?, item = ?, state = ?, price = ?, leader = ? WHERE id = ?`,
		s.Seq, s.Item, s.State, s.Price, s.Leader, s.Auction)
}

// announce tells the followers of a standing, and times the next call.
func (f *floor) announce(s wire.Standing, quiet time.Duration) {
	encoded, _ := json.Marshal(s) // numbers and a string always encode
	f.room(s.Auction).publish(s.Seq, encoded)
	f.scheduleCall(s.Auction, s.Seq, quiet)
}

func (f *floor) scheduleCall(auction wire.AuctionID, seq wire.Seq, after time.Duration) {
	f.room(auction).schedule(seq, after, func() { f.call(auction, seq) })
}
