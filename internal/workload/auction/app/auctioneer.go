package app

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// retryCall is the pause before a last call or sale that could not be stored is tried again.
const retryCall = time.Second

var (
	errNotInAuction = serve.NotFound("the auction has no such item")
	errNotYetOnSale = &serve.Problem{Status: http.StatusConflict, Text: "the item is not on sale yet"}
)

// bid decides an offer.
func (state *stepState) bid(
	tx *sqldb.Tx, auction wire.AuctionID, bidder wire.AccountID, offer wire.Offer,
) (wire.Outcome, error) {
	s, err := lockStanding(tx, auction)
	if err != nil {
		return wire.Outcome{}, err
	}
	if offer.Item != s.Item || s.State == wire.Sold {
		return wire.Outcome{Result: wire.Outbid}, requireSold(tx.Conn, auction, offer.Item)
	}
	if offer.Amount <= s.Price {
		return wire.Outcome{Result: wire.Outbid}, nil
	}
	id, err := state.ids.Next(tx)
	if err != nil {
		return wire.Outcome{}, err
	}
	err = tx.Exec(`INSERT INTO bids (id, item, account, amount, at) VALUES (?, ?, ?, ?, ?)`,
		id, offer.Item, bidder, offer.Amount, time.Now().Unix())
	if err != nil {
		return wire.Outcome{}, err
	}
	s.Seq++
	s.State = wire.Open
	s.Price = offer.Amount
	s.Leader = bidder
	return wire.Outcome{Result: wire.Accepted, Bid: wire.BidID(id), Seq: s.Seq}, state.storeStanding(tx, s)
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

// call makes last call or, after that, the sale. It does nothing if the standing is no longer seq.
func (state *stepState) call(auction wire.AuctionID, seq wire.Seq) {
	err := state.write(context.Background(), func(tx *sqldb.Tx) error {
		s, err := lockStanding(tx, auction)
		if err != nil || s.Seq != seq {
			return err
		}
		if s.State == wire.LastCall {
			return state.sell(tx, s)
		}
		s.Seq++
		s.State = wire.LastCall
		return state.storeStanding(tx, s)
	})
	if err != nil && !state.closed.Load() {
		state.faults.Report("last call or sale", err)
		state.scheduleCall(auction, seq, retryCall)
	}
}

// sell sells the item and opens the next.
// An auction that a person set up has no stock to relist, and ends with its last sale.
func (state *stepState) sell(tx *sqldb.Tx, s wire.Standing) error {
	id, err := state.ids.Next(tx)
	if err == nil {
		err = tx.Exec(`INSERT INTO sales (id, item, buyer, price, at) VALUES (?, ?, ?, ?, ?)`,
			id, s.Item, s.Leader, s.Price, time.Now().Unix())
	}
	if err != nil {
		return err
	}
	s.Seq++
	s.State = wire.Sold
	if err := state.storeStanding(tx, s); err != nil {
		return err
	}

	var position, stock int
	err = tx.Row(`SELECT i.position + 1, a.stock FROM items i JOIN auctions a ON a.id = i.auction WHERE i.id = ?`,
		s.Item).Scan(&position, &stock)
	if err != nil {
		return err
	}
	next := wire.Standing{Auction: s.Auction, Seq: s.Seq + 1, State: wire.Open}
	err = tx.Row(`SELECT id, price FROM items WHERE auction = ? AND position = ?`, s.Auction, position).
		Scan(&next.Item, &next.Price)
	if errors.Is(err, sql.ErrNoRows) && stock == 0 {
		return nil
	} else if errors.Is(err, sql.ErrNoRows) {
		next.Item, next.Price, err = state.relist(tx, s.Auction, position, position%stock)
	}
	if err != nil {
		return err
	}
	return state.storeStanding(tx, next)
}

// relist lengthens an auction's list with a copy of one of its first items, taking them in turn.
func (state *stepState) relist(
	tx *sqldb.Tx, auction wire.AuctionID, position, original int,
) (wire.ItemID, wire.Cents, error) {
	id, err := state.ids.Next(tx)
	if err != nil {
		return 0, 0, err
	}
	price := wire.OpeningPrice(datagen.New(state.seed, "relisted", int(auction), position).Rand)
	return wire.ItemID(id), price, tx.Exec(`
		INSERT INTO items (id, auction, position, seller, price, thumbnail, title, description)
		SELECT ?, i.auction, ?, i.seller, ?, i.thumbnail, i.title, i.description
		FROM items i WHERE i.auction = ? AND i.position = ?`, id, position, price, auction, original)
}

const selectStandings = `SELECT id, seq, item, state, price, leader FROM standings`

func scanStanding(row sqldb.Row) (s wire.Standing, err error) {
	err = row.Scan(&s.Auction, &s.Seq, &s.Item, &s.State, &s.Price, &s.Leader)
	return s, err
}

// lockStanding reads an auction's standing, and locks it until the write ends.
func lockStanding(tx *sqldb.Tx, auction wire.AuctionID) (wire.Standing, error) {
	return scanStanding(tx.Row(tx.Locking(selectStandings+` WHERE id = ?`), auction))
}

// storeStanding stores a standing, and announces it once it is on disk.
func (state *stepState) storeStanding(tx *sqldb.Tx, s wire.Standing) error {
	tx.AfterCommit(func() {
		state.announce(s, wire.Quiet)
		state.relay.send(message{state.step, s})
	})
	return tx.Exec(`UPDATE standings SET seq = ?, item = ?, state = ?, price = ?, leader = ? WHERE id = ?`,
		s.Seq, s.Item, s.State, s.Price, s.Leader, s.Auction)
}

// announce tells this server's followers of a standing, if it is new, and schedules the next call.
func (state *stepState) announce(s wire.Standing, quiet time.Duration) {
	if state.publish(noticeOf(s)) && s.State != wire.Sold {
		state.scheduleCall(s.Auction, s.Seq, quiet)
	}
}

func (state *stepState) scheduleCall(auction wire.AuctionID, seq wire.Seq, after time.Duration) {
	state.room(auction).schedule(seq, after, func() { state.call(auction, seq) })
}
